"""Graphs whose size or nesting would exhaust the time or the memory of a naive loader."""

import numpy as np
import pytest
from support import assert_same, f32, i64, parse, run

import azolla


def test_nested_loops_that_change_shape():
    depth = 30
    body = "r0 = Concat<axis=0>(s0, s0)"
    for i in range(depth):
        signature = f"g (int64 i{i}, bool c{i}, s{i}) => (c{i}, r{i})"
        body = f"r{i + 1} = Loop(one, , s{i + 1})<body = {signature} {{ {body} }}>"
    model = parse(f"(float[2] s{depth}, int64 one) => (r{depth}) {{ {body} }}")
    assert_same(run(model, {f"s{depth}": f32([1, 2]), "one": i64(1)}), [f32([1, 2, 1, 2])])


def test_many_nodes_that_differ_only_in_an_attribute():
    count = 3000
    nodes = "\n".join(f"t{i} = LeakyRelu<alpha={i}.0>(x)" for i in range(count))
    parts = ", ".join(f"t{i}" for i in range(count))
    model = parse(f"(float[n] x) => (y) {{ {nodes} y = Concat<axis=0>({parts}) }}")
    assert_same(run(model, {"x": f32([-1])}), [-np.arange(count, dtype=np.float32)])


def load_with_limit(model):
    options = azolla.SessionOptions()
    options.memory_limit = 1 << 16
    return azolla.InferenceSession(model.SerializeToString(), options)


def test_the_memory_limit_bounds_constants_that_the_graph_computes():
    model = parse("() => (y) { [big] y = ConstantOfShape(shape) }", shape=i64([10**9]))
    with pytest.raises(azolla.OutOfMemory, match='"big".*memory limit'):
        load_with_limit(model)


def test_the_memory_limit_leaves_room_to_transform_weights():
    model = parse(
        "(float[1, 512] x) => (y) { wide = Cast<to=1>(w) y = MatMul(x, wide) }",
        w=np.ones((512, 512), np.int8),
    )
    result = load_with_limit(model).run(None, {"x": np.ones((1, 512), np.float32)})
    assert_same(result, [np.full((1, 512), 512, np.float32)])
