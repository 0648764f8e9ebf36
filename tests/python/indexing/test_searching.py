"""Operators that find elements, and those that generate them from positions."""

import numpy as np
import pytest
from support import assert_same, check, f32, i64, load, normal, parse, run, single_node

import azolla


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize(
    "dtype", [np.float32, np.float64, np.float16, np.int8, np.int64, np.uint64]
)
@pytest.mark.parametrize(
    ("shape", "axis", "k"),
    [((3, 2000), -1, 5), ((700, 3), 0, 300), ((2, 9, 2), 1, 9), ((4,), 0, 0)],
)
def test_top_k_is_stable(shape, axis, k, dtype, largest):
    x = (20 * normal(*shape)).astype(np.int64).astype(dtype)
    ranks = np.unique(x, return_inverse=True)[1].reshape(shape)
    order = np.argsort(-ranks if largest else ranks, axis, kind="stable").take(range(k), axis)
    model, feeds = single_node("TopK", [x, i64([k])], outputs=2, axis=axis, largest=largest)
    check(model, feeds, [np.take_along_axis(x, order, axis), order])


def test_top_k_puts_nan_above_everything():
    x = normal(200)
    x[[3, 150, 170]] = [np.inf, np.nan, -np.nan]
    assert_same(run(*single_node("TopK", [x, i64([3])], outputs=2))[1], i64([150, 170, 3]))
    x = np.full(200, np.nan, np.float32)
    x[[100, 199]] = [0.0, -0.0]
    _, indices = run(*single_node("TopK", [x, i64([3])], outputs=2, largest=0))
    assert_same(indices, i64([100, 199, 0]))


@pytest.mark.parametrize("k", [-1, 4])
def test_top_k_out_of_range(k):
    with pytest.raises(azolla.AzollaError, match="top"):
        run(*single_node("TopK", [normal(3), i64([k])], outputs=2))


@pytest.mark.parametrize(
    "x",
    [
        normal(7, 50, 101) > 1,
        normal(30000) > 3,
        f32([0, -0.0, np.nan, 1e-40]),
        i64([[0], [2**40]]),
        np.array([0, 1j], np.complex64),
        np.array(["", "a"], object),
        normal(2, 0),
    ],
)
def test_nonzero(x):
    check(*single_node("NonZero", [x], dynamic=True), [i64(np.nonzero(x))])


@pytest.mark.parametrize("attributes", [{}, {"axis": -1}])
def test_compress(attributes):
    for condition in ([False, True, True], [False]):
        check(*single_node("Compress", [normal(2, 4), np.array(condition)], **attributes))


@pytest.mark.parametrize("is_sorted", [0, 1])
@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.str_])
def test_unique(dtype, axis, is_sorted):
    x = np.random.default_rng(0).integers(-1, 2, (40, 3))[:, [0, 1, 0, 2]].astype(dtype)
    values, first, inverse, counts = np.unique(x, True, True, True, axis)
    order = np.arange(len(first)) if is_sorted else np.argsort(first)
    values, inverse = values.take(order, axis), np.argsort(order)[inverse.ravel()]
    if dtype is np.str_:
        x, values = x.astype(object), values.astype(object)
    model, feeds = single_node("Unique", [x], outputs=4, axis=axis, sorted=is_sorted)
    check(model, feeds, [values, first[order], inverse, counts[order]])


def test_unique_of_nothing():
    check(*single_node("Unique", [normal(0)], outputs=4), [normal(0), *[i64([])] * 3])


@pytest.mark.parametrize("constants", [[], [0, 1, 2]])
@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        (np.int32([10, 3, -3]), [10, 7, 4]),
        (np.int16([-30000, 30000, 25000]), [-30000, -5000, 20000]),
        (i64([-(2**63), 2**63 - 1, 2**63 - 1]), [-(2**63), -1, 2**63 - 2]),
        (i64([5, 2, 1]), []),
        (f32([1, 2, 0.25]), [1, 1.25, 1.5, 1.75]),
    ],
)
def test_range(bounds, expected, constants):
    model, feeds = single_node("Range", list(bounds), constants=constants)
    check(model, feeds, [np.array(expected, bounds.dtype)])


@pytest.mark.parametrize("bounds", [i64([0, 5, 0]), f32([0, np.inf, 1]), f32([0, np.nan, 1])])
def test_endless_range_is_refused(bounds):
    with pytest.raises(azolla.RuntimeException, match="range"):
        run(*single_node("Range", list(bounds)))


def test_range_of_a_size_is_known_before_the_run():
    text = """(float[N] x) => (int64[M] y) {
        shape = Shape(x)
        size = Squeeze(shape)
        y = Range(size, one, step)
    }"""
    session = load(parse(text, one=i64(1), step=i64(-2)))
    assert "range_length" not in session.get_plan()
    for size in (6, 7, 1):
        assert_same(session.run(None, {"x": normal(size)}), [np.arange(size, 1, -2)])


@pytest.mark.parametrize("k", [-(2**63), -1, 0, 2, 2**63 - 1])
def test_triangles_and_diagonals(k):
    x, near = normal(2, 3, 5), max(min(k, 9), -9)
    x[0, 2, 0] = np.nan
    check(*single_node("Trilu", [x, i64(k)], dynamic=True), [np.triu(x, near)])
    check(*single_node("Trilu", [x, i64(k)], constants=[1], upper=0), [np.tril(x, near)])
    check(*single_node("EyeLike", [x[0]], k=k, dtype=7), [np.eye(3, 5, near, np.int64)])


@pytest.mark.parametrize(("opset", "hot"), [(9, [1, 9, 9, 9]), (11, [1, 2, 9, 9])])
def test_one_hot(opset, hot):
    inputs = [f32([1.9, -1, 3, -4]), i64([3]), np.array(["off", "on"], object)]
    expected = inputs[2][i64(np.arange(3)[:, None] == hot)]
    check(*single_node("OneHot", inputs, opset=opset, axis=0), [expected])
