"""Scalar functions, broadcasting, casts and reductions."""

import numpy as np
import pytest
from gradient_support import assert_close, check, gradients, normal, uniform
from support import i64

ANYWHERE = """Abs Neg Sign Floor Ceil Round Exp Sin Cos Atan Sinh Cosh Tanh Asinh Erf Sigmoid
    Softplus Softsign Relu LeakyRelu LeakyRelu<alpha=-0.5> Elu Selu Celu Mish Gelu HardSwish
    Gelu<approximate="tanh"> HardSigmoid ThresholdedRelu Shrink Identity Softmax LogSoftmax
    Softmax<axis=0> LogSoftmax<axis=0> LpNormalization LpNormalization<p=1>""".split()


@pytest.mark.parametrize("operator", ANYWHERE)
def test_function_of_any_number(operator):
    check(f"y = {operator}(x)", x=2 * normal(5, 7))


@pytest.mark.parametrize("operator", ["Reciprocal", "Sqrt", "Log", "Tan", "Asin", "Acos", "Atanh"])
def test_function_of_a_fraction(operator):
    check(f"y = {operator}(x)", x=uniform(0.1, 0.9, 3, 4))


def test_other_functions():
    check("y = Acosh(x)", x=uniform(1.5, 3, 4))
    check("s = Sigmoid(x) y = Mul(x, s)", x=3 * normal(40))
    check("y = Clip(x, low, high)", {"low": -0.5, "high": 0.7}, x=normal(40))
    check("y = Clip(x, low, high)", x=normal(40), low=np.array(-0.5), high=np.array(0.7))
    check("y = PRelu(x, slope)", x=normal(2, 3, 4), slope=normal(3, 1))
    check("y = Where(c, a, b)", c=normal(3, 1) > 0, a=normal(3, 4), b=normal(4))


@pytest.mark.parametrize(
    "operator", ["Add", "Sub", "Mul", "Div", "Min", "Max", "Mean", "Mod<fmod=1>"]
)
@pytest.mark.parametrize(
    "shapes", [((3, 4), (3, 4)), ((2, 1, 4), (3, 1)), ((), (5,)), ((0, 2), (1, 2))]
)
def test_two_operands(operator, shapes):
    check(f"y = {operator}(a, b)", a=normal(*shapes[0]), b=normal(*shapes[1], seed=1))


def test_one_value_as_both_operands():
    check("s = Mul(x, x) y = Max(s, s)", x=normal(4))


def test_power():
    check("y = Pow(a, b)", a=uniform(0.5, 2, 3, 4), b=normal(4))
    check("y = Pow(a, b)", {"b": i64([0, 1, 2, 3])}, a=normal(3, 4).round())


def test_the_side_that_is_not_taken_spoils_nothing():
    x = np.array([-1.0, 0.0, 2.0, 1e4])
    nodes = "c = Greater(x, zero) r = Sqrt(x) e = Elu(x) y = Where(c, r, zero) y1 = Identity(e)"
    found, _ = gradients(nodes, {"x": x}, fixed={"zero": 0.0})
    assert np.isfinite(found["x"]).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_corners_are_those_of_pytorch(dtype):
    x = np.array([-3, 0, 3, np.inf], dtype)
    for operator, slopes in {"Relu": [0, 0, 1, 1], "HardSwish": [0, 0.5, 1, 1]}.items():
        found, seeds = gradients(f"y = {operator}(x)", {"x": x})
        assert_close(found, {"x": seeds["seed0"] * slopes}, 1e-6)


def test_casts():
    x = normal(6)
    found, seeds = gradients("y = Cast<to=1>(x)", {"x": x})
    assert_close(found, {"x": seeds["seed0"]}, 0)
    found, _ = gradients("i = Cast<to=7>(x) y = Cast<to=11>(i)", {"x": x})
    assert not found["x"].any()


def test_half_precision():
    nodes = "h = MatMul(x, w) n = LayerNormalization(h, gain) y = Gelu(n)"
    inputs = {"x": normal(4, 8), "w": normal(8, 6), "gain": normal(6)}
    found, _ = gradients(nodes, {name: x.astype(np.float16) for name, x in inputs.items()})
    assert found["w"].dtype == np.float16
    assert_close(found, gradients(nodes, inputs)[0], 1e-2)


@pytest.mark.parametrize("kind", "Sum Mean Prod Min Max L1 L2 SumSquare LogSumExp".split())
@pytest.mark.parametrize("axes", [[1], [0, 2]])
def test_reduction(kind, axes):
    check(f"y = Reduce{kind}<keepdims=0>(x, axes)", {"axes": i64(axes)}, x=normal(2, 3, 4))


def test_equal_extremes_share_the_gradient():
    found, seeds = gradients("y = ReduceMax(x)", {"x": np.array([2.0, 1.0, 2.0])})
    assert_close(found, {"x": seeds["seed0"] * [0.5, 0, 0.5]}, 0)


WITH_ZEROS = np.array([[2.0, 3, 0.5, 4], [2, 0, 3, 5], [0, 2, 0, 3]])


def test_product_with_zeros():
    check("y = ReduceProd(x, axes)", {"axes": i64([1])}, x=WITH_ZEROS)


@pytest.mark.parametrize("exclusive", [0, 1])
@pytest.mark.parametrize("reverse", [0, 1])
def test_running_results(exclusive, reverse):
    call = f"<exclusive={exclusive}, reverse={reverse}>(x, axis)"
    check(f"y = CumSum{call}", {"axis": i64(1)}, x=normal(3, 4))
    check(f"y = CumProd{call}", {"axis": i64(1)}, opset=26, x=WITH_ZEROS)


def test_running_log_sum():
    check("y = LogCumSumExp<axis=1>(x)", opset=29, x=3 * normal(3, 5))


def test_losses():
    labels = i64([1, 0, 3, 2])
    check("y = SoftmaxCrossEntropyLoss(x, labels)", x=normal(4, 5), labels=labels)
    nodes = "y = NegativeLogLikelihoodLoss<ignore_index=3>(x, labels, w)"
    check(nodes, x=normal(4, 5), labels=labels, w=uniform(0.5, 2, 5))
