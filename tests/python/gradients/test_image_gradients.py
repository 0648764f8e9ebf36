"""Pools, resizing and sampling."""

import numpy as np
import pytest
from gradient_support import check, gradients, normal, uniform
from support import f32, i64

WINDOWS = [
    "kernel_shape=[2, 2], strides=[2, 2]",
    "kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=1",
    "kernel_shape=[3, 2], dilations=[1, 2], pads=[2, 0, 0, 1]",
    'kernel_shape=[2, 3], auto_pad="SAME_UPPER"',
]


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize(
    "operator", ["MaxPool<", "AveragePool<", "AveragePool<count_include_pad=1, ", "LpPool<"]
)
def test_pool(operator, window):
    check(f"y = {operator}{window}>(x)", x=normal(2, 3, 6, 7))


@pytest.mark.parametrize(
    "nodes",
    [
        "y = GlobalAveragePool(x)",
        "y = GlobalMaxPool(x)",
        "y = LRN<size=3, alpha=0.5>(x)",
        """p, at = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(x)
        y = MaxUnpool<kernel_shape=[2, 2], strides=[2, 2]>(p, at)""",
    ],
)
def test_other_pools(nodes):
    check(nodes, x=normal(2, 4, 4, 6))


def test_the_first_of_equal_maxima_takes_the_gradient():
    for dtype in (np.float32, np.float64):
        found, seeds = gradients(
            "y = MaxPool<kernel_shape=[2]>(x)", {"x": np.ones((1, 1, 3), dtype)}
        )
        np.testing.assert_array_equal(found["x"].ravel(), [*seeds["seed0"].ravel(), 0])


def test_columns_to_image():
    nodes = "y = Col2Im<pads=[1, 0, 0, 1], strides=[1, 2]>(x, image, block)"
    check(nodes, {"image": i64([4, 5]), "block": i64([2, 3])}, x=normal(2, 12, 8))


@pytest.mark.parametrize(
    "attributes",
    [
        'mode="nearest"',
        'mode="nearest", nearest_mode="ceil", coordinate_transformation_mode="asymmetric"',
        'mode="linear"',
        'mode="linear", coordinate_transformation_mode="align_corners"',
        'mode="linear", antialias=1',
        'mode="cubic"',
        'mode="cubic", exclude_outside=1, antialias=1',
    ],
)
def test_resize(attributes):
    x = normal(1, 2, 5, 23)
    check(f"y = Resize<{attributes}>(x, , scales)", {"scales": f32([1, 1, 2.3, 0.3])}, x=x)
    check(f"y = Resize<{attributes}>(x, , , sizes)", {"sizes": i64([1, 2, 1, 30])}, x=x)


def test_resize_that_crops():
    nodes = """y = Resize<mode="linear", coordinate_transformation_mode="tf_crop_and_resize",
        extrapolation_value=3.0, axes=[2, 3]>(x, roi, , sizes)"""
    check(nodes, {"roi": f32([0.2, -0.3, 0.9, 1.2]), "sizes": i64([4, 7])}, x=normal(1, 2, 4, 5))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("outside", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("corners", [0, 1])
def test_grid_sample(mode, outside, corners):
    nodes = (
        f'y = GridSample<mode="{mode}", padding_mode="{outside}", align_corners={corners}>(x, g)'
    )
    check(nodes, x=normal(2, 2, 4, 5), g=uniform(-2, 2, 2, 4, 3, 2))


def test_affine_grid_in_three_axes():
    nodes = "g = AffineGrid(theta, size) y = GridSample(x, g)"
    check(nodes, {"size": i64([1, 2, 2, 3, 2])}, x=normal(1, 2, 3, 4, 3), theta=normal(1, 3, 4))


@pytest.mark.parametrize("transform", ["half_pixel", "output_half_pixel"])
@pytest.mark.parametrize("samples", [0, 2])
def test_roi_align(transform, samples):
    nodes = f"""y = RoiAlign<output_height=2, output_width=3, sampling_ratio={samples},
        spatial_scale=0.5, coordinate_transformation_mode="{transform}">(x, boxes, images)"""
    boxes = [[0.0, 1, 9, 7], [-4, 2, 15, 12], [3, 3, 4, 5]]
    check(nodes, {"boxes": boxes, "images": i64([1, 0, 1])}, x=normal(2, 3, 5, 6))


def test_max_roi_pool():
    boxes = [[1.0, 0, 1, 4, 4], [0, 2, 2, 9, 3]]
    check("y = MaxRoiPool<pooled_shape=[2, 3]>(x, boxes)", {"boxes": boxes}, x=normal(2, 3, 5, 6))
