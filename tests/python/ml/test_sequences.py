"""Sequences and optionals, both where they fold at load and where they are made at run time."""

import numpy as np
import pytest
import support
from support import i64, normal, parse

import azolla

X = normal(3, 7)
ITEMS = [normal(2, 3), normal(0, 3), normal(1, 3)]


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("sizes", [1, 3, 9, [2, 0, 5]])
def test_split(known, sizes):
    shape = "float[3,7]" if known else "float[M,N]"
    inputs = f"{shape} x" + ("" if known else f", int64{'[K]' if np.ndim(sizes) else ''} sizes")
    model = parse(
        f"({inputs}) => (seq(float[?,?]) y) {{ y = SplitToSequence<axis=-1>(x, sizes) }}",
        **({"sizes": i64(sizes)} if known else {}),
    )
    support.check(model, {"x": X} if known else {"x": X, "sizes": i64(sizes)})


@pytest.mark.parametrize("shape", ["3,7", "M,N"])
def test_split_without_the_axis(shape):
    model = parse(f"""(float[{shape}] x) => (seq(float[?]) y) {{
        y = SplitToSequence<axis=1, keepdims=0>(x)
    }}""")
    support.check(model, {"x": X}, [list(X.T)])


@pytest.mark.parametrize(("producer", "pieces"), [("pytorch", X.T), ("", X.T[:, :, None])])
def test_keepdims_counts_beside_sizes_only_in_pytorchs_unbind(producer, pieces):
    model = parse(
        "(float[3,7] x) => (y) { y = SplitToSequence<axis=1, keepdims=0>(x, one) }", one=i64(1)
    )
    model.producer_name = producer
    support.check(model, {"x": X}, [list(pieces)])


@pytest.mark.parametrize("sizes", [0, -1, [3, 3], [8, -1]])
def test_split_into_impossible_sizes(sizes):
    for constants in ((), (1,)):
        model, feeds = support.single_node(
            "SplitToSequence", [X, i64(sizes)], constants=constants, axis=1
        )
        with pytest.raises(azolla.AzollaError, match="SplitToSequence"):
            support.run(model, feeds)


def test_known_items_fold_to_tensors():
    model = parse(
        """(float[N,7] x) => (float[?,?] y, int64 length) {
            empty = SequenceEmpty()
            pieces = SplitToSequence<axis=1>(x, three)
            last = SequenceAt(pieces, minus_one)
            one = SequenceInsert(empty, x)
            two = SequenceInsert(one, last, minus_one)
            more = SequenceInsert(two, x)
            fewer = SequenceErase(more)
            y = ConcatFromSequence<axis=1>(fewer)
            length = SequenceLength(pieces)
        }""",
        three=i64(3),
        minus_one=i64(-1),
    )
    support.check(model, {"x": X}, [np.hstack([X[:, 6:], X]), i64(3)])
    assert not [name for name in support.planned_operators(model) if "sequence" in name]


def test_an_item_of_a_split_of_unknown_length_is_a_slice():
    model = parse(
        """(float[3,N] x) => (float[?,?] y, int64 length) {
            pieces = SplitToSequence<axis=1>(x, three)
            y = SequenceAt(pieces, two)
            length = SequenceLength(pieces)
        }""",
        three=i64(3),
        two=i64(2),
    )
    support.check(model, {"x": X}, [X[:, 6:], i64(3)])
    assert not [name for name in support.planned_operators(model) if "sequence" in name]
    with pytest.raises(azolla.AzollaError, match="position 2 is out of range for a sequence of 2"):
        support.run(model, {"x": X[:, :6]})


EDITS = """(seq(float[?,?]) s, float[3,7] x, int32 at) =>
        (float[?,?] item, seq(float[?,?]) longer, seq(float[?,?]) shorter, int64 length) {
    picked = SequenceAt(s, at)
    item = Neg(picked)
    longer = SequenceInsert(s, x, at)
    shorter = SequenceErase(s, at)
    length = SequenceLength(longer)
}"""


@pytest.mark.parametrize("at", [-3, -1, 0, 2])
def test_positions_known_at_run_time(at):
    longer, shorter = list(ITEMS), list(ITEMS)
    longer.insert(at, X)
    del shorter[at]
    feeds = {"s": ITEMS, "x": X, "at": np.array(at, np.int32)}
    support.check(parse(EDITS), feeds, [-ITEMS[at], longer, shorter, i64(4)])


