"""Elementwise operators on the types and values that ONNX's own cases leave out."""

import math

import ml_dtypes
import numpy as np
import pytest
from support import assert_same, check, f32, load, normal, run, run_onnxruntime, single_node

import azolla

FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
ALPHA = 0.75


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


FORMULAS = {
    "Celu": lambda x: np.where(x < 0, ALPHA * np.expm1(x / ALPHA), x),
    "Elu": lambda x: np.where(x < 0, ALPHA * np.expm1(x), x),
    "LeakyRelu": lambda x: np.where(x < 0, ALPHA * x, x),
    "HardSigmoid": lambda x: np.clip(ALPHA * x + 0.5, 0, 1),
    "Swish": lambda x: x * sigmoid(ALPHA * x),
    "ThresholdedRelu": lambda x: np.where(x > ALPHA, x, 0),
}
PLAIN_FORMULAS = {
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Ceil": np.ceil,
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Erf": np.vectorize(math.erf),
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Floor": np.floor,
    "Gelu": lambda x: x * 0.5 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "Log": np.log,
    "Log1p": np.log1p,
    "Mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "Reciprocal": lambda x: 1 / x,
    "Relu": lambda x: np.maximum(x, 0),
    "Round": np.round,
    "Sigmoid": sigmoid,
    "Sign": np.sign,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Softsign": lambda x: x / (1 + abs(x)),
    "Sqrt": np.sqrt,
    "Tan": np.tan,
    "Tanh": np.tanh,
}


@pytest.mark.parametrize("op_type", [*FORMULAS, *PLAIN_FORMULAS])
def test_functions_of_every_float_type(op_type):
    attributes = {"alpha": ALPHA} if op_type in FORMULAS else {}
    for dtype in FLOATS:
        x = np.append(3 * normal(29), [0, 1, -1, 2.5, 200, -200, np.inf, -np.inf, np.nan])
        x = x.astype(dtype)
        with np.errstate(all="ignore"):
            expected = (FORMULAS | PLAIN_FORMULAS)[op_type](x.astype(np.float64)).astype(dtype)
        check(*single_node(op_type, [x], opset=29, **attributes), [expected])


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 0


def wrapped(numbers, dtype):
    return np.array([number % 2**64 for number in numbers], np.uint64).astype(dtype)


INTEGER_ROWS = [
    ("Add", {}, lambda a, b: a + b),
    ("Sub", {}, lambda a, b: a - b),
    ("Mul", {}, lambda a, b: a * b),
    ("Div", {}, truncated),
    ("Mod", {}, lambda a, b: a % b if b else 0),
    ("Mod", {"fmod": 1}, lambda a, b: a - truncated(a, b) * b if b else 0),
    ("Min", {}, min),
    ("Max", {}, max),
    ("BitwiseXor", {}, lambda a, b: a ^ b),
    ("BitShift", {"direction": "LEFT"}, lambda a, b: a << b if 0 <= b < 64 else 0),
    ("BitShift", {"direction": "RIGHT"}, lambda a, b: a >> (b if 0 <= b < 64 else 64)),
]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_and_never_trap(dtype):
    limits = np.iinfo(dtype)
    edges = wrapped([0, 1, -1, 3, -7, 9, 33, 64, limits.min, limits.max, limits.max - 1], dtype)
    a, b = np.repeat(edges, len(edges)), np.tile(edges, len(edges))
    for op_type, attributes, formula in INTEGER_ROWS:
        expected = wrapped(map(formula, a.tolist(), b.tolist()), dtype)
        check(*single_node(op_type, [a, b], opset=28, **attributes), [expected])
    check(*single_node("Less", [a, b]), [a < b])
    check(*single_node("GreaterOrEqual", [a, b]), [a >= b])
    check(*single_node("Equal", [a, b]), [a == b])
    check(*single_node("Abs", [a]), [np.abs(a)])
    check(*single_node("Sign", [a]), [np.sign(a)])
    check(*single_node("BitwiseNot", [a]), [~a])


def test_logic_on_masks():
    a, b = normal(3, 50) > 0, normal(3, 1) > 0
    for op_type, expected in (("And", a & b), ("Or", a | b), ("Xor", a ^ b), ("Equal", a == b)):
        check(*single_node(op_type, [a, b]), [expected])
    check(*single_node("Not", [a]), [~a])


@pytest.mark.parametrize("constants", [(), (1,)])
def test_pow_of_every_pair_of_types(constants):
    for base_type in [*FLOATS, np.int32, np.int64]:
        base = np.array([-3, -1, 0, 1, 2, 5], base_type)
        for exponent_type in FLOATS + INTEGERS:
            model, feeds = single_node(
                "Pow", [base, np.array(3, exponent_type)], constants=constants
            )
            assert_same(run(model, feeds), [np.array([-27, -1, 0, 1, 8, 125], base_type)], 0)


