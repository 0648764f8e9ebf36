"""OrtValue and IOBinding. A test that takes `engine` runs on ONNX Runtime too."""

import gc
import pickle

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
import support

import azolla

X = support.normal(2, 3)
TEXT = "(float[n, 3] x) => (float[n, 3] y, float[3, n] t) { y = Neg(x) t = Transpose(x) }"


@pytest.fixture(params=[azolla, onnxruntime], ids=["azolla", "onnxruntime"])
def engine(request):
    return request.param


def load(engine, text=TEXT):
    return engine.InferenceSession(support.parse(text).SerializeToString())


def where(array):
    return "cpu", 0, array.dtype.type, array.shape, array.ctypes.data


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64", "int8", "uint64", "bool"])
def test_describes_itself(dtype):
    array = X.astype(dtype)
    methods = """shape data_type element_type data_ptr device_name is_tensor is_sparse_tensor
        is_tensor_sequence has_value tensor_size_in_bytes __dlpack_device__""".split()
    ours, theirs = (x.OrtValue.ortvalue_from_numpy(array) for x in (azolla, onnxruntime))
    assert [getattr(ours, x)() for x in methods] == [getattr(theirs, x)() for x in methods]
    support.assert_same([ours.numpy(), np.asarray(ours)], [array, array], 0)


def test_shares_an_array_and_updates_it(engine):
    array = X.copy()
    value = engine.OrtValue.ortvalue_from_numpy(array)
    value.update_inplace(-X)
    support.assert_same([array, value.numpy()], [-X, -X], 0)
    value.update_inplace(engine.OrtValue.ortvalue_from_numpy(X))
    support.assert_same(array, X, 0)
    with pytest.raises(RuntimeError):
        value.update_inplace(X[0])
    support.assert_same(engine.OrtValue.ortvalue_from_numpy(X.T).numpy(), X.T, 0)


def test_never_writes_to_read_only_memory():
    contents = X.tobytes()
    array = np.frombuffer(contents, np.float32)
    for make in azolla.OrtValue.ortvalue_from_numpy, azolla.OrtValue.from_dlpack:
        make(array).update_inplace(np.zeros(6, np.float32))
    assert contents == X.tobytes()


def test_views_outlive_the_value_and_its_array():
    expected = support.normal(1 << 18)
    views = [
        azolla.OrtValue.ortvalue_from_numpy(expected.copy()).numpy(),
        azolla.OrtValue.from_dlpack(expected.copy()).numpy(),
        np.from_dlpack(azolla.OrtValue.ortvalue_from_numpy(expected.copy())),
    ]
    gc.collect()
    others = [np.zeros_like(expected) for _ in range(8)]
    support.assert_same(views, [expected] * 3, 0)
    assert not np.any(others)


@pytest.mark.parametrize("element_type", [np.int64, np.dtype("int64"), onnx.TensorProto.INT64])
@pytest.mark.parametrize("shape", [[2, 3], (), [0, 3]])
def test_from_shape_and_type(engine, element_type, shape):
    value = engine.OrtValue.ortvalue_from_shape_and_type(shape, element_type)
    assert (value.shape(), value.data_type()) == (list(shape), "tensor(int64)")
    assert (value.data_ptr() == 0) == (0 in shape)


def test_with_onnx_type(engine):
    session = load(engine, "(bfloat16[2, 3] x) => (float[2, 3] y) { y = Cast<to = 1>(x) }")
    narrow = X.astype(ml_dtypes.bfloat16)
    value = engine.OrtValue.ortvalue_from_numpy_with_onnx_type(narrow.view(np.uint16), 16)
    assert value.data_type() == "tensor(bfloat16)"
    support.assert_same(session.run(None, {"x": value}), [narrow.astype(np.float32)], 0)
    with pytest.raises(azolla.InvalidArgument, match="too small"):
        azolla.OrtValue.ortvalue_from_numpy_with_onnx_type(X, onnx.TensorProto.DOUBLE)


@pytest.mark.parametrize("array", [X, X > 0, X.astype(np.float16), np.array(3), X[:0]], ids=repr)
def test_dlpack_copies_nothing(engine, array):
    value = engine.OrtValue.from_dlpack(array)
    back = np.from_dlpack(value)
    support.assert_same([value.numpy(), back], [array, array], 0)
    assert array.size == 0 or value.data_ptr() == back.ctypes.data == array.ctypes.data


def test_dlpack_capsules(engine):
    support.assert_same(engine.OrtValue.from_dlpack(X.__dlpack__()).numpy(), X, 0)
    other = onnxruntime if engine is azolla else azolla
    assert other.OrtValue.from_dlpack(engine.OrtValue.from_dlpack(X)).data_ptr() == X.ctypes.data
    with pytest.raises(RuntimeError, match="contiguous"):
        engine.OrtValue.from_dlpack(X.T)


def test_dlpack_edges():
    value = azolla.OrtValue.ortvalue_from_numpy(X.astype(ml_dtypes.bfloat16))
    capsule = value.__dlpack__()
    assert azolla.OrtValue.from_dlpack(capsule).data_type() == "tensor(bfloat16)"
    for wrong in capsule, 3:
        with pytest.raises(TypeError):
            azolla.OrtValue.from_dlpack(wrong)
    with pytest.raises(BufferError, match="string"):
        azolla.OrtValue.ortvalue_from_numpy(np.array(["a"])).__dlpack__()
    copy = azolla.OrtValue.from_dlpack(value.__dlpack__(copy=True))
    assert copy.data_ptr() != value.data_ptr()
    support.assert_same(pickle.loads(pickle.dumps(copy)).numpy(), value.numpy(), 0)


