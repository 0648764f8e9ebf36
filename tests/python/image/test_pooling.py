"""MaxPool, AveragePool, LpPool, MaxUnpool and LRN."""

import ml_dtypes
import numpy as np
import pytest
from support import assert_same, check, f32, i64, normal, run, run_onnxruntime, single_node

import azolla

WINDOWS = [
    ((2, 3, 11), {"kernel_shape": [3], "pads": [1, 2]}),
    ((1, 1, 5000), {"kernel_shape": [9], "pads": [4, 4]}),
    ((2, 70, 9, 8), {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}),
    ((1, 17, 9, 10), {"kernel_shape": [5, 5], "pads": [2, 2, 2, 2]}),
    ((1, 3, 10, 11), {"kernel_shape": [2, 3], "strides": [3, 2], "ceil_mode": 1}),
    ((1, 16, 9, 9), {"kernel_shape": [2, 3], "dilations": [3, 2], "pads": [1, 0, 1, 2]}),
    ((1, 5, 7, 6), {"kernel_shape": [3, 2], "strides": [2, 2], "auto_pad": "SAME_LOWER"}),
    ((1, 33, 7, 7), {"kernel_shape": [7, 7]}),
    ((1, 2, 150, 30), {"kernel_shape": [4, 5], "pads": [3, 4, 0, 1]}),
    ((1, 2, 21, 17), {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 2, 1]}),
    ((1, 2, 6, 45), {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}),
    ((2, 4, 5, 6, 7), {"kernel_shape": [2, 3, 2], "strides": [2, 1, 2], "pads": [1, 1, 0] * 2}),
]
POOLS = [
    ("MaxPool", {}),
    ("AveragePool", {}),
    ("AveragePool", {"count_include_pad": 1}),
    ("LpPool", {"p": 2}),
    ("LpPool", {"p": 3}),
]


@pytest.mark.parametrize(("shape", "window"), WINDOWS)
@pytest.mark.parametrize(("op_type", "attributes"), POOLS)
def test_pools(op_type, attributes, shape, window):
    model, feeds = single_node(op_type, [normal(*shape)], dynamic=True, **window, **attributes)
    check(model, feeds, run_onnxruntime)


@pytest.mark.parametrize(("shape", "window"), WINDOWS)
@pytest.mark.parametrize("storage_order", [0, 1])
def test_max_pool_indices_name_the_first_maximum(shape, window, storage_order):
    x = np.rint(normal(*shape))
    model, feeds = single_node("MaxPool", [x], outputs=2, storage_order=storage_order, **window)
    check(model, feeds, run_onnxruntime)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.float16, ml_dtypes.bfloat16, np.float64])
@pytest.mark.parametrize(("shape", "window"), WINDOWS[2:5])
def test_max_pool_types(dtype, shape, window):
    x = np.random.default_rng(0).integers(-128, 128, shape).astype(dtype)
    (expected,) = run_onnxruntime(*single_node("MaxPool", [f32(x)], **window))
    check(*single_node("MaxPool", [x], **window), [expected.astype(dtype)])


def test_average_pool_in_float64():
    x = normal(1, 2, 6, 6, dtype=np.float64)
    model, feeds = single_node("AveragePool", [x], kernel_shape=[3, 2], strides=[3, 2])
    check(model, feeds, [x.reshape(1, 2, 2, 3, 3, 2).mean((3, 5))])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_max_pool_keeps_nan_and_minus_infinity(dtype):
    x = np.array([[[np.nan, 1, 2, np.nan, -np.inf, -np.inf]]], dtype)
    model, feeds = single_node("MaxPool", [x], outputs=2, kernel_shape=[2], strides=[2])
    check(model, feeds, [x[..., [0, 3, 4]], i64([[[0, 3, 4]]])])


def test_window_that_is_all_padding():
    model, feeds = single_node("AveragePool", [f32([[[4]]])], kernel_shape=[1], pads=[1, 1])
    check(model, feeds, [f32([[[0, 4, 0]]])])


def test_empty_batch():
    model, feeds = single_node("MaxPool", [normal(0, 2, 4, 4)], kernel_shape=[2, 2])
    check(model, feeds, [normal(0, 2, 3, 3)])


@pytest.mark.parametrize("kernel", [[2], [0, 2], [9, 9]])
def test_bad_kernel_is_refused(kernel):
    with pytest.raises(azolla.InvalidGraph, match="kernel|window"):
        run(*single_node("MaxPool", [normal(1, 2, 4, 4)], kernel_shape=kernel))


def test_max_unpool_restores_the_maxima():
    x = normal(2, 3, 5, 7)
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    pooled, indices = run(*single_node("MaxPool", [x], outputs=2, **window))
    restored = run(*single_node("MaxUnpool", [pooled, indices, i64(x.shape)], **window))
    assert_same(restored, [x * np.isin(x, pooled)])
    with pytest.raises(azolla.RuntimeException, match="index"):
        run(*single_node("MaxUnpool", [pooled, indices], **window))


@pytest.mark.parametrize(("size", "beta"), [(5, 0.75), (4, 0.5), (1, 1.0)])
def test_lrn(size, beta):
    x = normal(2, 21, 3, 4)
    squares = np.pad(x * x, [(0, 0), ((size - 1) // 2, size // 2), (0, 0), (0, 0)])
    sums = np.lib.stride_tricks.sliding_window_view(squares, size, axis=1).sum(-1)
    model, feeds = single_node("LRN", [x], size=size, alpha=0.5, beta=beta, bias=2.0)
    check(model, feeds, [x / (2 + 0.5 / size * sums) ** beta])
