"""Pad and CenterCropPad."""

import ml_dtypes
import numpy as np
import pytest
from support import assert_same, check, f32, i64, load, normal, parse, run, single_node

import azolla


def padded(x, pads, mode, **options):
    amounts = list(zip(pads[: x.ndim], pads[x.ndim :], strict=True))
    kept = tuple(slice(max(-before, 0), min(after, 0) or None) for before, after in amounts)
    return np.pad(x[kept], np.maximum(amounts, 0), mode, **options)


@pytest.mark.parametrize("constants", [[], [1]])
@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
@pytest.mark.parametrize(
    ("shape", "pads"),
    [
        ((2, 3, 4, 5), [0, 0, 1, 2, 0, 0, 3, 1]),
        ((2, 40, 50, 9), [0, 1, 2, 0, 0, 2, 1, 0]),
        ((4, 6), [-1, 2, 2, -3]),
        ((4, 6), [-1, 0, -1, -2]),
        ((3, 1), [7, 2, 8, 2]),
        ((3, 2), [0, 0, 0, 0]),
    ],
)
def test_modes(shape, pads, mode, constants):
    x = normal(*shape)
    model, feeds = single_node("Pad", [x, i64(pads)], constants=constants, dynamic=True, mode=mode)
    check(model, feeds, [padded(x, pads, mode)])


@pytest.mark.parametrize("dtype", [np.bool_, np.int16, np.float64, np.complex128, ml_dtypes.int4])
def test_filler_of_every_width(dtype):
    x, filler = np.arange(6).reshape(2, 3).astype(dtype), np.array(-3).astype(dtype)
    expected = np.full((2, 604), filler)
    expected[:, 1:4] = x
    check(*single_node("Pad", [x, i64([1, 600]), filler, i64([-1])], constants=[3]), [expected])


def test_strings_are_padded_with_empty_ones():
    x = np.array(["a", "bc"], object)
    check(*single_node("Pad", [x, i64([1, 0])]), [np.array(["", "a", "bc"], object)])


def test_negative_zero_filler_keeps_its_sign():
    (y,) = run(*single_node("Pad", [f32([1]), i64([1, 0]), f32(-0.0)], constants=[1, 2]))
    assert np.signbit(y[0])


def test_amounts_in_attributes():
    x = normal(2, 3)
    model, feeds = single_node("Pad", [x], opset=9, pads=[1, 0, 0, 2], value=1.5)
    check(model, feeds, [np.pad(x, [(1, 0), (0, 2)], constant_values=1.5)])


def test_padding_to_a_multiple_of_a_symbolic_size():
    text = """(float[N] x) => (float[M] y) {
        size = Shape(x)
        negated = Neg(size)
        missing = Mod(negated, four)
        pads = Concat<axis=0>(zero, missing)
        y = Pad(x, pads)
    }"""
    session = load(parse(text, four=i64([4]), zero=i64([0])))
    for size in (5, 8, 0, 3):
        x = normal(size)
        assert_same(session.run(None, {"x": x}), [np.pad(x, (0, -size % 4))])


def test_nothing_left_to_copy():
    check(*single_node("Pad", [normal(0), i64([1, 1])]), [f32([0, 0])])
    check(*single_node("Pad", [normal(3), i64([-5, 4])]), [f32([0, 0])])
    with pytest.raises(azolla.AzollaError, match="no elements"):
        run(*single_node("Pad", [normal(0), i64([1, 1])], mode="edge"))


@pytest.mark.parametrize("constants", [[], [1]])
@pytest.mark.parametrize("pads", [[-2, -2], [1], [2**62, 2**62]])
def test_bad_amounts_are_refused(pads, constants):
    with pytest.raises(azolla.AzollaError):
        run(*single_node("Pad", [normal(3), i64(pads)], constants=constants))


@pytest.mark.parametrize("sizes", [[2, 8], [7, 2], [4, 5]])
def test_center_crop_pad(sizes):
    check(*single_node("CenterCropPad", [normal(5, 2, 4), i64(sizes)], dynamic=True, axes=[2, 0]))
