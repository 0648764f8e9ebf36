"""Reductions, searches, cumulative operators and losses."""

import ml_dtypes
import numpy as np
import pytest
from support import assert_same, check, f32, i64, load, normal, run, single_node

import azolla

REDUCTIONS = {"ReduceSum": np.sum, "ReduceMean": np.mean, "ReduceMax": np.max, "ReduceMin": np.min}


def reduction(op_type, x, axes, **attributes):
    return single_node(op_type, [x, i64(axes)], constants=[1], **attributes)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int32, np.uint64])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((3, 1, 5), (1,)),
        ((900, 7), (-1,)),
        ((3, 9000), (1,)),
        ((2, 30, 31, 24), (1, 2)),
        ((140, 600), (0,)),
        ((900, 3, 4), (1,)),
        ((9, 257), (0,)),
        ((3000, 3), (1,)),
        ((5, 4, 3, 6, 2), (0, 2, 4)),
        ((200, 3, 150), (2, 0)),
        ((70, 80), (0, 1)),
    ],
)
def test_reductions_over_any_axes(shape, axes, dtype):
    is_float = np.issubdtype(dtype, np.floating)
    x = (normal(*shape) if is_float else abs(100 * normal(*shape))).astype(dtype)
    for op_type, function in REDUCTIONS.items():
        expected = function(x.astype(np.float64), axes).astype(dtype)
        assert_same(run(*reduction(op_type, x, axes, keepdims=0, dynamic=True)), [expected])


@pytest.mark.parametrize("shape", [(1 << 22,), (1 << 20, 3), (1 << 17, 32)])
def test_long_sums_are_accurate_and_independent_of_the_threads(shape):
    x = np.random.default_rng(0).random(shape, np.float32) + 1000
    model, feeds = reduction("ReduceMean", x, [0], keepdims=0)
    one, two = (load(model, threads=threads).run(None, feeds) for threads in (1, 2))
    assert_same(one, two, tolerance=0)
    assert_same(one, [x.mean(0, np.float64).astype(np.float32)], tolerance=3e-7)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64])
def test_an_empty_axis_gives_the_limits_of_the_type(dtype):
    x = np.zeros((2, 0), dtype)
    check(*reduction("ReduceMax", x, [1]), [np.full((2, 1), np.iinfo(dtype).min, dtype)])
    check(*reduction("ReduceMin", x, [1]), [np.full((2, 1), np.iinfo(dtype).max, dtype)])
    check(*reduction("ReduceMin", x, [0]), [np.zeros((1, 0), dtype)])


def test_integers_are_exact():
    check(*reduction("ReduceSum", i64([2**62, 1, 2]), [0]), [i64([2**62 + 3])])
    check(*reduction("ReduceProd", i64([3**20, -(3**19)]), [0]), [i64([-(3**39)])])
    check(*reduction("ReduceMean", np.int32([2**31 - 1] * 3), [0]), [np.int32([2**31 - 1])])
    check(*reduction("ReduceL2", np.int32([3 << 20, 4 << 20]), [0]), [np.int32([5 << 20])])


def test_narrow_floats_do_not_overflow_on_the_way():
    x = np.float16([300, 400])
    check(*reduction("ReduceL2", x, [0]), [np.float16([500])])
    ones = np.ones(1024, ml_dtypes.bfloat16)
    check(*reduction("ReduceSum", ones, [0]), [np.array([1024], ones.dtype)], tolerance=0)


def test_log_sum_exp_keeps_a_small_remainder():
    (result,) = run(*reduction("ReduceLogSumExp", f32([0, -30]), [0]))
    np.testing.assert_allclose(result, np.exp(-30), rtol=1e-6)


def test_log_sum_exp_of_extremes():
    x = f32([[1000, 1000], [-np.inf, -np.inf], [np.inf, 1], [np.nan, 1], [-np.inf, 2]])
    with np.errstate(invalid="ignore"):
        check(*reduction("ReduceLogSumExp", x, [1], keepdims=0), [np.logaddexp.reduce(x, 1)])
        expected = np.logaddexp.accumulate(x, 1)
    check(*single_node("LogCumSumExp", [x], opset=29, axis=1), [expected])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int8, np.uint64])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_searches_break_ties_and_find_nan(axis, dtype):
    x = abs(3 * normal(4, 9, 70)).round().astype(dtype)
    if np.issubdtype(dtype, np.floating):
        x[1:3, 2:5, 30:50:7] = np.nan
    for op_type, search in (("ArgMax", np.argmax), ("ArgMin", np.argmin)):
        check(*single_node(op_type, [x], axis=axis, keepdims=0), [search(x, axis)])
        last = x.shape[axis] - 1 - search(np.flip(x, axis), axis, keepdims=True)
        check(*single_node(op_type, [x], axis=axis, select_last_index=1), [last])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int32, np.uint64])
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize(("exclusive", "reverse"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_cumulative_sums(exclusive, reverse, axis, dtype):
    x = abs(3 * normal(3, 10, 60)).round().astype(dtype)
    order = (lambda array: np.flip(array, axis)) if reverse else np.asarray
    expected = order(np.cumsum(order(x), axis, dtype)) - (x if exclusive else 0)
    model, feeds = single_node("CumSum", [x, i64(axis)], exclusive=exclusive, reverse=reverse)
    assert_same(run(model, feeds), [expected], tolerance=0)


def test_hardmax_flattens_before_opset_13():
    x = normal(2, 3, 4)
    check(*single_node("Hardmax", [x], opset=11), [f32(x == x.max((1, 2), keepdims=True))])
    check(*single_node("Hardmax", [x], opset=13, axis=1), [f32(x == x.max(1, keepdims=True))])


@pytest.mark.parametrize("p", [1, 2, 3])
def test_global_lp_pool(p):
    x = normal(2, 3, 4, 5)
    expected = (abs(x) ** p).sum((2, 3), keepdims=True) ** (1 / p)
    check(*single_node("GlobalLpPool", [x], p=p), [expected])


@pytest.mark.parametrize("label", [-1, 3])
def test_a_label_out_of_range_is_an_error_unless_ignored(label):
    inputs = [normal(2, 3), i64([1, label])]
    with pytest.raises(azolla.RuntimeException, match="label"):
        run(*single_node("NegativeLogLikelihoodLoss", inputs))
    model, feeds = single_node("NegativeLogLikelihoodLoss", inputs, ignore_index=label)
    check(model, feeds, [-inputs[0][0, 1]])


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "message"),
    [
        ("ReduceMax", [normal(2, 3)], {"axes": [2]}, "axis"),
        ("ArgMax", [normal(0, 3)], {}, "empty"),
        ("GlobalAveragePool", [normal(3)], {}, "channel"),
        ("GlobalLpPool", [normal(1, 2, 3)], {"p": 0}, "positive"),
        ("SoftmaxCrossEntropyLoss", [normal(2, 3), i64([0])], {}, "labels"),
        ("SoftmaxCrossEntropyLoss", [normal(2, 3), i64([0, 1]), normal(2)], {}, "weights"),
    ],
)
def test_bad_nodes_are_refused(op_type, inputs, attributes, message):
    model, _ = single_node(op_type, inputs, opset=13, **attributes)
    with pytest.raises(azolla.InvalidGraph, match=message):
        load(model)
