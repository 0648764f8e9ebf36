"""The channels-last layout, and what is folded and fused into convolutions."""

import numpy as np
import pytest
from support import check, f32, i64, normal, parse, planned_operators, run_onnxruntime

CONSTANTS = {
    "w": normal(8, 8, 3, 3) / 8,
    "point": normal(8, 8, 1, 1) / 3,
    "grouped": normal(8, 4, 2, 2) / 3,
    "b": normal(8),
    "positive": normal(8, seed=1) ** 2 + 0.5,
    "channels": normal(8, 1, 1),
    "columns": normal(8, seed=2),
    "rows": normal(8, 1),
    "half": f32(0.5),
    "zero": f32(0),
    "infinite": f32(np.inf),
    "scales": f32([1, 1, 2, 2]),
    "border": i64([0, 0, 1, 0, 0, 0, 2, 1]),
    "cropping": i64([0, 0, -1, 0, 0, 0, 2, 1]),
    "more_images": i64([1, 0, 1, 0, 0, 0, 0, 0]),
    "spatial": i64([2, 3]),
    "order": i64([1, 0, 3, 2, 5, 4, 7, 6]),
    "two_groups": i64([0, 2, 4, 8, 8]),
    "image": i64([0, 8, 8, 8]),
}


def plan_of(body, outputs="float[] y"):
    """Checks a model of an image that is 8 along every axis, so that shapes hide no mistake."""
    used = {name: value for name, value in CONSTANTS.items() if name in body}
    model = parse(f"(float[N,8,8,8] x) => ({outputs}) {{ {body} }}", opset=21, **used)
    check(model, {"x": normal(2, 8, 8, 8)}, run_onnxruntime)
    return planned_operators(model)


def between_convolutions(body):
    return plan_of(f"a = Conv<pads=[1,1,1,1]>(x, w, b) {body} y = Conv(c, point)")


def copies(plan):
    return plan.count("transpose") + plan.count("copy")


@pytest.mark.parametrize(
    "body",
    [
        "c = Mul(a, columns)",
        "c = Sub(rows, a)",
        "c = PRelu(a, channels)",
        "d = Cast<to=10>(a) c = Cast<to=1>(d)",
        "d = ReduceMean(a, spatial) e = Conv(d, point) f = Sigmoid(e) c = Mul(a, f)",
        "d, e = Split<axis=1, num_outputs=2>(a) f = Relu(e) c = Concat<axis=1>(f, d)",
        "c = Concat<axis=2>(x, a)",
        "c = Gather<axis=1>(a, order)",
        'c = Pad<mode="reflect">(a, border)',
        'c = Resize<mode="linear">(a, , scales)',
        "c = MaxPool<kernel_shape=[2,2]>(a)",
    ],
)
def test_the_layout_is_kept_between_convolutions(body):
    assert copies(between_convolutions(body)) <= copies(between_convolutions("c = Relu(a)"))


@pytest.mark.parametrize(
    "body",
    [
        "c = Add(a, x)",
        "d = Reshape(a, two_groups) e = Transpose<perm=[0,2,1,3,4]>(d) c = Reshape(e, image)",
    ],
)
def test_another_layout_costs_one_copy(body):
    plan = between_convolutions(body)
    assert copies(plan) <= copies(between_convolutions("c = Relu(a)")) + 1


@pytest.mark.parametrize(
    "body",
    [
        "c = Softmax<axis=1>(a)",
        "d = Transpose<perm=[0,1,3,2]>(a) c = Add(a, d)",
        "d = Transpose<perm=[0,3,1,2]>(a) c = Mul(d, channels)",
        "d = Reshape(a, two_groups) e = Transpose<perm=[0,3,1,4,2]>(d) c = Reshape(e, image)",
    ],
)
def test_other_orders_of_the_axes(body):
    between_convolutions(body)


@pytest.mark.parametrize("convolution", ["Conv(x, w)", "ConvTranspose<group=2>(x, grouped, b)"])
@pytest.mark.parametrize(
    "body",
    [
        "c = BatchNormalization(a, b, columns, b, positive)",
        "d = Mul(half, a) c = Add(channels, d)",
        "d = Sub(a, channels) c = Div(d, half)",
    ],
)
def test_affine_work_joins_the_convolution(convolution, body):
    plan = plan_of(f"a = {convolution} {body} y = Relu(c)")
    assert plan == plan_of(f"y = {convolution}")


@pytest.mark.parametrize(
    "body",
    [
        "y = Mul(a, columns)",
        "y = Add(a, rows)",
        "y = Sub(channels, a)",
        "c = Div(half, a) y = Tanh(c)",
        "y = Mul(a, infinite)",
        "y = Div(a, zero)",
        "c = Relu(a) d = Mul(c, channels) y = Add(d, half)",
        "c = Mul(a, channels) y = Add(c, a)",
    ],
)
def test_nearly_affine_work(body):
    plan_of(f"a = Conv<pads=[1,1,1,1]>(x, w, b) {body}")


def test_an_intermediate_output_is_unchanged():
    plan_of("a = Conv(x, w, b) y = Mul(a, channels)", "float[] a, float[] y")


def test_a_residual_block_is_two_convolutions():
    first = "a = Conv<pads=[1,1,1,1]>(x, w, b) c = Relu(a)"
    plan = plan_of(first + " d = Conv(c, point, b) e = Add(c, d) y = Relu(e)")
    assert plan == plan_of(first + " y = Conv(c, point)")


def test_half_convolutions_convert_only_at_the_ends():
    text = """(float16[1,8,6,6] x) => (float16[] y) {
        a = Conv<pads=[1,1,1,1]>(x, w, b) c = Relu(a) d = Conv(c, point) e = Add(c, d) y = Relu(e)
    }"""
    constants = {name: CONSTANTS[name].astype(np.float16) for name in ("w", "b", "point")}
    model = parse(text, **constants)
    check(model, {"x": normal(1, 8, 6, 6, dtype=np.float16)}, run_onnxruntime)
    assert "fused_conv fused_conv" in " ".join(planned_operators(model))


def test_zero_padding_joins_the_window():
    assert "pad" not in plan_of("a = Pad(x, border) y = Conv<pads=[1,0,0,1], strides=[2,1]>(a, w)")
    assert "pad" not in between_convolutions("c = Pad(a, border, zero)")


@pytest.mark.parametrize(
    "body",
    [
        "a = Pad(x, border, half) y = Conv(a, w)",
        'a = Pad<mode="edge">(x, border) y = Conv(a, w)',
        "a = Pad(x, cropping) y = Conv<pads=[1,1,1,1]>(a, w)",
        "a = Pad(x, more_images) y = Conv(a, w)",
        "a = Pad(x, border) y = ConvTranspose(a, w)",
    ],
)
def test_other_padding_stays(body):
    assert "pad" in plan_of(body)