def test_unknown_device(engine):
    with pytest.raises(Exception, match="abacus"):
        engine.OrtValue.ortvalue_from_numpy(X, "abacus", 0)


def test_run_with_ort_values(engine):
    session = load(engine)
    feed = {"x": engine.OrtValue.ortvalue_from_numpy(X)}
    support.assert_same([x.numpy() for x in session.run_with_ort_values(None, feed)], [-X, X.T])
    (y,) = session.run_with_ort_values(["y"], feed)
    support.assert_same(session.run(["y"], {"x": y}), [X])


def test_a_sequence_passes_between_runs(engine):
    split = load(engine, "(float[2, 3] x) => (seq(float[1, 3]) s) { s = SplitToSequence(x) }")
    join = load(engine, "(seq(float[1, 3]) s) => (y) { y = ConcatFromSequence<axis = 0>(s) }")
    (rows,) = split.run_with_ort_values(None, {"x": engine.OrtValue.ortvalue_from_numpy(X)})
    assert rows.is_tensor_sequence() and not rows.is_tensor()
    assert rows.data_type() == "seq(tensor(float))"
    with pytest.raises(RuntimeError):
        rows.numpy()
    support.assert_same(join.run_with_ort_values(None, {"s": rows})[0].numpy(), X)


def test_outputs_that_the_run_allocates(engine):
    session = load(engine)
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_output("t")
    binding.bind_output("y", "cpu")
    assert [x.has_value() for x in binding.get_outputs()] == [False, False]
    binding.synchronize_inputs()
    assert session.run_with_iobinding(binding) is None
    binding.synchronize_outputs()
    support.assert_same([x.numpy() for x in binding.get_outputs()], [X.T, -X])
    support.assert_same(binding.copy_outputs_to_cpu(), [X.T, -X])


def test_raw_pointers_are_read_and_filled_by_each_run(engine):
    session = load(engine)
    x, y = X.copy(), np.zeros_like(X)
    binding = engine.IOBinding(session)
    binding.bind_input("x", *where(x))
    binding.bind_output("y", *where(y))
    for _ in range(2):
        x += 1
        session.run_with_iobinding(binding)
        support.assert_same(y, -x)
    assert binding.get_outputs()[0].data_ptr() == y.ctypes.data


def test_copied_outputs_survive_the_next_run():
    session = load(azolla)
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_ortvalue_output("y", azolla.OrtValue.ortvalue_from_shape_and_type([2, 3], 1))
    session.run_with_iobinding(binding)
    copies = binding.copy_outputs_to_cpu()
    binding.bind_cpu_input("x", -X)
    session.run_with_iobinding(binding)
    support.assert_same([*copies, *binding.copy_outputs_to_cpu()], [-X, X])


@pytest.mark.parametrize("address", [0, X.ctypes.data], ids=["null", "elsewhere"])
def test_empty_tensors(engine, address):
    text = """(float[n, 3] past, float[m, 3] x) => (y, z) {
        y = Concat<axis = 0>(past, x)
        z = Neg(past)
    }"""
    session = load(engine, text)
    binding = session.io_binding()
    binding.bind_input("past", "cpu", 0, np.float32, [0, 3], address)
    binding.bind_cpu_input("x", X)
    binding.bind_output("y")
    binding.bind_output("z", "cpu", 0, np.float32, [0, 3], X.ctypes.data)
    session.run_with_iobinding(binding)
    support.assert_same(binding.copy_outputs_to_cpu(), [X, X[:0]])


def test_an_output_that_aliases_an_input(engine):
    session = load(engine)
    value = engine.OrtValue.ortvalue_from_numpy(X.copy())
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", value)
    binding.bind_ortvalue_output("y", value)
    for expected in -X, X:
        session.run_with_iobinding(binding)
        support.assert_same(value.numpy(), expected)


def test_aliasing_is_safe_for_any_graph():
    text = """(float[2, 3] a, float[2, 3] b) => (p, q, t) {
        p = Identity(b)
        q = Identity(a)
        t = Transpose(a)
    }"""
    session = load(azolla, text)
    a, b = X.copy(), -X
    binding = session.io_binding()
    for name, output, array in ("a", "p", a), ("b", "q", b):
        binding.bind_input(name, *where(array))
        binding.bind_output(output, *where(array))
    binding.bind_output("t")
    session.run_with_iobinding(binding)
    support.assert_same([a, b, binding.copy_outputs_to_cpu()[2]], [-X, X, X.T])


def test_misuse(engine):
    session = load(engine)
    binding = session.io_binding()
    small = np.zeros((1, 3), np.float32)

    def refuses(action, *arguments, error=RuntimeError):
        with pytest.raises(error):
            action(*arguments)

    refuses(binding.bind_cpu_input, "other", X)
    refuses(binding.bind_output, "y", "cpu", 0, np.float32, [2, 3], 0)
    refuses(binding.bind_output, "y", "cpu", 0, None, None, small.ctypes.data, error=ValueError)
    binding.bind_cpu_input("x", X)
    refuses(session.run_with_iobinding, binding)
    binding.bind_output("y", *where(small))
    refuses(session.run_with_iobinding, binding)
    assert not small.any()
    binding.clear_binding_outputs()
    binding.bind_output("y")
    refuses(load(engine).run_with_iobinding, binding, error=ValueError)
    session.run_with_iobinding(binding)
    binding.clear_binding_inputs()
    refuses(session.run_with_iobinding, binding)
