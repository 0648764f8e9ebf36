"""Matrix products, convolutions, transforms and quantised weights."""

import numpy as np
import pytest
from gradient_support import assert_close, check, forward_model, gradients, normal
from support import f32, i64, run


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((3, 4), (4, 5)),
        ((2, 3, 4), (4, 5)),
        ((2, 3, 4), (1, 1, 4, 5)),
        ((3, 4), (2, 4, 5)),
        ((2, 1, 3, 4), (3, 4, 2)),
        ((4,), (2, 4, 3)),
        ((3, 4), (4,)),
        ((0, 4), (4, 2)),
    ],
)
def test_matmul(a, b):
    check("y = MatMul(a, b)", a=normal(*a), b=normal(*b))


def test_gemm():
    nodes = "y = Gemm<transA=1, transB=1, alpha=0.5, beta=2.0>(a, b, c)"
    check(nodes, a=normal(4, 3), b=normal(5, 4), c=normal(5))


@pytest.mark.parametrize("equation", ["bij,bjk->bik", "iij,jkl->lk", "...j,...k->..."])
def test_einsum(equation):
    check(f'y = Einsum<equation="{equation}">(a, b)', a=normal(3, 3, 3), b=normal(3, 3, 2))


@pytest.mark.parametrize("x", [normal(2, 3, 3), normal(1, 1), np.ones((2, 2))])
def test_determinant(x):
    check("y = Det(x)", x=x)


@pytest.mark.parametrize(
    ("image", "weights", "attributes"),
    [
        ((2, 3, 9, 8), (5, 3, 3, 3), "pads=[1, 1, 1, 1], strides=[2, 2]"),
        ((2, 20, 7, 6), (7, 20, 3, 2), "pads=[0, 2, 1, 0], dilations=[2, 1], strides=[1, 3]"),
        ((2, 4, 6, 7), (6, 2, 3, 3), 'group=2, auto_pad="SAME_LOWER", strides=[2, 2]'),
        ((3, 32, 20, 20), (20, 32, 1, 1), "group=1"),
        ((2, 270, 5, 4), (100, 270, 1, 1), "group=1"),
        ((1, 16, 7, 7), (8, 16, 1, 1), "strides=[2, 2]"),
        ((2, 16, 3, 3), (8, 16, 1, 1), "pads=[1, 1, 1, 1]"),
        ((2, 32, 12, 12), (32, 32, 3, 3), "pads=[1, 1, 1, 1]"),
        ((2, 19, 9, 9), (19, 1, 3, 3), "group=19, pads=[1, 1, 1, 1]"),
        ((3, 24, 8, 8), (24, 1, 5, 5), "group=24, pads=[2, 2, 2, 2], strides=[2, 2]"),
        ((1, 4, 5, 3), (4, 1, 3, 7), "group=4, pads=[2, 6, 2, 6], dilations=[2, 2]"),
        ((2, 3, 5, 5), (6, 1, 2, 2), "group=3"),
        ((2, 3, 11), (4, 3, 4), "strides=[3]"),
        ((1, 2, 4, 5, 4), (3, 2, 2, 3, 2), "pads=[1, 0, 1, 0, 1, 0]"),
        ((1, 2, 3, 3, 3, 3), (2, 2, 2, 2, 1, 2), "group=1"),
        ((0, 2, 4, 4), (3, 2, 3, 3), "group=1"),
    ],
)
def test_convolution(image, weights, attributes):
    # The Tanh puts the image in the layout that it has inside a network.
    nodes = f"y = Conv<{attributes}>(x, w, b) t = Tanh(x) y1 = Conv<{attributes}>(t, w)"
    check(nodes, x=normal(*image), w=normal(*weights), b=normal(weights[0]))


@pytest.mark.parametrize(
    ("weights", "attributes"),
    [
        ((4, 3, 3, 3), "strides=[2, 2], pads=[1, 1, 1, 1], output_padding=[1, 1]"),
        ((4, 3, 2, 2), "strides=[3, 2], output_padding=[2, 0]"),
        ((4, 1, 3, 2), "group=2, dilations=[2, 1]"),
        ((4, 1, 4, 4), 'group=4, strides=[2, 2], auto_pad="SAME_UPPER"'),
        ((4, 2, 3, 3), "strides=[2, 2], output_shape=[10, 11]"),
    ],
)
def test_transposed_convolution(weights, attributes):
    check(f"y = ConvTranspose<{attributes}>(x, w)", x=normal(2, 4, 4, 5), w=normal(*weights))


