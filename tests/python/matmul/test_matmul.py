"""MatMul, Gemm and their relatives."""

import ml_dtypes
import numpy as np
import pytest
from support import check, i64, load, normal, parse, run, run_onnxruntime, single_node

import azolla

FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
INTEGERS = [np.int32, np.int64, np.uint32, np.uint64]

SHAPES = [
    ((7, 33), (33, 70)),
    ((5,), (5,)),
    ((9, 70), (70, 1)),
    ((5,), (2, 5, 3)),
    ((2, 3, 5), (5,)),
    ((2, 3, 4, 5), (5, 6)),
    ((4, 5), (1, 1, 5, 6)),
    ((2, 1, 4, 5), (3, 5, 6)),
    ((2, 3, 1, 5), (2, 1, 5, 6)),
    ((9, 40, 30), (9, 30, 50)),
    ((2, 3, 0), (0, 4)),
    ((2, 3, 0), (2, 0, 4)),
    ((0, 3), (3, 4)),
    ((2, 3), (3, 0)),
]


def wide(array):
    return array.astype(np.float64)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("constants", [(), (0,), (1,)])
@pytest.mark.parametrize(("left", "right"), SHAPES)
def test_matmul_shapes(left, right, constants, dtype):
    a, b = normal(*left, dtype=dtype), normal(*right, dtype=dtype, seed=1)
    check(*single_node("MatMul", [a, b], constants=constants, dynamic=True), [a @ b])


@pytest.mark.parametrize("constants", [(), (1,)])
@pytest.mark.parametrize("dtype", FLOATS)
def test_matmul_sums_narrow_floats_in_float32(dtype, constants):
    a, b = normal(2, 9, 600, dtype=dtype), normal(600, 70, dtype=dtype)
    expected = (wide(a) @ wide(b)).astype(dtype)
    check(*single_node("MatMul", [a, b], constants=constants), [expected])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_matmul_of_integers_is_exact_and_wraps(dtype):
    generator = np.random.default_rng(0)
    limits = np.iinfo(dtype)
    a, b = (
        generator.integers(limits.min, limits.max, shape, dtype)
        for shape in [(2, 100, 130), (130, 37)]
    )
    check(*single_node("MatMul", [a, b]), [a @ b])


@pytest.mark.parametrize("permutation", [(0, 2, 1), (1, 0, 2), (2, 1, 0)])
def test_matmul_reads_views(permutation):
    model = parse(
        f"""(float[8,8,8] x) => (float[8,8,8] y, float[8,8,5] z) {{
            turned = Transpose<perm={list(permutation)}>(x)
            backwards = Slice(turned, last, before_first, last, last)
            y = MatMul(backwards, turned)
            z = MatMul(turned, w)
        }}""",
        w=normal(8, 5),
        last=i64([-1]),
        before_first=i64([-9]),
    )
    check(model, {"x": normal(8, 8, 8)})


def test_matmul_has_the_same_bits_on_any_threads():
    model, feeds = single_node("MatMul", [normal(3, 70, 600), normal(3, 600, 200)])
    results = [load(model, threads=threads).run(None, feeds)[0] for threads in (1, 2, 5)]
    assert all(np.array_equal(results[0], other) for other in results[1:])


@pytest.mark.parametrize("dynamic", [False, True])
def test_matmul_names_the_inner_sizes(dynamic):
    with pytest.raises(azolla.AzollaError, match="the inner sizes are 3 and 4"):
        run(*single_node("MatMul", [normal(2, 3), normal(4, 5)], dynamic=dynamic))


@pytest.mark.parametrize("addend", [(), (1,), (5,), (1, 5), (3, 1), (3, 5)])
@pytest.mark.parametrize(("trans_a", "trans_b"), [(0, 0), (1, 1)])
@pytest.mark.parametrize("constants", [(), (1, 2)])
@pytest.mark.parametrize("alpha", [1.0, 0.5])
def test_gemm(addend, trans_a, trans_b, constants, alpha):
    a, b, c = normal(3, 4), normal(4, 5), normal(*addend)
    inputs = [a.T.copy() if trans_a else a, b.T.copy() if trans_b else b, c]
    attributes = {"alpha": alpha, "beta": 2.0, "transA": trans_a, "transB": trans_b}
    model, feeds = single_node("Gemm", inputs, constants=constants, dynamic=True, **attributes)
    check(model, feeds, [alpha * a @ b + 2 * c])


def test_gemm_ignores_the_addend_when_beta_is_zero():
    a, b = normal(3, 4), normal(4, 5)
    check(*single_node("Gemm", [a, b, np.full(5, np.nan, np.float32)], beta=0.0), [a @ b])


