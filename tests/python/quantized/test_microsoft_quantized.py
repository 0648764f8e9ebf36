"""The quantised operators of com.microsoft, against ONNX Runtime."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from quantized_support import check_codes, codes, scales
from support import assert_same, check, f32, i64, load, normal, run, run_onnxruntime, single_node

import azolla


def contrib(op, inputs, variables=1, **attributes):
    """A node whose first `variables` inputs are fed."""
    constants = range(variables, len(inputs))
    return single_node(op, inputs, constants=constants, domain="com.microsoft", **attributes)


def block_product(rows, depth, columns, bits=4, block_size=32, zeros=None, **options):
    dtype = options.pop("dtype", np.float32)
    blocks = -(-depth // block_size)
    zero_points = {
        None: None,
        "packed": codes(np.uint8, columns, -(-blocks * bits // 8)),
        "float": scales(columns, blocks, size=2**bits * 0.7).astype(dtype),
    }[zeros]
    inputs = [
        normal(*rows, depth, dtype=dtype),
        codes(np.uint8, columns, blocks, block_size * bits // 8),
        scales(columns, blocks, size=0.2 / 2**bits).astype(dtype),
        zero_points,
        options.pop("groups", None),
        normal(columns, dtype=dtype),
    ]
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block_size}
    return contrib("MatMulNBits", inputs, **sizes, **options)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zeros", [None, "packed"])
@pytest.mark.parametrize(
    ("rows", "depth", "columns", "block_size"),
    [((1,), 96, 70, 32), ((3,), 100, 33, 16), ((2, 7), 300, 64, 128), ((53,), 64, 5, 64)],
)
def test_matmul_n_bits(bits, zeros, rows, depth, columns, block_size):
    case = (rows, depth, columns, bits, block_size, zeros)
    expected = run_onnxruntime(*block_product(*case))
    check(*block_product(*case), expected)
    check(*block_product(*case, variables=3), expected)

    # With int8 activations, it is the float product of the rounded activations.
    model, feeds = block_product(*case, accuracy_level=4)
    padding = [(0, 0)] * len(rows) + [(0, -depth % block_size)]
    blocks = np.pad(feeds["x0"], padding).reshape(*rows, -1, block_size)
    largest = np.abs(blocks).max(-1, keepdims=True)
    rounded = (np.rint(blocks * (127 / largest)) * (largest / 127)).reshape(*rows, -1)
    check(model, feeds, run_onnxruntime(block_product(*case)[0], {"x0": rounded[..., :depth]}))


@pytest.mark.parametrize(
    "options",
    [
        {"zeros": "float"},
        {"dtype": np.float16},
        {"dtype": np.float16, "zeros": "float"},
        {"zeros": "float", "groups": np.arange(96, dtype=np.int32) % 3},
    ],
)
@pytest.mark.parametrize("rows", [1, 9])
def test_matmul_n_bits_options(rows, options):
    check(*block_product((rows,), 96, 40, **options), run_onnxruntime)


@pytest.mark.parametrize("accuracy_level", [0, 4])
def test_matmul_n_bits_keeps_nan_and_ignores_the_thread_count(accuracy_level):
    model, feeds = block_product((9,), 256, 600, accuracy_level=accuracy_level)
    feeds["x0"][2, 77] = np.nan
    feeds["x0"][3, :64] = 0
    one, three = (load(model, threads=count).run(None, feeds)[0] for count in (1, 3))
    assert_same(one, three, tolerance=0)
    assert np.array_equal(np.isnan(one).sum(1), [0, 0, 600] + [0] * 6)


def test_matmul_n_bits_refuses_what_does_not_fit():
    with pytest.raises(azolla.AzollaError, match="group index"):
        run(*block_product((1,), 32, 4, groups=np.ones(32, np.int32)))
    with pytest.raises(azolla.AzollaError, match="block_size"):
        run(*block_product((1,), 48, 4, block_size=24))
    inputs = [normal(1, 32), codes(np.uint8, 4, 1, 8), scales(4, 1)]
    with pytest.raises(azolla.AzollaError, match="must have the shape"):
        run(*contrib("MatMulNBits", inputs, K=32, N=4, block_size=32))


@pytest.mark.parametrize("with_zeros", [False, True])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_gather_from_bytes(bits, with_zeros):
    zeros = codes(np.uint8, 9, -(-3 * bits // 8)) if with_zeros else None
    inputs = [codes(np.uint8, 9, 6 * bits), i64([[8, -9, 3], [1, 9, -10]]), scales(9, 3), zeros]
    attributes = {"bits": bits, "block_size": 16, "domain": "com.microsoft"}
    model = single_node("GatherBlockQuantized", inputs, constants=(0, 2, 3), **attributes)
    check(*model, run_onnxruntime)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize(("gather_axis", "quantize_axis"), [(0, 1), (1, 0), (0, 0), (1, 1)])
def test_gather_from_four_bits(dtype, gather_axis, quantize_axis):
    blocks = (3, 32) if quantize_axis == 0 else (37, 2)
    inputs = [(codes(np.uint8, 37, 32) % 16).astype(dtype), np.int32([[31, 0], [-2, 17]])]
    inputs += [scales(*blocks).astype(np.float16), (codes(np.uint8, *blocks) % 16).astype(dtype)]
    attributes = {"gather_axis": gather_axis, "quantize_axis": quantize_axis, "block_size": 16}
    model = single_node(
        "GatherBlockQuantized", inputs, constants=(0, 2, 3), domain="com.microsoft", **attributes
    )
    check(*model, run_onnxruntime)


def narrow_weights(*shape):
    """Weights on which ONNX Runtime does not saturate, whatever the processor."""
    return codes(np.int8, *shape) // 2


@pytest.mark.parametrize("channels", [(), (24,)])
def test_products_to_float(channels):
    a, b, bias = codes(np.uint8, 2, 5, 40), narrow_weights(40, 24), normal(24)
    scale, zero = scales(*channels), narrow_weights(*channels)
    model = contrib("DynamicQuantizeMatMul", [normal(2, 5, 40), b, scale, zero, bias])
    check(*model, run_onnxruntime)
    model = contrib("MatMulIntegerToFloat", [a, b, f32(0.1), scale, np.uint8(99), zero, bias])
    check(*model, run_onnxruntime)


@pytest.mark.parametrize("c", [(), (24,), (40, 1), (40, 24)])
@pytest.mark.parametrize("transposed", [0, 1])
def test_qgemm(c, transposed):
    b = narrow_weights(24, 40) if transposed else narrow_weights(40, 24)
    inputs = [codes(np.uint8, 40, 40), f32(0.1), np.uint8(120), b, scales(24), narrow_weights(24)]
    inputs.append(codes(np.int16, *c).astype(np.int32))
    attributes = {"transA": transposed, "transB": transposed, "alpha": 0.7}
    check(*contrib("QGemm", inputs, **attributes), run_onnxruntime)
    check_codes(
        *contrib("QGemm", [*inputs, f32(0.4), np.uint8(131)], **attributes), run_onnxruntime
    )


def test_qattention():
    inputs = [codes(np.uint8, 2, 5, 16), narrow_weights(16, 48), normal(48), f32(0.02), scales(48)]
    inputs += [np.int32([5, 3]), np.uint8(128), np.zeros(48, np.int8)]
    check(*contrib("QAttention", inputs, num_heads=2), run_onnxruntime)


@pytest.mark.parametrize("channels", [(2,), (2, 20)])
def test_dynamic_quantize_lstm(channels):
    inputs = [normal(4, 3, 6), narrow_weights(2, 6, 20), narrow_weights(2, 5, 20), normal(2, 40)]
    inputs += [None] * 4 + [scales(*channels), np.zeros(channels, np.int8)] * 2
    model = contrib(
        "DynamicQuantizeLSTM", inputs, outputs=3, hidden_size=5, direction="bidirectional"
    )
    # ONNX Runtime also rounds the activations to 8 bits.
    check(*model, run_onnxruntime, tolerance=1e-2)


def quantized(dtype, *shape, seed=0):
    return [codes(dtype, *shape, seed=seed), f32(0.0313 + 0.0171 * seed), codes(dtype, seed=seed)]


POOL = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(
    ("op", "scale", "attributes"),
    [
        ("QLinearSigmoid", 1 / 256, {}),
        ("QLinearLeakyRelu", 0.0571, {"alpha": 0.2}),
        ("QLinearSoftmax", 1 / 256, {"opset": 13, "axis": 1}),
        ("QLinearSoftmax", 1 / 256, {"opset": 11, "axis": 2}),
        ("QLinearGlobalAveragePool", 0.0571, {}),
        ("QLinearGlobalAveragePool", 0.0571, {"channels_last": 1}),
        ("QLinearAveragePool", 0.0571, POOL),
        ("QLinearAveragePool", 0.0571, {"count_include_pad": 1, "channels_last": 1, **POOL}),
    ],
)
def test_qlinear_with_one_input(dtype, op, scale, attributes):
    lowest = np.iinfo(dtype).min
    zero = np.array(lowest if scale == 1 / 256 else lowest + 128, dtype)
    model, feeds = contrib(op, [*quantized(dtype, 2, 6, 5, 7), f32(scale), zero])
    for name, value in attributes.items():
        model.graph.node[0].attribute.append(onnx.helper.make_attribute(name, value))
    check_codes(model, feeds, run_onnxruntime)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_qlinear_with_several_inputs(dtype):
    a, b = quantized(dtype, 4, 9, 8), quantized(dtype, 4, 1, 8, seed=1)
    result = [f32(0.0837), np.array(np.iinfo(dtype).min + 101, dtype)]
    for op in ["QLinearAdd", "QLinearMul"]:
        check_codes(*contrib(op, a + b + result), run_onnxruntime)
    check_codes(*contrib("QLinearConcat", result + a + b, 3, axis=1), run_onnxruntime)
    check_codes(*contrib("QLinearWhere", [normal(9, 8) > 0, *a, *b, *result]), run_onnxruntime)


def test_qlinear_conv_with_channels_last():
    inputs = [*quantized(np.uint8, 1, 6, 7, 8), narrow_weights(5, 8, 3, 3), scales(5), np.int8(0)]
    model = contrib("QLinearConv", [*inputs, f32(0.2), np.uint8(128)], channels_last=1)
    check_codes(*model, run_onnxruntime)


def test_operators_that_onnxruntime_only_declares():
    x, y = codes(np.int8, 4, 6), codes(np.int8, 6)
    wide = x.astype(np.int32)
    check(*contrib("MulInteger", [x, np.int8(3), y]), [(wide - 3) * y])
    check(*contrib("ReduceSumInteger", [x], axes=[1], keepdims=0), [wide.sum(1, dtype=np.int32)])
    inputs = [x, f32(0.5), np.int8(1), f32(0.25), np.int8(0)]
    mean = np.clip(np.rint((wide - 1).mean(0, keepdims=True) * 2), -128, 127)
    check(*contrib("QLinearReduceMean", inputs, axes=[0], keepdims=1), [mean.astype(np.int8)])


def test_sixteen_bits():
    model = contrib("MatMulInteger16", [codes(np.int16, 3, 2), codes(np.int16, 2, 4)])
    check(*model, run_onnxruntime)
    parameters = [scales(3, size=1e-4), codes(np.uint16, 3)]
    check(*contrib("QuantizeLinear", [normal(2, 3), *parameters]), run_onnxruntime)
    check(*contrib("DequantizeLinear", [codes(np.uint16, 2, 3), *parameters]), run_onnxruntime)
