"""Sizes that change from run to run, and shape arithmetic that is done at load."""

import itertools

import numpy as np
import pytest
from support import (
    assert_same,
    check,
    f32,
    i64,
    load,
    normal,
    parse,
    planned_operators,
    single_node,
)

import azolla


def test_shape_arithmetic_leaves_no_kernel():
    model = parse(
        """(float[B,S,12] x) => (float[B,S,3,4] y) {
            shape = Shape(x)
            batch = Gather(shape, zero)
            leading = Unsqueeze(batch, axes)
            length = Shape<start=1, end=2>(x)
            target = Concat<axis=0>(leading, length, rest)
            y = Reshape(x, target)
        }""",
        zero=i64(0),
        axes=i64([0]),
        rest=i64([-1, 4]),
    )
    assert planned_operators(model) == ["input", "reshape"]
    session = load(model)
    for batch, length in [(2, 5), (1, 1), (7, 3)]:
        x = normal(batch, length, 12)
        assert_same(session.run(None, {"x": x}), [x.reshape(batch, length, 3, 4)])


def test_one_name_may_stand_for_unequal_sizes():
    session = load(parse("(float[N] a, float[N] b) => (float[N] y) { y = Concat<axis=0>(a, b) }"))
    for sizes in [(3, 3), (2, 5), (0, 4), (4, 0), (0, 0), (3, 3)]:
        a, b = (normal(size, seed=seed) for seed, size in enumerate(sizes))
        assert_same(session.run(None, {"a": a, "b": b}), [np.concatenate([a, b])])


def test_symbolic_sizes_broadcast_whichever_is_one():
    session = load(parse("(float[A,4] a, float[B,4] b) => (float[C,4] y) { y = Add(a, b) }"))
    for rows in [(3, 3), (1, 5), (5, 1), (1, 0), (2, 2)]:
        a, b = (normal(size, 4, seed=seed) for seed, size in enumerate(rows))
        assert_same(session.run(None, {"a": a, "b": b}), [a + b])
    with pytest.raises(azolla.AzollaError, match=r'Add "y".*\[2,4\] and \[3,4\]'):
        session.run(None, {"a": normal(2, 4), "b": normal(3, 4)})


def test_an_error_names_the_node_and_the_actual_shapes():
    session = load(parse("(float[M,K] a, float[L,N] b) => (float[M,N] y) { y = MatMul(a, b) }"))
    expected = r'MatMul "y": cannot multiply float32\[2,3\] by float32\[4,5\]: .* 3 and 4'
    with pytest.raises(azolla.AzollaError, match=expected):
        session.run(None, {"a": normal(2, 3), "b": normal(4, 5)})
    a, b = normal(2, 3), normal(3, 5)
    assert_same(session.run(None, {"a": a, "b": b}), [a @ b])


def test_reshape_follows_a_shape_given_at_run_time():
    session = load(
        parse("(float[A,B] x, int64[3] shape) => (float[P,Q,R] y) { y = Reshape(x, shape) }")
    )
    x = normal(4, 6)
    for shape, result in [([2, 3, 4], (2, 3, 4)), ([0, -1, 2], (4, 3, 2)), ([-1, 0, 1], (4, 6, 1))]:
        assert_same(session.run(None, {"x": x, "shape": i64(shape)}), [x.reshape(result)])
    for shape in ([5, 5, 1], [-1, -1, 2], [-2, 3, 4], [2, 3, 0], [2**62, 2**62, 4]):
        with pytest.raises(azolla.AzollaError, match="Reshape"):
            session.run(None, {"x": x, "shape": i64(shape)})


@pytest.mark.parametrize("step", [1, 3, -1, -2])
@pytest.mark.parametrize("constants", [(3, 4), (1, 2, 3, 4)])
def test_slice_clamps_as_the_specification_says(step, constants):
    bounds = [-(2**63), -9, -2, 0, 1, 4, 2**31 - 1, 2**63 - 1]
    for start, end in itertools.product(bounds, bounds):
        inputs = [normal(5), i64([start]), i64([end]), i64([0]), i64([step])]
        model, feeds = single_node("Slice", inputs, constants=constants, dynamic=True)
        session = load(model)
        for length in (5, 1, 0):
            x = normal(length)
            # Unlike Python, ONNX moves a start before the beginning onto the first element.
            first = max(start, -length) if step < 0 else start
            assert_same(session.run(None, {**feeds, "x0": x}), [x[first:end:step]])


