"""Chains of convolutions, pointwise ones that make their own input, and what keeps the layout."""

import ml_dtypes
import numpy as np
import pytest
from support import (
    assert_same,
    check,
    i64,
    load,
    normal,
    parse,
    planned_operators,
    run,
    run_onnxruntime,
)


def weights(*shape):
    return normal(*shape) / np.float32(np.sqrt(np.prod(shape[1:])))


def check_on_any_threads(model, x):
    check(model, {"x": x}, run_onnxruntime)
    first, *others = (load(model, threads=count).run(None, {"x": x}) for count in (1, 2, 3, 5))
    for other in others:
        assert_same(other, first, tolerance=0)


def inverted_residual(channels, size, stride, rank=2, ending="y = Conv(d, project)", outputs=""):
    ones = [1] * rank
    window = f"pads={[size // 2] * 2 * rank}, strides={[stride] * rank}"
    text = f"""(float[N,8,{",".join("HW"[:rank])}] x) => (float[] y {outputs}) {{
        a = Conv(x, expand, bias)
        b = Relu(a)
        c = Conv<group={channels}, {window}>(b, w, bias)
        s = Sigmoid(c)
        d = Mul(c, s)
        {ending}
    }}"""
    return parse(
        text,
        opset=21,
        expand=weights(channels, 8, *ones),
        w=weights(channels, 1, *[size] * rank),
        project=weights(8, channels, *ones),
        bias=normal(channels),
    )


@pytest.mark.parametrize(("size", "stride"), [(3, 1), (3, 2), (5, 1), (5, 2), (1, 3)])
@pytest.mark.parametrize(
    ("channels", "images", "sizes"),
    [(72, 1, (61, 45)), (24, 3, (14, 9)), (336, 1, (7, 7)), (40, 1, (1, 1)), (48, 1, (2001,))],
)
@pytest.mark.parametrize("ending", ["y = Conv(d, project)", "y = Identity(d)"])
def test_an_inverted_residual_block_is_one_chain(size, stride, channels, images, sizes, ending):
    model = inverted_residual(channels, size, stride, len(sizes), ending)
    check_on_any_threads(model, normal(images, 8, *sizes))
    assert [name for name in planned_operators(model) if "conv" in name] == ["conv_chain"]


def test_a_chain_may_end_in_a_residual():
    model = inverted_residual(32, 3, 1, ending="e = Conv(d, project) y = Add(e, x)")
    check_on_any_threads(model, normal(2, 8, 40, 33))
    assert planned_operators(model).count("conv_chain") == 1


def test_a_result_with_other_users_ends_a_chain():
    model = inverted_residual(32, 3, 1, outputs=", float[] b")
    check_on_any_threads(model, normal(1, 8, 20, 20))
    assert "fused_conv" in planned_operators(model)


def test_a_residual_is_not_inside_a_chain():
    model = inverted_residual(
        32,
        3,
        1,
        ending="e = Conv<group=32, pads=[1,1,1,1]>(b, w) f = Add(e, d) y = Conv(f, project)",
    )
    check_on_any_threads(model, normal(1, 8, 20, 20))


@pytest.mark.parametrize("height", [0, 1, 30])
def test_rows_of_a_chain_that_are_all_padding(height):
    text = """(float[1,3,H,W] x) => (float[] y) {
        a = Conv<pads=[2,1,2,1]>(x, first, bias)
        y = Conv<group=16, pads=[200,1,300,1]>(a, w, bias)
    }"""
    model = parse(text, first=weights(16, 3, 3, 3), w=weights(16, 1, 3, 3), bias=normal(16))
    feeds = {"x": normal(1, 3, height, 50)}
    assert_same(run(model, feeds), run(model, feeds, optimize=False))
    assert "conv_chain" in planned_operators(model)


CONSTANTS = {
    "first": weights(20, 4, 3, 3),
    "second": weights(20, 20, 3, 3),
    "point": weights(40, 20, 1, 1),
    "square": weights(20, 20, 1, 1),
    "back": weights(20, 40, 1, 1),
    "wide": weights(40, 60, 1, 1),
    "channels": normal(20, 1, 1),
    "columns": normal(20),
    "terms": normal(60),
    "positive": normal(60, seed=1) ** 2 + 0.5,
    "spatial": i64([2, 3]),
    "grouped": i64([0, 4, -1]),
    "uneven": i64([0, 8, -1]),
    "image": i64([0, 20, 20, 20]),
    "four": normal(4),
    "eight": normal(8),
}


def after_a_convolution(body):
    """The image is 20 along every axis, so that shapes hide no mistake."""
    body = f"a = Conv<pads=[1,1,1,1]>(x, first) b = Conv<pads=[1,1,1,1]>(a, second) {body}"
    used = {name: value for name, value in CONSTANTS.items() if name in body}
    model = parse(f"(float[N,4,20,20] x) => (float[] y) {{ {body} }}", opset=21, **used)
    check_on_any_threads(model, normal(3, 4, 20, 20))
    return planned_operators(model)


