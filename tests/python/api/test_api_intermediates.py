"""`run` gives any value of the main graph by its name."""

import numpy as np
import onnx
import pytest
import support

import azolla

TEXT = """(float[n, 2, 6, 6] x, int64[?] axes) => (y) {
    convolved = Conv<pads = [1, 1, 1, 1]>(x, w)
    active = Relu(convolved)
    shape = Shape(active)
    unused = Exp(active)
    summed = ReduceSum<keepdims = 0>(active, axes)
    rows = SplitToSequence(active)
    y = Neg(summed)
}"""
W = support.normal(4, 2, 3, 3)
NAMES = ["convolved", "active", "shape", "unused", "summed", "rows"]


@pytest.fixture(scope="module")
def model():
    return support.parse(TEXT, w=W)


def feeds(batch):
    return {"x": support.normal(batch, 2, 6, 6), "axes": support.i64([2, 3])}


@pytest.mark.parametrize("optimize", [True, False])
def test_values_that_fusion_removes(model, optimize):
    exposed = onnx.load_from_string(model.SerializeToString())
    exposed.graph.output.extend(onnx.helper.make_empty_tensor_value_info(x) for x in NAMES)
    session = support.load(model, optimize)
    for batch in 1, 3:
        y, *expected = support.run_onnxruntime(exposed, feeds(batch))
        support.assert_same(session.run([*NAMES, "y"], feeds(batch)), [*expected, y])
        for name, value in zip(NAMES, expected, strict=True):
            support.assert_same(session.run([name, name], feeds(batch)), [value, value])
        support.assert_same(session.run(None, feeds(batch)), [y])
    assert [x.name for x in session.get_outputs()] == ["y"]


def test_inputs_and_initializers_are_copies(model):
    session = support.load(model)
    feed = feeds(1)
    for _ in range(2):
        x, w = session.run(["x", "w"], feed)
        support.assert_same([x, w], [feeds(1)["x"], W], 0)
        x[:] = w[:] = 0


def test_more_lists_of_names_than_are_kept():
    nodes = " ".join(f"v{i + 1} = Add(v{i}, one)" for i in range(40))
    session = support.load(support.parse(f"(float v0) => (v40) {{ {nodes} }}", one=support.f32(1)))
    for i in [*range(41), 3]:
        assert session.run([f"v{i}"], {"v0": 0}) == [i]


def test_bound_to_a_buffer(model):
    session = support.load(model)
    buffer = np.zeros(4, np.int64)
    binding = session.io_binding()
    for name, array in feeds(2).items():
        binding.bind_cpu_input(name, array)
    binding.bind_ortvalue_output("shape", azolla.OrtValue.ortvalue_from_numpy(buffer))
    session.run_with_iobinding(binding)
    assert buffer.tolist() == [2, 4, 6, 6]


@pytest.mark.parametrize("name", ["absent", ""])
def test_unknown_name(model, name):
    with pytest.raises(azolla.InvalidArgument, match=f'no output "{name}"'):
        support.load(model).run(["active", name], feeds(1))
