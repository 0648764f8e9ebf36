"""Operators that read and write elements by index."""

import ml_dtypes
import numpy as np
import pytest
from support import check, f32, i64, normal, run, single_node

import azolla

UFUNCS = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}


def indices_below(limit, *shape):
    return np.random.default_rng(0).integers(-np.asarray(limit), limit, shape)


def element_places(indices, axis):
    places = list(np.indices(indices.shape))
    places[axis] = indices
    return tuple(places)


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.complex128])
def test_gather_elements(dtype, axis, index_type):
    data = np.abs(40 * normal(20, 30, 40)).astype(dtype)
    indices = indices_below(data.shape[axis], 19, 27, 33).astype(index_type)
    model, feeds = single_node("GatherElements", [data, indices], dynamic=True, axis=axis)
    check(model, feeds, [data[element_places(indices, axis)]])


@pytest.mark.parametrize(("batch_dims", "depth"), [(0, 1), (0, 2), (0, 4), (1, 1), (1, 2), (2, 2)])
def test_gather_nd(batch_dims, depth):
    data = normal(3, 4, 5, 6)
    indices = indices_below(data.shape[batch_dims:][:depth], 3, 4, 100, depth)
    places = (*np.indices(indices.shape[:-1])[:batch_dims], *np.moveaxis(indices, -1, 0))
    model, feeds = single_node("GatherND", [data, indices], dynamic=True, batch_dims=batch_dims)
    check(model, feeds, [data[places]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8, np.int64])
@pytest.mark.parametrize("reduction", ["none", *UFUNCS])
def test_scatters_apply_repeated_indices_in_order(reduction, dtype):
    def scattered(data, places, updates):
        result = data.copy()
        if reduction == "none":
            result[places] = updates
        else:
            UFUNCS[reduction].at(result, places, updates)
        return [result]

    data = (9 * normal(5, 3, 3001)).astype(dtype)
    indices, updates = indices_below(5, 7, 2, 9), (3 * normal(7, 2, 9)).astype(dtype)
    model, feeds = single_node("ScatterElements", [data, indices, updates], reduction=reduction)
    check(model, feeds, scattered(data, element_places(indices, 0), updates))
    indices, updates = indices_below([5, 3], 20, 2), (3 * normal(20, 3001)).astype(dtype)
    model, feeds = single_node("ScatterND", [data, indices, updates], reduction=reduction)
    check(model, feeds, scattered(data, tuple(indices.T), updates))


@pytest.mark.parametrize(
    ("data", "updates", "expected"),
    [
        (i64([2**63 - 1, -4, 5]), i64([2**63 - 3, 1]), i64([2**63 - 2, -2, 5])),
        (f32([3e38, np.inf, 5]), f32([3e38, -np.inf]), f32([3e38, np.nan, 5])),
    ],
)
def test_scatter_mean_does_not_overflow(data, updates, expected):
    inputs = [data, i64([0, 1]), updates]
    check(*single_node("ScatterElements", inputs, opset=29, reduction="mean"), [expected])


def test_strings_are_moved():
    data, updates = np.array(["a", "b", "c"], object), np.array(["long " * 9], object)
    check(*single_node("GatherElements", [data, i64([2, 0])]), [data[[2, 0]]])
    check(*single_node("ScatterND", [data, i64([[1]]), updates]))


@pytest.mark.parametrize("index", [3, -4, 2**63 - 1, -(2**63)])
@pytest.mark.parametrize("op_type", ["GatherElements", "GatherND", "ScatterElements", "ScatterND"])
def test_index_out_of_range(op_type, index):
    inputs = [normal(3), i64([[index]] if op_type.endswith("ND") else [index]), normal(1)]
    with pytest.raises(azolla.RuntimeException, match=f"index {index} is out of range"):
        run(*single_node(op_type, inputs if op_type.startswith("Scatter") else inputs[:2]))


@pytest.mark.parametrize(
    ("op_type", "inputs"),
    [
        ("GatherElements", [normal(3, 2), np.zeros((1, 3), np.int64)]),
        ("GatherND", [normal(3), i64([[0, 0]])]),
        ("ScatterElements", [normal(3), i64([0, 1]), normal(1)]),
        ("ScatterND", [normal(3, 2), i64([[0]]), normal(1, 3)]),
    ],
)
def test_mismatched_shapes_are_refused(op_type, inputs):
    with pytest.raises(azolla.AzollaError, match="indices|updates"):
        run(*single_node(op_type, inputs, dynamic=True))


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.int4])
@pytest.mark.parametrize(("mode", "starts"), [("linear", [0, 4]), ("circular", [5, 20])])
def test_tensor_scatter(mode, starts, dtype):
    cache, update = (indices_below(8, 2, 3, length, 5).astype(dtype) for length in (7, 3))
    expected = cache.copy()
    for sample, start in enumerate(starts):
        expected[sample][:, (start + np.arange(3)) % 7] = update[sample]
    inputs = [cache, update, i64(starts)]
    check(*single_node("TensorScatter", inputs, opset=24, dynamic=True, mode=mode), [expected])


def test_tensor_scatter_past_the_end():
    inputs = [normal(2, 4, 2), normal(2, 2, 2), i64([3, 0])]
    with pytest.raises(azolla.RuntimeException, match="write index 3"):
        run(*single_node("TensorScatter", inputs, opset=24))


@pytest.mark.parametrize("time_axis", [0, 1])
def test_reverse_sequence(time_axis):
    x = normal(5, 3, 2).swapaxes(0, time_axis)
    axes = {"time_axis": time_axis, "batch_axis": 1 - time_axis}
    check(*single_node("ReverseSequence", [x, i64([5, 0, 2])], dynamic=True, **axes))
    with pytest.raises(azolla.RuntimeException, match="sequence length 6"):
        run(*single_node("ReverseSequence", [x, i64([6, 0, 2])], **axes))


@pytest.mark.parametrize("output_type", [2, 12])
@pytest.mark.parametrize(("radix", "group_size"), [(8, 1), (256, 1), (3, 5), (5, 27)])
def test_pack_and_unpack(radix, group_size, output_type):
    codes = np.random.default_rng(0).integers(0, radix, (2, 61, 3), np.uint8)
    attributes = {"opset": 29, "axis": 1, "radix": radix, "group_size": group_size}
    model, feeds = single_node("Pack", [codes], output_type=output_type, **attributes)
    check(model, feeds)
    (words,) = run(model, feeds)
    check(*single_node("Unpack", [words, i64(61)], **attributes), [codes])
    with pytest.raises(azolla.AzollaError, match="words"):
        run(*single_node("Unpack", [words, i64(610)], **attributes))