def test_gemm_scales_float16_before_it_rounds():
    a = np.full((2, 64), 100, np.float16)
    model, feeds = single_node("Gemm", [a, a.T.copy()], constants=(1,), alpha=1 / 64)
    check(model, feeds, [np.full((2, 2), 10000, np.float16)])


def test_gemm_keeps_large_integers():
    a, b, c = i64([[2**55 + 1, 3]]), i64([[1], [1]]), i64([1])
    check(*single_node("Gemm", [a, b, c], alpha=3.0, beta=-2.0), [3 * a @ b - 2 * c])


@pytest.mark.parametrize("left", [(4,), (2, 3, 4)])
def test_gemm_takes_any_rank_since_opset_29(left):
    a, b, c = normal(*left), normal(4, 5), normal(5)
    check(*single_node("Gemm", [a, b, c], opset=29), [a @ b + c])
    with pytest.raises(azolla.AzollaError, match="both must be matrices"):
        run(*single_node("Gemm", [a, b, c], opset=13))


@pytest.mark.parametrize("dynamic", [False, True])
def test_gemm_refuses_an_addend_larger_than_the_product(dynamic):
    with pytest.raises(azolla.AzollaError, match="does not broadcast"):
        run(*single_node("Gemm", [normal(1, 4), normal(4, 5), normal(3, 5)], dynamic=dynamic))


@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize("constants", [(), (1, 3)])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_grouped_matmul(dtype, constants, transposed):
    x, bias = normal(9, 20, dtype=dtype), normal(4, 7, dtype=dtype)
    weights = normal(4, 20, 7, dtype=dtype) / 4
    groups = np.random.default_rng(0).integers(0, 3, (9, 2), np.int32)
    expected = np.einsum("mk,mskn->msn", wide(x), wide(weights)[groups]) + bias[groups]
    inputs = [x, weights.swapaxes(1, 2).copy() if transposed else weights, groups, bias]
    model = single_node("GroupedMatMul", inputs, constants=constants, opset=29, transB=transposed)
    check(*model, [expected.astype(dtype)])


def test_grouped_matmul_refuses_a_missing_group():
    inputs = [normal(1, 3), normal(2, 3, 4), i64([[2]])]
    with pytest.raises(azolla.AzollaError, match="out of range"):
        run(*single_node("GroupedMatMul", inputs, opset=29))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(1, 1), (6, 6), (11, 11), (2, 3, 4, 4), (3, 0, 0), (0, 2, 2)])
def test_det(shape, dtype):
    x = normal(*shape, dtype=dtype)
    check(*single_node("Det", [x], dynamic=True), [np.linalg.det(wide(x)).astype(dtype)])


def test_det_of_special_matrices():
    huge_and_tiny = np.diag([1e200, 1e200, 1e-300])
    x = np.stack([np.ones((3, 3)), np.eye(3)[::-1], huge_and_tiny, np.diag([0, 1, np.nan])])
    check(*single_node("Det", [x]), [np.array([0, -1, 1e100, np.nan])])


@pytest.mark.parametrize(
    ("left", "right", "attributes"),
    [
        ((2, 4, 3), (5, 4), {"transA": 1, "transB": 1}),
        ((4,), (2, 4, 5), {"transA": 1}),
        ((3, 2, 6, 4), (4, 2, 6, 5), {"transBatchA": 1, "transBatchB": 1}),
        ((4, 2, 3), (5, 2, 4), {"transBatchA": 1, "transBatchB": 1, "transA": 1, "transB": 1}),
    ],
)
def test_fused_matmul(left, right, attributes):
    inputs = [normal(*left), normal(*right)]
    model = single_node("FusedMatMul", inputs, domain="com.microsoft", alpha=0.5, **attributes)
    check(*model, run_onnxruntime)


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        *[(name, 0) for name in ["Relu", "Tanh", "Sigmoid", "Softplus", "Softsign"]],
        *[(name, 1) for name in ["LeakyRelu", "Elu", "ThresholdedRelu"]],
        *[(name, 2) for name in ["HardSigmoid", "ScaledTanh", "ParametricSoftplus"]],
        ("Selu", 3),
    ],
)
def test_fused_gemm(activation, parameters):
    values = [("activation_alpha", 0.3), ("activation_beta", 0.6), ("activation_gamma", 1.5)]
    inputs = [normal(3, 4), normal(4, 5), normal(5)]
    attributes = dict(values[:parameters], activation=activation)
    check(*single_node("FusedGemm", inputs, domain="com.microsoft", **attributes), run_onnxruntime)