def test_pow_is_exact_beyond_the_precision_of_floats():
    check(*single_node("Pow", [np.int64([3]), f32([39])]), [np.int64([3**39])])
    check(*single_node("Pow", [f32([-1]), np.int64([2**60 + 1])]), [f32([-1])])
    check(*single_node("Pow", [np.int32([1, -1, 2]), np.int32(-3)]), [np.int32([1, -1, 0])])
    check(*single_node("Pow", [np.int32([10]), f32(0.5)]), [np.int32([3])])


@pytest.mark.parametrize("dtype", [bool, np.float16, np.int32, np.uint64, np.complex64, complex])
def test_where_moves_any_type(dtype):
    condition = normal(5, 1) > 0
    a, b = (abs(9 * normal(7, seed=seed)).astype(dtype) for seed in (1, 2))
    check(*single_node("Where", [condition, a, b[0]]), [np.where(condition, a, b[0])])


def test_strings_are_selected_compared_and_cast():
    a, b = np.array(["1", "20", "3"], object), np.array(["20"], object)
    check(*single_node("Where", [a == b, b, a[:1]]), [np.array(["1", "20", "1"], object)])
    check(*single_node("Equal", [a, b]), [a == b])
    check(*single_node("CastLike", [a, np.int8(0)]), [np.int8([1, 20, 3])])


def test_packed_casts_split_on_whole_bytes():
    x = (np.arange(70001) % 16 - 8).astype(np.float32)
    packed = x.astype(ml_dtypes.int4)
    check(*single_node("CastLike", [x, packed[:1]]), [packed])
    check(*single_node("CastLike", [packed, x[:1]]), [x])


@pytest.mark.parametrize("constants", [(), (1, 2)])
@pytest.mark.parametrize(("low", "high"), [(-1, 0.5), (1, -1), (np.nan, 1), (-np.inf, np.inf)])
def test_clip_is_max_then_min(low, high, constants):
    x = f32([-2, 0, 2, np.nan, np.inf])
    model, feeds = single_node("Clip", [x, f32(low), f32(high)], constants=constants)
    check(model, feeds, [np.minimum(np.maximum(x, f32(low)), f32(high))])


def test_legacy_broadcasting_starts_at_the_axis():
    a, b = normal(2, 3, 3), normal(3)
    check(*single_node("Sub", [a, b], opset=6, broadcast=1, axis=1), [a - b[:, None]])
    check(*single_node("Greater", [a, b], opset=6, broadcast=1), [a > b])
    check(*single_node("PRelu", [a, b], opset=6), [np.where(a < 0, a * b[:, None], a)])
    check(*single_node("PRelu", [a, b], opset=7), [np.where(a < 0, a * b, a)])


def test_shrink_keeps_integers_exact():
    x = np.int64([2**62 + 1, 2, 1, -1, -2, -(2**62) - 1])
    check(
        *single_node("Shrink", [x], lambd=1.5, bias=1.0),
        [np.int64([2**62, 1, 0, 0, -1, -(2**62)])],
    )
    check(*single_node("Shrink", [np.uint8([0, 1, 200])], lambd=1.5), [np.uint8([0, 0, 200])])


@pytest.mark.parametrize(
    ("op_type", "count"), [("Gelu", 1), ("BiasGelu", 2), ("FastGelu", 2), ("QuickGelu", 1)]
)
def test_microsoft_gelus(op_type, count):
    inputs = [3 * normal(2, 3, 20), normal(20)][:count]
    check(*single_node(op_type, inputs, domain="com.microsoft"), run_onnxruntime)


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "message"),
    [
        ("Add", [normal(2), np.int32([1, 2])], {}, "different element types"),
        ("Exp", [np.int32([1])], {}, "not defined for int32"),
        ("BitwiseAnd", [normal(2), normal(2)], {}, "not defined for float32"),
        ("Where", [normal(2), normal(2), normal(2)], {}, "not bool"),
        ("Clip", [normal(2), normal(2)], {}, "one element"),
        ("Mod", [normal(2), normal(2)], {"fmod": 2}, "0 or 1"),
        ("BitShift", [np.uint8([1]), np.uint8([1])], {}, "direction"),
        ("BitCast", [normal(2)], {"to": 11}, "cannot reinterpret"),
        ("GeGLU", [normal(2, 3), normal(1, 3)], {}, "the value"),
        ("PRelu", [normal(3), normal(2, 3)], {}, "slope"),
        ("PRelu", [normal(1, 3), normal(2, 3)], {}, "slope"),
    ],
)
def test_bad_nodes_are_refused(op_type, inputs, attributes, message):
    model, _ = single_node(op_type, inputs, opset=29, **attributes)
    with pytest.raises(azolla.InvalidGraph, match=message):
        load(model)
