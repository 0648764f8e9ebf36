"""Conv, ConvTranspose and their relatives, one node at a time."""

import ml_dtypes
import numpy as np
import pytest
from support import (
    assert_same,
    check,
    load,
    normal,
    run,
    run_onnxruntime,
    run_reference,
    single_node,
)

CONVOLUTIONS = [
    ((2, 3, 9), (5, 3, 3), {"pads": [2, 0], "dilations": [2]}),
    ((1, 1, 40), (18, 1, 16), {"strides": [8]}),
    ((1, 3, 11, 10), (8, 3, 3, 3), {"strides": [2, 2], "pads": [1, 1, 1, 1]}),
    ((2, 6, 7, 8), (4, 3, 2, 3), {"group": 2, "pads": [0, 3, 1, 0], "strides": [1, 2]}),
    ((1, 20, 9, 9), (20, 1, 5, 5), {"group": 20, "pads": [2, 2, 2, 2]}),
    ((1, 4, 6, 6), (8, 1, 3, 3), {"group": 4, "auto_pad": "VALID"}),
    ((1, 16, 12, 12), (16, 16, 3, 3), {"pads": [1, 1, 1, 1], "kernel_shape": [3, 3]}),
    ((1, 2, 7, 8), (3, 2, 3, 2), {"auto_pad": "SAME_UPPER", "strides": [2, 3]}),
    ((1, 2, 8, 8), (3, 2, 3, 4), {"auto_pad": "SAME_LOWER", "strides": [2, 1]}),
    ((1, 2, 4, 5, 6), (3, 2, 2, 3, 3), {"pads": [1, 0, 1, 0, 1, 1], "strides": [2, 1, 2]}),
    ((2, 6, 9, 20), (18, 1, 3, 3), {"group": 6, "pads": [1, 1, 1, 1], "strides": [2, 1]}),
    ((1, 5, 30), (40, 1, 4), {"group": 5, "dilations": [2]}),
    ((2, 7, 6, 5), (70, 7, 3, 2), {"pads": [2, 0, 1, 1], "strides": [2, 1], "dilations": [1, 2]}),
    ((1, 3, 3, 4, 4), (64, 3, 2, 3, 3), {"pads": [1, 0, 1, 0, 1, 1]}),
    ((1, 2, 3, 3, 4, 4), (3, 2, 2, 1, 2, 3), {"pads": [1, 0, 0, 1, 0, 0, 1, 1]}),
]

