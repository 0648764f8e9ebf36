"""What `run` takes and gives."""

import collections
import gc
import sys

import ml_dtypes
import numpy as np
import pytest
import support
from onnx import TensorProto, helper

import azolla

MATRIX = support.normal(3, 4)


def identity(declared):
    graph = helper.make_graph(
        [], "main", [helper.make_value_info("x", declared)], [helper.make_value_info("x", declared)]
    )
    return support.load(helper.make_model(graph))


def tensor(element_type, shape=None):
    return helper.make_tensor_type_proto(element_type, shape)


def echo(declared, value):
    return identity(declared).run(None, {"x": value})[0]


def misaligned(array):
    copy = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


class Foreign:
    def __array__(self, dtype=None, copy=None):
        return MATRIX


LAYOUTS = {
    "strided": np.repeat(MATRIX, 2, axis=1)[:, ::2],
    "reversed": MATRIX[::-1].copy()[::-1],
    "fortran": np.asfortranarray(MATRIX),
    "big-endian": MATRIX.astype(">f4"),
    "misaligned": misaligned(MATRIX),
    "read-only": np.frombuffer(MATRIX.tobytes(), np.float32).reshape(3, 4),
    "subclass": MATRIX.view(np.recarray),
    "memoryview": memoryview(MATRIX),
    "array-interface": Foreign(),
    "list": MATRIX.tolist(),
    "list-of-arrays": list(MATRIX),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(layout):
    session = support.load(support.parse("(float[n, 4] x) => (float[n, 4] y) { y = Neg(x) }"))
    support.assert_same(session.run(None, {"x": LAYOUTS[layout]}), [-MATRIX], 0)


@pytest.mark.parametrize("value", [np.array(2.5, np.float32), np.float32(2.5), 2.5])
def test_scalar(value):
    result = echo(tensor(TensorProto.FLOAT, []), value)
    assert type(result) is np.ndarray
    support.assert_same(result, np.float32(2.5))


@pytest.mark.parametrize("shape", [(0,), (2, 0, 3)])
def test_empty(shape):
    support.assert_same(echo(tensor(TensorProto.INT64), np.zeros(shape, "q")), np.zeros(shape, "l"))


def test_empty_list_takes_the_declared_type():
    support.assert_same(echo(tensor(TensorProto.INT32), []), np.zeros(0, np.int32))


NUMERIC = [code for code in helper.get_all_tensor_dtypes() if code != TensorProto.STRING]


@pytest.mark.parametrize("code", NUMERIC, ids=TensorProto.DataType.Name)
@pytest.mark.parametrize("count", [0, 1, 5, 8])
def test_every_type_is_laid_out_as_onnx_does(code, count):
    dtype = helper.tensor_dtype_to_np_dtype(code)
    signed = dtype.name.startswith(("int", "float")) and "fnu" not in dtype.name
    values = np.resize([1, -2 if signed else 2, 1, 1, 2 if "2" not in dtype.name else 1], count)
    array = values.astype(np.float32).astype(dtype)
    constant = support.load(support.parse("() => (y) { y = Identity(c) }", c=array))
    for result in echo(tensor(code), array), constant.run(None, {})[0]:
        assert (result.dtype, result.tobytes()) == (dtype, array.tobytes())


@pytest.mark.parametrize(
    "dtype", [ml_dtypes.int4, ml_dtypes.int2, ml_dtypes.float4_e2m1fn, ml_dtypes.float6_e2m3fn]
)
def test_packed_input_reaches_the_model_in_order(dtype):
    values = support.f32([[1, -2, 0], [-1, 1, 1], [0, -2, -1]])
    model, feeds = support.single_node("Cast", [values.astype(dtype).T], opset=29, to=1)
    support.assert_same(support.run(model, feeds), [values.T], 0)


WORDS = ["", "naïve", "a\0b", "🌿"]


@pytest.mark.parametrize(
    "value",
    [WORDS, np.array(WORDS), np.array(WORDS, object), [word.encode() for word in WORDS]],
)
def test_strings(value):
    support.assert_same(echo(tensor(TensorProto.STRING), value), np.array(WORDS, object))


def test_bytes_that_are_not_utf8_survive():
    (word,) = echo(tensor(TensorProto.STRING), [b"\xff"])
    assert word.encode(errors="surrogateescape") == b"\xff"


def test_sequence():
    declared = helper.make_sequence_type_proto(tensor(TensorProto.FLOAT))
    result = echo(declared, [MATRIX.T, [1, 2]])
    support.assert_same(result, [MATRIX.T, support.f32([1, 2])])
    assert echo(declared, []) == []


@pytest.mark.parametrize(
    ("key_type", "value"),
    [
        (TensorProto.INT64, {7: 0.5, -1: 2.0}),
        (TensorProto.STRING, {"é": 1.0}),
        (TensorProto.INT64, {}),
    ],
)
def test_maps(key_type, value):
    declared = helper.make_map_type_proto(key_type, tensor(TensorProto.FLOAT, []))
    assert echo(declared, value) == value
    assert echo(helper.make_sequence_type_proto(declared), [value, value]) == [value, value]


@pytest.mark.parametrize("keys", [(1, 2, 3), ("a", "b", "c")])
def test_maps_with_different_keys(keys):
    key_type = TensorProto.STRING if isinstance(keys[0], str) else TensorProto.INT64
    declared = helper.make_map_type_proto(key_type, tensor(TensorProto.DOUBLE, []))
    maps = [dict.fromkeys(some, 0.1) for some in (keys[:2], keys[1:], keys, keys, ())]
    assert echo(helper.make_sequence_type_proto(declared), maps) == maps


def test_optional():
    session = identity(helper.make_optional_type_proto(tensor(TensorProto.FLOAT)))
    assert session.run(None, {"x": None}) == session.run(None, {}) == [None]
    support.assert_same(session.run(None, {"x": MATRIX}), [MATRIX])


def test_results_belong_to_the_caller():
    model = support.parse("(float[3, 4] x) => (x, c, y, z) { y = Neg(x) z = Neg(x) }", c=MATRIX)
    session = support.load(model)
    x = MATRIX.copy()
    first = session.run(None, {"x": x})
    for result in first:
        result += 1
    second = session.run(None, {"x": x})
    del session
    gc.collect()
    expected = [MATRIX, MATRIX, -MATRIX, -MATRIX]
    support.assert_same(second, expected)
    support.assert_same(first, [array + 1 for array in expected])


def test_inputs_are_not_kept():
    session = identity(tensor(TensorProto.FLOAT))
    for x in MATRIX.copy(), MATRIX.T, MATRIX.astype(">f4"):
        before = sys.getrefcount(x)
        session.run(None, {"x": x})
        with pytest.raises(azolla.InvalidArgument):
            session.run(["absent"], {"x": x})
        assert sys.getrefcount(x) == before


def test_any_mapping_is_a_feed():
    feed = collections.UserDict(x=MATRIX)
    support.assert_same(identity(tensor(TensorProto.FLOAT)).run(None, feed), [MATRIX])


@pytest.mark.parametrize(
    ("declared", "value", "message"),
    [
        (tensor(TensorProto.FLOAT, [3, 4]), MATRIX.astype(np.float64), "float64.*float32"),
        (tensor(TensorProto.FLOAT, [3, 5]), MATRIX, r"3,4.*3,5"),
        (tensor(TensorProto.FLOAT, ["n"]), MATRIX, r"3,4.*\[n\]"),
        (tensor(TensorProto.FLOAT), None, ""),
        (tensor(TensorProto.FLOAT), [[1], [2, 3]], r"tensor\(float\)"),
        (tensor(TensorProto.FLOAT), ["1"], "string"),
        (tensor(TensorProto.FLOAT), [None], r"tensor\(float\)"),
        (tensor(TensorProto.FLOAT), object(), "object"),
        (tensor(TensorProto.FLOAT), np.zeros(1, "M8[s]"), "datetime"),
        (tensor(TensorProto.INT64), [1.5], "cannot hold"),
        (tensor(TensorProto.UINT8), [256], "uint8"),
        (tensor(TensorProto.STRING), [1], "int"),
        (helper.make_sequence_type_proto(tensor(TensorProto.FLOAT)), MATRIX, "seq"),
        (helper.make_sequence_type_proto(tensor(TensorProto.INT8)), [MATRIX], "int8"),
    ],
)
def test_wrong_input_says_what_was_expected(declared, value, message):
    with pytest.raises(azolla.InvalidArgument, match=f'"x".*{message}'):
        echo(declared, value)


def test_large_integers_in_lists_stay_exact():
    values = [2**64 - 1, 1]
    assert echo(tensor(TensorProto.UINT64), values).tolist() == values
