"""The shape and index operators."""

import numpy as np
import pytest
from gradient_support import check, forward_model, gradient_model, normal, seeds_for
from support import i64, planned_operators


@pytest.mark.parametrize(
    ("nodes", "fixed"),
    [
        ("y = Transpose<perm=[2, 0, 1]>(x)", {}),
        ("y = Reshape(x, a)", {"a": [4, -1]}),
        ("y = Flatten(x)", {}),
        ("y = Tile(x, a)", {"a": [2, 1, 3]}),
        ("y = Expand(x, a)", {"a": [3, 1, 1, 1]}),
        ("y = Concat<axis=1>(x, x)", {}),
        ("y, y1 = Split<axis=2>(x, a)", {"a": [1, 4]}),
        ("y, unused, y1 = Split<axis=1, num_outputs=3>(x)", {}),
        ("y = Slice(x, a, b)", {"a": [1, 1], "b": [2, 5]}),
        ("y = Slice(x, a, b, c, d)", {"a": [-1, 0], "b": [-9, 9], "c": [1, 2], "d": [-2, 2]}),
        ("y = Slice(x, a, b, c, d)", {"a": [-1], "b": [-9], "c": [1], "d": [-1]}),
        ("y = Slice(x, a, a)", {"a": [1]}),
        ("y = Slice(x, a, b, b) y1 = Slice(x, a, c, b)", {"a": [0], "b": [2], "c": [3]}),
        ("y = Gather(x, a)", {"a": [[1, 0], [-1, 1]]}),
        ("y = Gather<axis=1>(x, a)", {"a": 2}),
        ("y = Gather<axis=2>(x, a)", {"a": [4, 4, 0]}),
        ("y = GatherElements<axis=1>(x, a)", {"a": [[[0, 1], [0, -1], [0, 1]]]}),
        ("y = GatherElements(x, a)", {"a": [[[0, -1, 1, -2, 0]] * 6]}),
        ("y = GatherND(x, a)", {"a": [[0, 1], [1, -1], [0, 1]]}),
        ("y = GatherND<batch_dims=1>(x, a)", {"a": [[[1], [1]], [[0], [5]]]}),
        ("s = SplitToSequence<axis=1>(x, a) y = SequenceAt(s, b)", {"a": [2, 4], "b": 1}),
        ("s = SequenceConstruct(x, x) y = ConcatFromSequence<axis=1>(s)", {}),
        ("y = Trilu(x, a)", {"a": 1}),
        ("y, places = TopK(x, a)", {"a": [2]}),
        ("y = ReverseSequence<batch_axis=0, time_axis=1>(x, a)", {"a": [3, 6]}),
        ("y = Unique(x)", {}),
    ],
)
def test_rearrangement(nodes, fixed):
    check(nodes, {name: i64(value) for name, value in fixed.items()}, x=normal(2, 6, 5))


def test_sizes_that_depend_on_data():
    check("y = Compress<axis=1>(x, kept)", x=normal(2, 4), kept=np.array([True, False, True, True]))
    check("y = Slice(x, start, end)", x=normal(6, 2), start=i64([1]), end=i64([4]))


def test_depth_and_space():
    check(
        'd = SpaceToDepth<blocksize=2>(x) y = DepthToSpace<blocksize=2, mode="CRD">(d)',
        x=normal(1, 2, 4, 2),
    )


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
@pytest.mark.parametrize("pads", [[1, 0, 2, 3], [-1, 2, 1, -1]])
def test_padding(mode, pads):
    check(f'y = Pad<mode="{mode}">(x, pads)', {"pads": i64(pads)}, x=normal(4, 5))


def test_filler():
    check("y = Pad(x, pads, v)", {"pads": i64([1, 0, 2, 3])}, x=normal(4, 5), v=np.array(0.5))


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "min", "max"])
def test_scatter(reduction):
    updates = normal(2, 3, seed=1)
    if reduction == "mul":
        updates[0, 0] = 0
    for operator, indices in {"Elements": [[1, 0, 2], [1, 2, 2]], "ND": [[1], [1]]}.items():
        nodes = f'y = Scatter{operator}<reduction="{reduction}">(x, indices, updates)'
        check(nodes, x=normal(4, 3), indices=i64(indices), updates=updates)


def test_embedding():
    check("y = Gather(table, ids)", table=normal(70, 1100), ids=i64([[3, 69, 3], [0, 3, -1]]))


def test_the_gradients_of_a_split_are_joined_rather_than_added():
    forward = forward_model("y, y1, y2 = Split<num_outputs=3>(x)", {"x": normal(6, 2)})
    operators = planned_operators(gradient_model(forward, ["x"], seeds_for([normal(2, 2)] * 3)))
    assert "concat" in operators
    assert "pad" not in operators
