"""QuantizeLinear and its relatives, against NumPy and ONNX's reference."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS
from support import check, f32, normal, run, single_node

import azolla

INTEGERS = [np.uint8, np.int8, np.uint16, np.int16]
INTEGERS += [ml_dtypes.uint4, ml_dtypes.int4, ml_dtypes.uint2, ml_dtypes.int2]
FLOATS = [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2]
FLOATS += [ml_dtypes.float4_e2m1fn, ml_dtypes.float6_e2m3fn, ml_dtypes.float6_e3m2fn]
OPSET = 28

# The shape of the scale for data of [3, 10, 7], and the attributes that go with it.
GRANULARITIES = [
    ((), {}),
    ((1,), {}),
    ((10,), {}),
    ((7,), {"axis": -1}),
    ((3, 2, 7), {"block_size": 5}),
    ((3, 10, 2), {"block_size": 4, "axis": 2}),
]


def codes(dtype, *shape):
    if dtype in FLOATS:
        return normal(*shape).astype(dtype)
    info = ml_dtypes.iinfo(dtype)
    rng = np.random.default_rng(shape)
    return np.asarray(rng.integers(info.min, info.max + 1, shape)).astype(dtype)


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
@pytest.mark.parametrize(("shape", "attributes"), GRANULARITIES)
def test_every_type_and_granularity(dtype, shape, attributes):
    scale = np.abs(normal(*shape)) / 16 + f32(0.01)
    zero = np.zeros(shape, dtype) if dtype in FLOATS else codes(dtype, *shape)
    for op, x in [
        ("QuantizeLinear", normal(3, 10, 7)),
        ("DequantizeLinear", codes(dtype, 3, 10, 7)),
    ]:
        for options in ({"constants": (1, 2)}, {"dynamic": True}):
            model = single_node(op, [x, scale, zero], opset=OPSET, **options, **attributes)
            check(*model, tolerance=0)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16, ml_dtypes.int4])
def test_ties_round_before_the_zero_point_is_added_and_extremes_saturate(dtype):
    x = np.tile(f32([1.5, 4.5, 7.5, -1.5, -4.5, 1e30, -1e30, np.inf, -np.inf, np.nan]), 5)
    info = ml_dtypes.iinfo(dtype)
    expected = np.tile([3, 5, 5, 3, 1, info.max, info.min, info.max, info.min, info.min], 5)
    model = single_node("QuantizeLinear", [x, f32(3), np.array(3, dtype)])
    check(*model, [expected.astype(dtype)])


@pytest.mark.parametrize("precision", [0, onnx.TensorProto.FLOAT])
def test_precision_of_the_division(precision):
    x = normal(500, dtype=np.float16) * np.float16(90)
    inputs = [x, np.float16(0.013)]
    check(*single_node("QuantizeLinear", inputs, precision=precision, output_dtype=5))


def test_integer_operands():
    x = np.int32([2**24 + 1, 3, 5, -7])
    model = single_node("QuantizeLinear", [x, np.int32(2), np.int8(0)])
    check(*model, [np.int8([127, 2, 2, -4])])
    check(*single_node("DequantizeLinear", [x, f32(0.5)]), [x.astype(np.float32) / 2])


@pytest.mark.parametrize("saturate", [0, 1])
def test_float8_saturation(saturate):
    inputs = [f32([1e9, -1e9, 3]), f32(2)]
    check(*single_node("QuantizeLinear", inputs, saturate=saturate, output_dtype=19))


@pytest.mark.parametrize(
    "x", [normal(70001), np.abs(normal(3, 5)), -np.abs(normal(33)), np.zeros(4, np.float32)]
)
def test_dynamic_quantization(x):
    check(*single_node("DynamicQuantizeLinear", [x], outputs=3), tolerance=0)


@pytest.mark.parametrize("nan", [np.nan, -np.nan])
def test_dynamic_quantization_keeps_nan_in_the_scale(nan):
    x = normal(100)
    x[37] = nan
    assert np.isnan(run(*single_node("DynamicQuantizeLinear", [x], outputs=3))[1])


def test_empty_tensors():
    empty = np.zeros((0, 3), np.float32)
    expected = [empty.astype(np.uint8), f32(1), np.uint8(0)]
    check(*single_node("DynamicQuantizeLinear", [empty], outputs=3), expected)
    check(*single_node("QuantizeLinear", [empty, f32([1, 2, 3])]), expected[:1])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_packed_formats(name):
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    x = codes(np.uint8, 12 * size)
    model = single_node("DequantizePacked", [x], opset=29, format=name, shape=[6, 2 * elements])
    check(*model, tolerance=0)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("QuantizeLinear", [normal(2, 3), normal(4)], {}, "scale"),
        ("QuantizeLinear", [normal(2, 3), normal(3)], {"axis": 2}, "axis"),
        ("QuantizeLinear", [normal(2, 8), normal(2, 3)], {"block_size": 4}, "scale"),
        ("QuantizeLinear", [normal(2), f32(1), np.int8(0)], {"output_dtype": 2}, "output_dtype"),
        ("DequantizeLinear", [np.int8([1]), f32(1), np.uint8(0)], {}, "zero point"),
        ("DequantizePacked", [np.uint8([1])], {"format": "gguf:q4_0", "shape": [32]}, "shape"),
        ("DequantizePacked", [np.uint8([1])], {"format": "q4_0", "shape": [32]}, "format"),
    ],
)
def test_malformed_nodes_are_refused(op, inputs, attributes, message):
    with pytest.raises(azolla.AzollaError, match=message):
        run(*single_node(op, inputs, opset=29, **attributes))