TRANSPOSED = [
    ((2, 3, 6), (3, 5, 8), {"strides": [4], "pads": [2, 2]}),
    ((1, 4, 5, 4), (4, 3, 3, 3), {"strides": [2, 2], "pads": [1] * 4, "output_padding": [1, 1]}),
    ((1, 4, 3, 4), (4, 3, 2, 2), {"strides": [3, 2], "dilations": [2, 2], "group": 2}),
    ((1, 18, 4, 4), (18, 1, 4, 4), {"strides": [2, 2], "pads": [1] * 4, "group": 18}),
    ((1, 2, 3, 3), (2, 2, 3, 3), {"strides": [3, 2], "output_shape": [10, 8]}),
    ((1, 2, 3, 3), (2, 2, 3, 3), {"strides": [2, 2], "output_shape": [6, 4]}),
    ((1, 2, 3, 4), (2, 2, 3, 3), {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
    ((1, 2, 3, 4), (2, 2, 3, 3), {"strides": [2, 2], "auto_pad": "SAME_LOWER"}),
    ((1, 2, 2, 3, 3), (2, 3, 2, 3, 2), {"strides": [2, 1, 2]}),
]

CASES = [("Conv", *case) for case in CONVOLUTIONS] + [("ConvTranspose", *c) for c in TRANSPOSED]


def operands(op, image, kernel, attributes, dtype=np.float32):
    channels = kernel[0] if op == "Conv" else kernel[1] * attributes.get("group", 1)
    arrays = normal(*image), normal(*kernel, seed=1) / 4, normal(channels)
    return [array.astype(dtype) for array in arrays]


@pytest.mark.parametrize(("op", "image", "kernel", "attributes"), CASES)
def test_geometry(op, image, kernel, attributes):
    inputs = operands(op, image, kernel, attributes)
    expected = run_onnxruntime(*single_node(op, inputs, **attributes))
    check(*single_node(op, inputs, constants=[1, 2], **attributes), expected)
    check(*single_node(op, inputs, dynamic=True, **attributes), expected)
    doubles = [array.astype(np.float64) for array in inputs]
    got = run(*single_node(op, doubles, **attributes))
    assert_same(got, [expected[0].astype(np.float64)], 1e-4)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize(("op", "image", "kernel", "attributes"), [CASES[2], CASES[4], CASES[-8]])
def test_narrow_types(op, image, kernel, attributes, dtype):
    inputs = operands(op, image, kernel, attributes, dtype)
    wide = [array.astype(np.float32) for array in inputs]
    [expected] = run_onnxruntime(*single_node(op, wide, **attributes))
    for constants in ([], [1, 2]):
        check(*single_node(op, inputs, constants=constants, **attributes), [expected.astype(dtype)])


def test_same_padding_follows_the_size():
    attributes = {"auto_pad": "SAME_UPPER", "strides": [3, 2]}
    weights = normal(4, 2, 4, 3)
    model, _ = single_node(
        "Conv", [normal(1, 2, 5, 5), weights], constants=[1], dynamic=True, **attributes
    )
    session = load(model)
    for size in [(1, 1), (6, 7), (7, 8), (8, 2)]:
        feeds = {"x0": normal(1, 2, *size)}
        assert_same(session.run(None, feeds), run_onnxruntime(model, feeds))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("image", "kernel", "result"),
    [
        ((0, 2, 4), (3, 2, 3), (0, 3, 6)),
        ((1, 0, 4), (3, 0, 3), (1, 3, 6)),
        ((1, 2, 0), (3, 2, 3), (1, 3, 2)),
        ((1, 2, 4), (0, 2, 3), (1, 0, 6)),
    ],
)
def test_empty_operands_leave_the_bias(image, kernel, result, dtype):
    inputs = operands("Conv", image, kernel, {}, dtype)
    expected = np.broadcast_to(inputs[2][:, None], result)
    check(*single_node("Conv", inputs, constants=[1], pads=[2, 2]), [expected])


@pytest.mark.parametrize(
    ("kernel", "bias", "attributes", "message"),
    [
        ((4, 3, 3, 3), 4, {}, "has 2 channels"),
        ((4, 2, 3), 4, {}, "one rank"),
        ((4, 2, 3, 3), 5, {}, "the bias"),
        ((3, 1, 3, 3), 3, {"group": 2}, "2 groups"),
        ((4, 2, 3, 3), 4, {"group": 0}, "groups must be"),
        ((4, 2, 3, 3), 4, {"strides": [0, 1]}, "strides"),
        ((4, 2, 3, 3), 4, {"dilations": [2**62, 1]}, "dilations"),
        ((4, 2, 3, 3), 4, {"pads": [1, 1]}, "4 elements"),
        ((4, 2, 3, 3), 4, {"pads": [-1, 0, 0, 0]}, "pads"),
        ((4, 2, 3, 3), 4, {"kernel_shape": [3, 2]}, "kernel_shape"),
        ((4, 2, 3, 3), 4, {"auto_pad": "FULL"}, "auto_pad"),
        ((4, 2, 9, 3), 4, {}, "does not fit"),
        ((4, 2, 0, 3), 4, {}, "at least 1"),
    ],
)
def test_bad_nodes_are_refused(kernel, bias, attributes, message):
    inputs = [normal(1, 2, 5, 5), normal(*kernel), normal(bias)]
    with pytest.raises(Exception, match=message):
        run(*single_node("Conv", inputs, **attributes))


@pytest.mark.parametrize(
    "attributes",
    [
        {"activation": "Relu"},
        {"activation": "Tanh"},
        {"activation": "Sigmoid"},
        {"activation": "LeakyRelu", "activation_params": [0.2]},
        {"activation": "Clip", "activation_params": [-0.5, 1.0]},
        {"activation": "HardSigmoid", "activation_params": [0.3, 0.4]},
    ],
)
@pytest.mark.parametrize("outputs", [3, 65])
def test_fused_conv(attributes, outputs):
    inputs = [normal(1, 2, 5, 5), normal(outputs, 2, 3, 3), normal(outputs)]
    inputs.append(normal(1, outputs, 3, 3))
    for count in (3, 4):
        node = single_node("FusedConv", inputs[:count], domain="com.microsoft", **attributes)
        check(*node, run_onnxruntime)


@pytest.mark.parametrize(
    ("length", "taps", "dilation", "has_past"),
    [(9, 4, 1, True), (1, 4, 2, True), (5, 1, 1, False), (0, 3, 1, True), (2, 4, 1, False)],
)
def test_causal_conv_with_state(length, taps, dilation, has_past):
    past = normal(2, 18, (taps - 1) * dilation, seed=1) if has_past else None
    inputs = [normal(2, 18, length), normal(18, 1, taps), normal(18), past]
    attributes = {"dilation": dilation, "activation": "silu"}
    check(*single_node("CausalConvWithState", inputs, outputs=2, opset=29, **attributes))


def statistics(*shape):
    return [normal(*shape, seed=seed) for seed in (1, 2, 3)] + [normal(*shape, seed=4) ** 2 + 0.1]


@pytest.mark.parametrize("shape", [(4, 3), (2, 3, 5), (2, 3, 4, 5)])
@pytest.mark.parametrize("opset", [7, 9, 15])
def test_batch_normalization(shape, opset):
    inputs = [normal(*shape), *statistics(3)]
    check(*single_node("BatchNormalization", inputs, opset=opset, epsilon=0.01), run_onnxruntime)


def test_batch_normalization_of_a_vector_and_by_element():
    check(*single_node("BatchNormalization", [normal(5), *statistics(1)]), run_onnxruntime)
    inputs = [normal(2, 3, 4), *statistics(3, 4)]
    check(*single_node("BatchNormalization", inputs, opset=7, spatial=0), run_onnxruntime)


def test_batch_normalization_with_mixed_types():
    inputs = [normal(2, 3, 4, dtype=np.float16), *statistics(3)]
    check(*single_node("BatchNormalization", inputs), run_reference)


def test_batch_normalization_in_training_centres_first():
    x = normal(4, 3, 5) + 100
    scale, bias, mean, variance = statistics(3)
    new_mean, new_variance = x.mean((0, 2), np.float64), x.var((0, 2), np.float64)
    y = (x - new_mean[:, None]) * (scale / np.sqrt(new_variance + 1e-5))[:, None] + bias[:, None]
    running = [0.8 * mean + 0.2 * new_mean, 0.8 * variance + 0.2 * new_variance]
    expected = [array.astype(np.float32) for array in (y, *running, new_mean, new_variance)]
    inputs = [x, scale, bias, mean, variance]
    op = "BatchNormalization"
    check(*single_node(op, inputs, outputs=3, training_mode=1, momentum=0.8), expected[:3])
    check(*single_node(op, inputs, outputs=5, opset=9, momentum=0.8), expected)