def test_deformable_convolution():
    check(
        "y = DeformConv(x, w, at)",
        x=normal(1, 2, 4, 4),
        w=normal(3, 2, 2, 2),
        at=normal(1, 8, 3, 3),
    )


@pytest.mark.parametrize("length", [6, 7])
@pytest.mark.parametrize(
    ("parts", "inverse", "onesided"), [(1, 0, 0), (1, 0, 1), (2, 0, 0), (2, 1, 0), (2, 1, 1)]
)
def test_fourier_transform(length, parts, inverse, onesided):
    nodes = f"y = DFT<inverse={inverse}, onesided={onesided}>(x, length)"
    check(nodes, {"length": i64(length)}, x=normal(2, 5, parts))


def test_short_time_transform():
    check("y = STFT(x, step, window)", {"step": i64(3)}, x=normal(2, 17, 1), window=normal(8))


def codes(*shape, dtype=np.int8):
    return np.random.default_rng(0).integers(0, 100, shape).astype(dtype)


def test_quantisation_passes_gradients_straight_through_unless_it_saturates():
    x = f32([-20, -1.23, 0.04, 12, 13])
    nodes = "q = QuantizeLinear(x, s, z) t = Transpose(q) y = DequantizeLinear(t, s, z)"
    found, seeds = gradients(nodes, {"x": x, "s": f32(0.1)}, fixed={"z": np.int8(0)})
    slopes_in_scale = [-128, 0.3, -0.4, 0, 127]
    seed = seeds["seed0"]
    assert_close(found, {"x": seed * [0, 1, 1, 1, 0], "s": seed @ slopes_in_scale}, 1e-4)


@pytest.mark.parametrize(
    "nodes",
    [
        "d = DequantizeLinear(w, s) y = MatMul(x, d)",
        """q, xs, xz = DynamicQuantizeLinear(x) p = MatMulInteger(q, w, xz) f = Cast<to=1>(p)
        both = Mul(xs, s) y = Mul(f, both)""",
        "y = com.microsoft.DynamicQuantizeMatMul(x, w, s)",
    ],
)
def test_product_with_frozen_integer_weights(nodes):
    w = codes(8, 5)
    found, seeds = gradients(nodes, {"x": f32(normal(3, 8))}, fixed={"w": w, "s": f32(0.02)})
    assert_close(found, {"x": seeds["seed0"] @ w.T * 0.02}, 1e-5)


def test_convolution_with_frozen_integer_weights():
    inputs = {"x": f32(normal(1, 2, 4, 4))}
    fixed = {"w": codes(3, 2, 3, 3), "s": f32(0.05), "z": np.int8(0), "wide": f32(1)}
    nodes = """q = QuantizeLinear(x, s, z) c = QLinearConv(q, s, z, w, s, z, wide, z)
        y = DequantizeLinear(c, wide, z)"""
    expected, _ = gradients("d = DequantizeLinear(w, s) y = Conv(x, d)", inputs, fixed=fixed)
    assert_close(gradients(nodes, inputs, fixed=fixed)[0], expected, 1e-5)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize(("depth", "columns"), [(32, 6), (300, 530)])
@pytest.mark.parametrize("zeros", ["", ", z"])
def test_product_with_frozen_blocks_of_codes(bits, depth, columns, zeros):
    blocks = -(-depth // 16)
    scales = f32(normal(columns, blocks)) / 2**bits
    fixed = {"w": codes(columns, blocks, 2 * bits, dtype=np.uint8), "s": scales, "z": scales + 1}
    nodes = f"""y = com.microsoft.MatMulNBits<K={depth}, N={columns}, bits={bits}, block_size=16>
        (x, w, s{zeros})"""
    identity = {"x": np.eye(depth, dtype=np.float32)}
    (weights,) = run(forward_model(nodes, identity, fixed), identity)
    found, seeds = gradients(nodes, {"x": f32(normal(2, 3, depth))}, fixed=fixed)
    assert_close(found, {"x": seeds["seed0"] @ weights.T}, 1e-5)