@pytest.mark.parametrize(
    "body",
    [
        "m = ReduceMean(b, spatial) c = Mul(m, a) y = Conv(c, point)",
        "e = MaxPool<kernel_shape=[2,2]>(b) c = Sub(e, channels) d = Tanh(c) y = Conv(d, point)",
        "c = Concat<axis=1>(a, b) d = Concat<axis=1>(b, c) y = Conv(d, wide)",
        "c, d = Split<axis=1, num_outputs=2>(b) e = Concat<axis=1>(d, a, c, b) y = Conv(e, wide)",
        """c = Concat<axis=1>(a, b, a) d = BatchNormalization(c, terms, terms, terms, positive)
           e = Relu(d) y = Conv(e, wide)""",
    ],
)
def test_a_pointwise_convolution_makes_its_input(body):
    plan = after_a_convolution(body)
    assert "staged_conv" in plan
    assert not {"concat", "region", "elementwise"} & set(plan)


@pytest.mark.parametrize(
    "body",
    [
        "c = Mul(b, columns) y = Conv(c, point)",
        "c = Sub(channels, b) y = Conv(c, point)",
        "m = ReduceMean(b, spatial) c = Add(m, a) y = Conv(c, point)",
        "c = Concat<axis=2>(a, b) y = Conv(c, point)",
        "c = Concat<axis=1>(a, b, a) y = Conv<pads=[1,0,0,0]>(c, wide)",
        "c = Concat<axis=1>(a, b, a) y = Conv<strides=[2,1]>(c, wide)",
    ],
)
def test_other_inputs_are_made_apart(body):
    assert "staged_conv" not in after_a_convolution(body)


AS_PYTORCH_EXPORTS = """
    d = Reshape(b, {shape}) e = InstanceNormalization(d, {terms}, {terms}) c = Reshape(e, image)"""


@pytest.mark.parametrize(
    ("body", "keeps_layout"),
    [
        ("c = InstanceNormalization(b, columns, columns)", True),
        ("c = GroupNormalization<num_groups=5>(b, columns, columns)", True),
        (
            AS_PYTORCH_EXPORTS.format(shape="grouped", terms="four"),
            True,
        ),
        (
            AS_PYTORCH_EXPORTS.format(shape="uneven", terms="eight"),
            False,
        ),
    ],
)
def test_norms_of_groups_stay_channels_last(body, keeps_layout):
    plan = after_a_convolution(f"{body} y = Conv(c, second)")
    assert ("group_moments" in plan) == keeps_layout
    assert (plan.count("copy") == 1) == keeps_layout


def test_moments_of_an_image_far_from_zero():
    text = """(float[1,2,40,40] x) => (float[] y) {
        a = Conv(x, w, bias)
        y = InstanceNormalization(a, ones, ones)
    }"""
    w = np.eye(2, dtype=np.float32).reshape(2, 2, 1, 1)
    ones = np.ones(2, np.float32)
    x = np.round(normal(1, 2, 40, 40) * 8)
    unit = (x - x.mean((2, 3), keepdims=True)) / x.std((2, 3), keepdims=True)
    check(parse(text, w=w, bias=ones * 4096, ones=ones), {"x": x}, [unit + 1])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize(
    ("operator", "shape", "sizes"),
    [
        ("Conv", (200, 150, 1, 1), (5, 7)),
        ("Conv<pads=[1,1,1,1]>", (170, 160, 3, 3), (14, 14)),
        ("Conv<pads=[2,2]>", (170, 160, 5), (150,)),
        ("ConvTranspose<strides=[2,2]>", (70, 70, 3, 3), (4, 5)),
    ],
)
def test_narrow_weights_give_the_bits_of_their_float32_twins(dtype, operator, shape, sizes):
    x = normal(1, shape[1], *sizes)
    w = weights(*shape).astype(dtype)
    text = (
        f"(float{list(x.shape)} x) => (float[] y) {{ w = Cast<to=1>(stored) y = {operator}(x, w) }}"
    )
    expected = run(parse(text, stored=w.astype(np.float32)), {"x": x})
    session = load(parse(text, stored=w))
    for _ in range(2):  # Only the first run streams a Winograd filter.
        assert_same(session.run(None, {"x": x}), expected, tolerance=0)


@pytest.mark.parametrize(
    "body",
    [
        "c = Relu(b) d = Conv(c, point) y = Conv(d, back)",
        "c = Conv(b, square) d = Add(c, a) y = Conv(d, second)",
        "c = Conv(a, square) d = Add(c, a) y = Conv(d, second)",
        "c = Conv(b, square) d = Add(c, a) e = Conv(d, square) y = Mul(e, a)",
        "c = Transpose<perm=[0,1,3,2]>(b) d = Mul(b, c) y = Conv(d, second)",
        "c = Transpose<perm=[0,2,1,3]>(a) d = Mul(b, c) y = Conv(d, second)",
        "c = Exp(b) d = Mul(c, b) e = Sub(d, b) y = Conv(e, second)",
    ],
)
def test_results_that_take_the_memory_of_an_operand(body):
    after_a_convolution(body)
