"""Elementwise operators, casts and reductions, and the formulas that fuse into activations."""

import math

import numpy as np

from .builder import FLOATS, INTEGERS, is_float, largest, onnx_type, require


def pointwise(y, *_):
    return np.abs(np.nan_to_num(y, posinf=0, neginf=0)) + 1


def accumulated(y, x, *_):
    terms = x.size / max(y.size, 1)
    return largest(y) + largest(x) * math.sqrt(terms) + 1


def sigmoid(x):
    return 0.5 + 0.5 * np.tanh(x / 2)


erf = np.vectorize(math.erf, otypes=[float])

ROUNDING = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Pow": np.power,
    "Sqrt": np.sqrt,
    "Reciprocal": np.reciprocal,
    "Exp": np.exp,
    "Log": np.log,
    "Sin": np.sin,
    "Erf": erf,
    "Tanh": np.tanh,
    "Sigmoid": sigmoid,
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "LeakyRelu": lambda x: np.where(x < 0, x * float(np.float32(0.01)), x),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "Gelu": lambda x: x * (1 + erf(x / math.sqrt(2))) / 2,
    "PRelu": lambda x, slope: np.where(x < 0, x * slope, x),
}
EXACT = {
    "Identity": np.asarray,
    "Neg": np.negative,
    "Abs": np.abs,
    "Relu": lambda x: np.maximum(x, 0),
    "Clip": np.clip,
    "Min": np.minimum,
    "Max": np.maximum,
    "Floor": np.floor,
    "Round": np.rint,
    "Sign": np.sign,
    "Mod": np.mod,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseXor": np.bitwise_xor,
    "Not": np.logical_not,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Xor": np.logical_xor,
}
COMPARISONS = {"Less": np.less, "GreaterOrEqual": np.greater_equal, "Equal": np.equal}
REDUCTIONS = {
    "ReduceSum": np.sum,
    "ReduceMean": lambda x, **where: np.sum(x, **where) / np.sum(np.ones_like(x), **where),
    "ReduceL1": lambda x, **where: np.sum(np.abs(x), **where),
    "ReduceSumSquare": lambda x, **where: np.sum(x * x, **where),
    "ReduceMax": np.max,
    "ReduceMin": np.min,
}


def apply(b, op_type, *operands):
    """An elementwise node. A Python number is a constant, which may have axes of size one."""
    dtype = next(x.dtype for x in operands if hasattr(x, "dtype"))
    ones = () if op_type == "Clip" else b.usually((), (1,), (1, 1))
    operands = [
        x if hasattr(x, "dtype") else b.parameter(np.full(ones, x), dtype) for x in operands
    ]
    if op_type in ("Add", "Mul", "Min", "Max") and b.chance(0.5):
        operands.reverse()
    if op_type in EXACT:
        return b.node(op_type, operands, EXACT[op_type])
    return b.node(op_type, operands, ROUNDING[op_type], error=pointwise)


def cast(b, x, dtype):
    if x.is_float and not is_float(dtype):
        require(x.is_exact and not dtype.startswith("u") and max(map(largest, x.arrays)) < 100)
    error = pointwise if x.dtype != "bool" else None
    return b.node("Cast", [x], np.asarray, dtype=dtype, error=error, to=onnx_type(dtype))


def where(b, condition, x, y):
    return b.node("Where", [condition, x, y], np.where, dtype=x.dtype)


def reduce(b, op_type, x, axes, keepdims=1):
    is_extreme = op_type in ("ReduceMax", "ReduceMin")
    require(not is_extreme or all(0 not in x.shape[axis] for axis in axes))
    return b.node(
        op_type,
        [x, b.parameter(axes)],
        lambda x, axes: REDUCTIONS[op_type](x, axis=tuple(axes), keepdims=bool(keepdims)),
        error=None if is_extreme else accumulated,
        keepdims=keepdims,
    )


def activate(b, x):
    """One of the ways in which exporters write an activation, or something close to one."""
    return b.choose([named_activation, named_activation, gelu, swish, hard_swish, clamp])(b, x)


def named_activation(b, x):
    names = ["Relu", "Relu", "Sigmoid", "Tanh", "Gelu", "HardSwish", "LeakyRelu", "Elu", "Softplus"]
    return apply(b, b.choose(names), x)


def same_or_not(b, x):
    return b.with_shape(x.shape, x.dtype) if b.chance(b.near_miss_share) else x


def gelu(b, x):
    if b.chance(0.5):
        scaled = apply(b, b.usually("Div", "Mul"), same_or_not(b, x), b.usually(2**0.5, 1.41, 1.5))
        gate = apply(b, b.usually("Erf", "Tanh"), scaled)
    else:
        cube = apply(b, "Pow", same_or_not(b, x), b.usually(3, 2))
        cubic = apply(
            b, b.usually("Add", "Sub"), x, apply(b, "Mul", cube, b.usually(0.044715, 0.05))
        )
        gate = apply(b, "Tanh", apply(b, "Mul", cubic, b.usually(math.sqrt(2 / math.pi), 0.8)))
    factors = [x, b.usually(0.5, 0.501, -0.5), apply(b, "Add", gate, b.usually(1, 1.01, -1))]
    b.random.shuffle(factors)
    return apply(b, "Mul", apply(b, "Mul", *factors[:2]), factors[2])


