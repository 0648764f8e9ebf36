"""The fast paths for axes of a few elements."""

import numpy as np
import pytest
import support


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64])
@pytest.mark.parametrize("ways", [2, 3, 4, 5])
@pytest.mark.parametrize("count", [1, 7, 33, 5000])
def test_transposing_between_records_and_planes(dtype, ways, count):
    records = np.random.default_rng(0).integers(0, 200, (2, count, ways)).astype(dtype)
    for x in (records, records.transpose(0, 2, 1).copy()):
        model, feeds = support.single_node("Transpose", [x], perm=[0, 2, 1])
        support.check(model, feeds, [x.transpose(0, 2, 1)], tolerance=0)


@pytest.mark.parametrize("size", [1, 2, 5, 16, 17])
@pytest.mark.parametrize("last", [0, 1])
@pytest.mark.parametrize(("operator", "search"), [("ArgMax", np.argmax), ("ArgMin", np.argmin)])
def test_searching_short_rows(operator, search, last, size):
    choices = support.f32([-np.inf, -1, 0, 1, np.inf, np.nan])
    x = np.random.default_rng(size).choice(choices, (700, size))
    expected = size - 1 - search(x[:, ::-1], 1) if last else search(x, 1)
    model, feeds = support.single_node(operator, [x], axis=1, keepdims=0, select_last_index=last)
    support.check(model, feeds, [expected.astype(np.int64)])


def test_floats_beyond_int32_cast_to_int64_beside_small_ones():
    x = np.tile(support.f32([1.9, -2.9, 2**31, -(2**40), 3e18, 0]), 11)
    x[32:] = np.clip(x[32:], -100, 100)
    model, feeds = support.single_node("Cast", [x], to=7)
    support.check(model, feeds, [x.astype(np.int64)])