def test_sizes_that_depend_on_data_flow_on():
    model = parse(
        """(float[N] x) => (float[M,2] y) {
            found = NonZero(x)
            places = Squeeze(found, axes)
            kept = Gather(x, places)
            column = Unsqueeze(kept, last)
            y = Concat<axis=1>(column, column)
        }""",
        axes=i64([0]),
        last=i64([1]),
    )
    session = load(model)
    for x in (f32([0, 2, 0, 3]), f32([0, 0, 0, 0]), f32([1, 2, 3, 4])):
        assert_same(session.run(None, {"x": x}), [np.stack([x[x != 0]] * 2, 1)])


def test_ranks_known_only_at_run_time():
    model = parse("(float[A,B,C] x) => (float[] y) { s = Squeeze(x) \n y = Transpose(s) }")
    session = load(model)
    for shape in [(2, 1, 3), (1, 1, 1), (2, 3, 4), (0, 1, 2), (5, 1, 6)]:
        x = normal(*shape)
        assert_same(session.run(None, {"x": x}), [x.squeeze().T])


def test_a_long_chain_of_axes_given_at_run_time():
    count = 60
    nodes = "\n".join(
        f"u{i} = Unsqueeze(x{i}, a{i}) \n x{i + 1} = Squeeze(u{i}, a{i})" for i in range(count)
    )
    axes = ", ".join(f"int64[1] a{i}" for i in range(count))
    model = parse(f"(float[2,3] x0, {axes}) => (float[] x{count}) {{ {nodes} }}")
    x = normal(2, 3)
    check(model, {"x0": x} | {f"a{i}": i64([i % 3]) for i in range(count)}, [x])


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64, np.complex128])
def test_chains_of_views(dtype):
    random = np.random.default_rng(0)
    for _ in range(25):
        shape = [int(size) for size in random.choice([1, 2, 3, 8, 37], 4)]
        x = random.integers(0, 100, shape).astype(dtype)
        order, step = random.permutation(4).tolist(), int(random.choice([1, 2, -1]))
        model, feeds = single_node("Transpose", [x], perm=order, dynamic=bool(random.integers(2)))
        tail = parse(
            """(float y0) => (float y) {
                cut = Slice(y0, start, end, axis, step)
                flat = Flatten<axis=2>(cut)
                y = Tile(flat, repeats)
            }""",
            start=i64([0 if step > 0 else -1]),
            end=i64([step * 1000]),
            axis=i64([2]),
            step=i64([step]),
            repeats=i64([2, 1]),
        ).graph
        model.graph.node.extend(tail.node)
        model.graph.initializer.extend(tail.initializer)
        model.graph.output[0].name = "y"
        cut = x.transpose(order)[:, :, ::step]
        check(model, feeds, [np.tile(cut.reshape(cut.shape[0] * cut.shape[1], -1), (2, 1))])


def test_results_share_memory_with_nothing():
    model = parse(
        """(float[3] x) => (float[3] same, float[3] weight, float[3] a, float[3] b) {
            same = Identity(x)
            weight = Identity(w)
            a = Neg(x)
            b = Neg(x)
        }""",
        w=f32([1, 2, 3]),
    )
    session, x = load(model), normal(3)
    arrays = [x, *session.run(None, {"x": x}), *session.run(None, {"x": x})]
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations(arrays, 2))


@pytest.mark.parametrize(("inner", "outer"), [(4, 4), (6, 3), (3, 6), (4, 1), (5, 7)])
@pytest.mark.parametrize("factor", [-1, 2, 12])
def test_remainders_of_sizes(inner, outer, factor):
    model = parse(
        """(float[N] x) => (int64[1] y) {
            size = Shape(x)
            shifted = Sub(size, outer)
            first = Mod(shifted, inner)
            scaled = Mul(first, factor)
            sum = Add(scaled, inner)
            y = Mod(sum, outer)
        }""",
        inner=i64(inner),
        outer=i64(outer),
        factor=i64(factor),
    )
    session = load(model)
    assert session.get_plan().count("floor_mod") <= (2 if inner % outer else 1)
    for size in range(15):
        expected = ((size - outer) % inner * factor + inner) % outer
        assert_same(session.run(None, {"x": normal(size)}), [i64([expected])])