def swish(b, x):
    argument = apply(b, "Mul", x, b.choose([1, 1.702, -1])) if b.chance(0.3) else x
    return apply(b, "Mul", same_or_not(b, x), apply(b, "Sigmoid", argument))


def clamp(b, x, low=None, high=None):
    low = b.choose([0, -1, 0.5, 2]) if low is None else low
    high = b.choose([6, 1, 0.25]) if high is None else high
    if b.chance(0.5):
        return apply(b, "Clip", x, low, high)
    if b.chance(0.5):
        return apply(b, "Max", apply(b, "Min", x, high), low)
    return apply(b, "Min", apply(b, "Max", x, low), high)


def hard_swish(b, x):
    shifted = apply(b, "Add", same_or_not(b, x), b.usually(3, 2, -3, 9))
    gate = clamp(b, shifted, b.usually(0, 1, -1), b.usually(6, 3))
    divisor = b.usually(6, 5, -6)
    if b.chance(0.5):
        return apply(b, "Div", apply(b, "Mul", x, gate), divisor)
    gate = apply(b, "Div", gate, divisor)
    return apply(b, "Mul", x, gate) if b.chance(0.6) else gate


def activation(b):
    activate(b, b.operand(floats=True))


def unary(b):
    x = b.operand()
    if x.dtype == "bool":
        return apply(b, "Not", x)
    names = ["Abs", "Identity"] + ([] if x.dtype.startswith("u") else ["Neg", "Neg", "Relu"])
    names += ["Exp", "Sin", "Erf"] if x.is_float else []
    names += ["Sign"] if x.is_exact else []
    names += ["Floor", "Round"] if x.is_exact and x.is_float else []
    return apply(b, b.choose(names), x)


def of_positive(b):
    x = apply(b, "Add", apply(b, "Abs", b.operand(floats=True)), 0.5)
    if b.chance(0.4):
        return apply(b, "Div", b.partner(x), x)
    if b.chance(0.4):
        return apply(b, "Pow", x, b.choose([1, 2, 3, 0.5, -0.5, -1, 0]))
    return apply(b, b.choose(["Sqrt", "Log", "Reciprocal"]), x)


def binary(b, x=None):
    x = x or b.operand()
    if x.dtype == "bool":
        return apply(b, b.choose(["And", "Or", "Xor"]), x, b.partner(x))
    names = ["Add", "Add", "Mul", "Mul", "Sub", "Min", "Max"]
    names += [] if x.is_float else ["BitwiseAnd", "BitwiseXor"]
    operands = [x, b.choose([0, 1, 2, 3]) if b.chance(0.25) else b.partner(x)]
    b.random.shuffle(operands)
    return apply(b, b.choose(names), *operands)


def outer(b):
    """Both operands are broadcast."""
    x = b.operand()
    require(x.dtype != "bool")
    shape = [b.size() if size.fixed == 1 else 1 for size in x.shape]
    apply(b, b.choose(["Add", "Mul"]), x, b.tensor([b.size(), *shape], x.dtype, 0.5))


def divide_integers(b):
    x = b.operand()
    require(x.dtype in INTEGERS)
    divisor = b.constant(b.choose([1, 2, 3] + ([] if x.dtype[0] == "u" else [-2])), x.dtype)
    if b.chance(0.5):
        return apply(b, "Mod", x, divisor)
    return b.node("Div", [x, divisor], lambda x, y: (x - np.fmod(x, y)) // y)


def comparison(b):
    x = b.operand()
    y = b.partner(x)
    require(x.is_exact and y.is_exact and x.dtype != "bool")
    name = b.choose(list(COMPARISONS))
    b.node(name, [x, y], COMPARISONS[name], dtype="bool")


def selection(b):
    x = b.operand()
    condition = b.partner(x, "bool")
    where(b, apply(b, "Not", condition) if b.chance(0.3) else condition, x, b.partner(x))


def casts(b):
    x = b.operand()
    y = cast(b, x, b.choose([*FLOATS, *INTEGERS, "bool", "float16"]))
    if b.chance(0.6):
        cast(b, y, b.choose([x.dtype, b.float_type]))


def reduction(b):
    x = b.operand(least_rank=1)
    require(x.is_float or x.dtype in ("int32", "int64"))
    axes = b.random.sample(range(x.rank), b.choose([1, *range(1, x.rank + 1)]))
    axes = [axis - x.rank * b.chance(0.3) for axis in axes]
    names = [name for name in REDUCTIONS if x.is_float or name != "ReduceMean"]
    reduce(b, b.choose(names), x, axes, b.choose([0, 1, 1]))


def along_axis(b):
    x = b.operand(least_rank=1)
    require(x.is_float or x.dtype in ("int32", "int64"))
    axis = b.axis(x.rank)
    if x.is_exact and 0 not in x.shape[axis] and b.chance(0.5):
        return b.node(
            "ArgMax", [x], lambda x: x.argmax(axis, keepdims=True), dtype="int64", axis=axis
        )
    inputs = [x, b.parameter(axis)]
    return b.node("CumSum", inputs, lambda x, _: x.cumsum(axis), error=accumulated)


MOVES = [activation, unary, binary, binary, binary, of_positive, outer, divide_integers]
MOVES += [comparison, selection, casts, reduction, reduction, along_axis]
