"""Resize and Upsample, and the operators that move blocks between depth and space."""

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
    run,
    run_onnxruntime,
    single_node,
)

import azolla

TRANSFORMS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]
FILTERS = [
    {"mode": "nearest"},
    {"mode": "nearest", "nearest_mode": "round_prefer_ceil"},
    {"mode": "nearest", "nearest_mode": "floor"},
    {"mode": "nearest", "nearest_mode": "ceil"},
    {"mode": "linear"},
    {"mode": "linear", "antialias": 1},
    {"mode": "cubic"},
    {"mode": "cubic", "antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5},
]


@pytest.mark.parametrize("attributes", FILTERS)
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_filters_and_transforms(transform, attributes):
    attributes = {"coordinate_transformation_mode": transform, **attributes}
    x = normal(2, 2, 8, 10)
    check(*single_node("Resize", [x, None, f32([1, 1, 0.5, 2])], constants=[2], **attributes))
    check(*single_node("Resize", [x, None, None, i64([2, 2, 16, 1])], dynamic=True, **attributes))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    ("shape", "scales"),
    [
        ((1, 5, 6, 70), [1, 2.3, 0.8, 1]),
        ((1, 5, 6, 3), [1, 2, 3, 1]),
        ((2, 5, 2), [1, 7.1, 1]),
        ((2, 3, 4, 5, 6), [1, 1, 2, 0.7, 1.37]),
        ((4, 3, 5), [1.5, 1, 2]),
        ((1, 1), [3, 4]),
        ((9,), [1]),
    ],
)
def test_any_axes(shape, scales, mode):
    check(*single_node("Resize", [normal(*shape), None, f32(scales)], mode=mode))


@pytest.mark.parametrize("policy", ["stretch", "not_larger", "not_smaller"])
def test_aspect_ratio_with_axes_out_of_order(policy):
    inputs = [normal(1, 2, 5, 7), None, None, i64([9, 12])]
    attributes = {"mode": "linear", "axes": [-1, 2], "keep_aspect_ratio_policy": policy}
    check(*single_node("Resize", inputs, constants=[3], dynamic=True, **attributes))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_crop_extrapolates(mode):
    region = f32([0, 0, -0.21, 0.33, 1, 1, 0.93, 1.4])
    model, feeds = single_node(
        "Resize",
        [normal(1, 2, 6, 7), region, None, i64([1, 2, 5, 9])],
        mode=mode,
        coordinate_transformation_mode="tf_crop_and_resize",
        extrapolation_value=7.0,
    )
    check(model, feeds)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32, np.float16, np.float64])
def test_types_round_and_saturate(dtype):
    x = np.random.default_rng(0).integers(-128, 128, (1, 2, 4, 5)).astype(dtype)
    check(*single_node("Resize", [x, None, f32([1, 1, 2, 2])], mode="cubic"))


@pytest.mark.parametrize("x", [i64([[2**62 + 1, -3]]), np.array([["a", "bc"]], object)])
def test_nearest_only_moves_elements(x):
    check(*single_node("Resize", [x, None, f32([2, 3])]), [x.repeat(2, 0).repeat(3, 1)])


@pytest.mark.parametrize(("op_type", "opset"), [("Upsample", 9), ("Resize", 10)])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_early_opsets(op_type, opset, mode):
    scales = f32([1, 1, 2.5, 0.6 if opset == 10 else 3])
    model, feeds = single_node(op_type, [normal(1, 2, 4, 10), scales], opset=opset, mode=mode)
    check(model, feeds, run_onnxruntime)


@pytest.mark.parametrize("constants", [[], [2]])
def test_decimal_scales_mean_what_they_say(constants):
    model, feeds = single_node(
        "Resize",
        [normal(1, 1, 10, 10), None, f32([1, 1, 0.7, 0.6])],
        constants=constants,
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    )
    check(model, feeds, [feeds["x0"][:, :, np.arange(7) * 10 // 7][..., np.arange(6) * 10 // 6]])


def test_resize_between_convolutions_needs_no_copy_and_no_late_size():
    text = """(float[N,1,H,W] x) => (float[N,1,A,B] y) {
        deep = Conv(x, widen)
        large = Resize<mode="linear">(deep, "", scales)
        y = Conv(large, narrow)
    }"""
    weights = {"widen": normal(8, 1, 1, 1), "narrow": normal(1, 8, 3, 3)}
    model = parse(text, scales=f32([1, 1, 2, 1.5]), **weights)
    assert not {"copy", "read_dims"} & set(planned_operators(model))
    check(model, {"x": normal(2, 1, 5, 7)}, run_onnxruntime)


def test_scales_change_between_runs():
    session = load(parse('(float[H,W] x, float[2] s) => (float[A,B] y) { y = Resize(x, "", s) }'))
    for shape, scales in [((2, 3), (2, 1)), ((2, 3), (1, 3)), ((4, 1), (3, 2))]:
        x = normal(*shape)
        expected = x.repeat(scales[0], 0).repeat(scales[1], 1)
        assert_same(session.run(None, {"x": x, "s": f32(scales)}), [expected])


@pytest.mark.parametrize("constants", [[], [2]])
@pytest.mark.parametrize("scales", [[1, 0], [1, -2], [1, np.nan], [1, 1e30], [2]])
def test_bad_scales_are_refused(scales, constants):
    with pytest.raises(azolla.AzollaError):
        run(*single_node("Resize", [normal(2, 3), None, f32(scales)], constants=constants))


def test_empty_input_cannot_grow():
    with pytest.raises(azolla.AzollaError, match="empty"):
        run(*single_node("Resize", [normal(2, 0), None, None, i64([2, 3])]))


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_depth_and_space(mode):
    x = normal(2, 18, 3, 6)
    for op_type in ("DepthToSpace", "SpaceToDepth"):
        check(*single_node(op_type, [x], dynamic=True, opset=28, blocksize=3, mode=mode))
    model = parse(f"""(float[N,H,W,18] x) => (float[N,2,A,B] y) {{
        planes = Transpose<perm=[0,3,1,2]>(x)
        y = DepthToSpace<blocksize=3, mode="{mode}">(planes)
    }}""")
    check(model, {"x": normal(2, 4, 5, 18)})
    with pytest.raises(azolla.AzollaError, match="multiple"):
        run(*single_node("SpaceToDepth", [x], dynamic=True, blocksize=2))