@pytest.mark.parametrize(("items", "at"), [(ITEMS, 3), (ITEMS, -4), ([], 0)])
def test_position_out_of_range(items, at):
    with pytest.raises(azolla.RuntimeException, match=f"position {at} is out of range"):
        support.run(parse(EDITS), {"s": items, "x": X, "at": np.array(at, np.int32)})


def test_choosing_among_items_of_one_type():
    model = parse("""(float[N,7] a, float[N,7] b, int64 at) => (float[N,7] y) {
        pair = SequenceConstruct(a, b)
        item = SequenceAt(pair, at)
        y = Add(item, a)
    }""")
    support.check(model, {"a": X, "b": 2 * X, "at": i64(1)}, [3 * X])


@pytest.mark.parametrize(("axis", "new_axis"), [(0, 0), (-1, 0), (0, 1), (1, 1), (-1, 1)])
def test_concat(axis, new_axis):
    model = parse(f"""(seq(float[?,?]) s) => (float[] y) {{
        y = ConcatFromSequence<axis={axis}, new_axis={new_axis}>(s)
    }}""")
    items = ITEMS if (axis, new_axis) == (0, 0) else [X, 2 * X]
    support.check(model, {"s": items}, [(np.stack if new_axis else np.concatenate)(items, axis)])
    for bad in ([], [X, X.T]):
        with pytest.raises(azolla.RuntimeException, match="cannot concatenate"):
            support.run(model, {"s": bad})


def test_a_sequence_has_one_element_type():
    with pytest.raises(azolla.InvalidGraph, match="one sequence cannot hold"):
        support.run(*support.single_node("SequenceConstruct", [X, i64([1])]))


MAP = """y, z = SequenceMap(s, t, x) <body = step (a, b, c) => (total, shape) {
    partial = Add(a, b)
    total = Add(partial, c)
    shape = Shape(a)
}>"""


@pytest.mark.parametrize("items", [ITEMS, []])
def test_map(items):
    model = parse(f"""(seq(float[?,?]) s, seq(float[?,?]) t, float[3] x) =>
        (seq(float[?,?]) y, seq(int64[2]) z) {{ {MAP} }}""")
    expected = [[2 * item + X[:, 0] for item in items], [i64(item.shape) for item in items]]
    support.check(model, {"s": items, "t": items, "x": X[:, 0]}, expected)
    with pytest.raises(azolla.RuntimeException, match="expected a sequence of 3"):
        support.run(model, {"s": ITEMS, "t": items[1:], "x": X[:, 0]})


def test_map_over_known_items_is_unrolled():
    model = parse(f"""(float[2,7] rows, float[7] x) => (float[2,7] joined, seq(int64[2]) z) {{
        s = SplitToSequence(rows)
        t = SequenceConstruct(x, x)
        {MAP}
        joined = ConcatFromSequence<axis=0>(y)
    }}""")
    support.check(model, {"rows": X[:2], "x": X[2]}, [X[:2] + 2 * X[2], [i64([1, 7])] * 2])
    assert "loop" not in support.planned_operators(model)


def test_optionals():
    model = parse("""(optional(float[3,7]) x) => (bool has, float[3,7] y) {
        has = OptionalHasElement(x)
        element = OptionalGetElement(x)
        y = Neg(element)
    }""")
    support.check(model, {"x": X}, [np.array(True), -X])
    with pytest.raises(azolla.RuntimeException, match="the optional is empty"):
        support.run(model, {"x": None})


def test_an_optional_from_either_branch():
    model = parse("""(bool flag, float[3,7] x) => (bool has, optional(float[3,7]) y) {
        y = If(flag) <
            then_branch = full () => (optional(float[3,7]) a) { a = Optional(x) },
            else_branch = empty () => (optional(float[3,7]) b) { b = Optional() }
        >
        has = OptionalHasElement(y)
    }""")
    session = support.load(model)
    support.assert_same(session.run(None, {"flag": np.array(True), "x": X}), [np.array(True), X])
    has, y = session.run(None, {"flag": np.array(False), "x": X})
    assert not has
    assert y is None
