"""Matrix products with their epilogues, norms, softmax, rotary embedding and attention."""

import math

import numpy as np

from .arithmetic import activate, apply, cast, pointwise, reduce, same_or_not, where
from .builder import Size, largest, require
from .movement import HUGE, concat, expand, reshape, slice_of, transpose, unsqueeze


def multiplied(y, left, right, *_):
    return largest(y) + largest(left) * largest(right) + 1


def matmul(b, left, right):
    return b.node("MatMul", [left, right], np.matmul, error=multiplied)


def weights(b, shape, dtype, depth):
    scale = 1 / math.sqrt(max(*Size.of(depth), 1))
    if dtype == "float32" and b.chance(0.1):
        return cast(b, b.tensor(shape, "float16", 0.9, scale), dtype)
    return b.tensor(shape, dtype, 0.9, scale)


def epilogue(b, y, channels):
    """Elementwise work that a product or a convolution may absorb, in any order."""
    for _ in range(b.choose([0, 1, 2, 2, 3, 4])):
        kind = b.choose(["bias", "bias", "scale", "residual", "activation", "activation"])
        if kind == "activation":
            y = activate(b, y)
        elif kind == "residual":
            y = apply(b, b.usually("Add", "Sub", "Mul"), y, b.with_shape(y.shape, y.dtype))
        else:
            term = b.partner(y) if b.chance(0.15) else b.tensor(channels, y.dtype, 0.9)
            operands = b.usually([y, term], [term, y])
            y = apply(b, "Mul" if kind == "scale" else b.choose(["Add", "Add", "Sub"]), *operands)
    return y


def project(b, x, columns):
    depth = x.shape[-1]
    if b.chance(0.25):
        return matmul(b, x, transpose(b, weights(b, [columns, depth], x.dtype, depth), [1, 0]))
    return matmul(b, x, weights(b, [depth, columns], x.dtype, depth))


def linear(b):
    x = b.operand(floats=True, least_rank=1)
    for _ in range(b.choose([1, 1, 2, 3])):
        columns = b.usually(b.width(), b.size())
        epilogue(b, project(b, x, columns), [columns])


def gemm(b):
    x = b.operand(floats=True, least_rank=2)
    require(x.rank == 2)
    turn_a, turn_b = b.choose([0, 0, 1]), b.choose([0, 1])
    alpha, beta = b.choose([1.0, 0.5]), b.choose([1.0, 2.0, 0.0])
    rows, depth, columns = x.shape[turn_a], x.shape[1 - turn_a], b.width()
    w = weights(b, [columns, depth] if turn_b else [depth, columns], x.dtype, depth)
    bias = b.tensor(b.choose([[columns], [], [rows, 1], [rows, columns]]), x.dtype, 0.8)

    def product(x, w, bias):
        return alpha * (x.T if turn_a else x) @ (w.T if turn_b else w) + beta * bias

    attributes = {"transA": turn_a, "transB": turn_b, "alpha": alpha, "beta": beta}
    epilogue(b, b.node("Gemm", [x, w, bias], product, error=multiplied, **attributes), [columns])


def batched_product(b):
    x = b.operand(least_rank=2)
    require(x.is_float or x.dtype in ("int32", "int64"))
    if b.chance(0.3):
        return matmul(b, x, transpose(b, x, [*range(x.rank - 2), x.rank - 1, x.rank - 2]))
    batch = [b.choose([size, Size.of(1)]) for size in x.shape[b.choose([0, 0, 1]) : -2]]
    if b.chance(0.5):
        return matmul(b, b.with_shape([*batch, b.size(), x.shape[-2]], x.dtype), x)
    return matmul(b, x, b.with_shape([*batch, x.shape[-1], b.size()], x.dtype))


def standardized(x, axes, centred=True):
    x = x - x.mean(axes, keepdims=True) if centred else x
    return x / np.sqrt((x * x).mean(axes, keepdims=True) + EPSILON)


EPSILON = 1 / 64


def normalized(y, x, *_):
    return largest(y) + 8 * largest(x) + 1


def spelled_norm(b, x, axes):
    if b.chance(0.6):
        mean = reduce(
            b, b.usually("ReduceMean", "ReduceSum"), same_or_not(b, x), b.usually(axes, [0])
        )
        x = apply(b, "Sub", *b.usually([x, mean], [mean, x]))
    other = same_or_not(b, x)
    square = apply(b, "Mul", other, other) if b.chance(0.5) else apply(b, "Pow", other, 2)
    variance = reduce(b, b.usually("ReduceMean", "ReduceSum"), square, b.usually(axes, [-1]))
    padded = apply(b, "Add", variance, EPSILON)
    if b.chance(0.25):
        return apply(b, "Mul", x, apply(b, "Pow", padded, b.usually(-0.5, 0.5)))
    root = apply(b, b.usually("Sqrt", "Abs"), padded)
    if b.chance(0.5):
        return apply(b, b.usually("Div", "Mul"), x, root)
    return apply(b, "Mul", x, apply(b, "Div", b.usually(1, 2), root))


def norm(b):
    x = b.operand(floats=True, least_rank=1)
    if b.chance(0.4):
        x = apply(b, "Add", x, b.partner(x))
    axis = b.choose([-1, -1, b.axis(x.rank)])
    axes = list(range(axis % x.rank, x.rank))
    require(all(0 not in x.shape[i] for i in axes))
    if x.dtype != "float64" and b.chance(0.4):
        name = b.choose(["LayerNormalization", "RMSNormalization"])

        def function(x, gain):
            return standardized(x, tuple(axes), name[0] == "L") * gain

        inputs = [x, b.tensor(x.shape[axis:], x.dtype, 0.8)]
        y = b.node(name, inputs, function, error=normalized, axis=axis, epsilon=EPSILON)
    elif x.dtype.endswith("16") and b.chance(0.7):
        y = cast(b, spelled_norm(b, cast(b, x, "float32"), axes), x.dtype)
    else:
        y = spelled_norm(b, x, b.choose([axes, [axis]]))
    epilogue(b, y, y.shape[-1:])


def softmax(b, x, axis):
    def function(x):
        powers = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
        return powers / powers.sum(axis, keepdims=True)

    if b.chance(0.8):
        return b.node("Softmax", [x], function, error=pointwise, axis=axis)
    shifted = apply(b, "Sub", x, reduce(b, "ReduceMax", x, [b.usually(axis, 0)]))
    powers = apply(b, "Exp", shifted)
    total = reduce(b, "ReduceSum", powers, [b.usually(axis, -1)])
    require(all((array > 0.5).all() for array in total.arrays))
    if b.chance(0.3):
        apply(b, "Sub", shifted, apply(b, "Log", total))
    return apply(b, "Div", powers, total)


def lone_softmax(b):
    x = b.operand(floats=True, least_rank=1)
    softmax(b, x, b.axis(x.rank))


def rotate(b, x):
    size = x.shape[-1].fixed
    require(size and size % 2 == 0)
    interleaved = b.chance(0.4)
    bounds = [(0, HUGE, 2), (1, HUGE, 2)] if interleaved else [(0, size // 2), (size // 2, HUGE)]
    first, second = (slice_of(b, same_or_not(b, x), -1, *bound) for bound in bounds)
    first, second = b.usually([first, second], [second, first], [first, first])
    parts = [apply(b, b.usually("Neg", "Abs"), second), first]
    if b.usually(interleaved, not interleaved):
        turned = reshape(b, concat(b, [unsqueeze(b, part, -1) for part in parts], -1), x.shape)
    else:
        turned = concat(b, parts, -1)
    cos, sin = (b.tensor(b.usually(x.shape[-2:], [1], x.shape), x.dtype, 0.5, 0.7) for _ in "cs")
    return apply(b, b.usually("Add", "Sub"), apply(b, "Mul", x, cos), apply(b, "Mul", turned, sin))


def rotary(b):
    x = b.operand(floats=True, least_rank=1)
    if b.chance(0.6):
        return rotate(b, x)
    turned = rotate(b, slice_of(b, x, -1, 0, 4))
    return concat(b, [turned, slice_of(b, x, -1, b.usually(4, 2), HUGE)], -1)


def heads_of(b, x, heads, size):
    """From [batch, length, features] to [batch, heads, length, size]."""
    if b.chance(0.3):
        return b.tensor([x.shape[0], heads, x.shape[1], size], x.dtype, 0.05)
    y = project(b, x, heads * size)
    y = apply(b, "Add", y, b.tensor([heads * size], x.dtype, 1)) if b.chance(0.5) else y
    return transpose(b, reshape(b, y, [*x.shape[:2], heads, size]), [0, 2, 1, 3])


def repeat_heads(b, x, times):
    batch, heads, *rest = x.shape
    axis = b.usually(2, 1)
    shape = [batch, heads, *rest]
    shape.insert(axis, times)
    return reshape(b, expand(b, unsqueeze(b, x, axis), shape), [batch, heads.times(times), *rest])


def masked(b, scores):
    kind = b.choose(["bias", "keep", "hide"])
    if kind == "bias":
        return apply(b, b.usually("Add", "Sub"), scores, b.partner(scores))
    mask = b.partner(scores, "bool")
    fill = b.constant(b.choose([-np.inf, -100, -100, -1, 0]), scores.dtype)
    return where(b, mask, *([scores, fill] if kind == "keep" else [fill, scores]))


def scaled(b, x):
    return apply(b, b.choose(["Mul", "Div"]), x, b.usually(b.choose([0.25, 0.7, 2]), -1))


def attention(b):
    x = b.recall(lambda x: x.rank == 3 and x.is_float) if b.chance(0.5) else None
    x = x or b.tensor([b.size([1, 1, 2, 3]), b.size([1, 2, 5, 13, 40]), b.width()])
    heads, groups, size = b.choose([1, 2, 3]), b.choose([1, 1, 2]), b.choose([1, 2, 6, 8, 16, 20])
    source = b.tensor([x.shape[0], b.size([1, 3, 17, 70]), 4], x.dtype) if b.chance(0.3) else x
    q = heads_of(b, x, heads * groups, size)
    k = heads_of(b, source, heads, size)
    v = heads_of(b, source, heads, b.usually(size, 5))
    if size % 2 == 0 and b.chance(0.25):
        q, k = rotate(b, q), rotate(b, k)
    if b.chance(0.3):
        past = b.size([0, 1, 4, 30])
        k, v = (
            concat(b, [b.tensor([*t.shape[:2], past, t.shape[3]], t.dtype), t], 2) for t in (k, v)
        )
    if groups > 1:
        k, v = repeat_heads(b, k, groups), repeat_heads(b, v, groups)
    if b.chance(0.2):
        q, k, v = (reshape(b, t, [t.shape[0].times(t.shape[1]), *t.shape[2:]]) for t in (q, k, v))
    k = transpose(b, k, [*range(k.rank - 2), k.rank - 1, k.rank - 2])
    scores = matmul(b, *(scaled(b, t) if b.chance(0.3) else t for t in (q, k)))
    scores = scaled(b, scores) if b.chance(0.7) else scores
    if b.chance(0.15):
        scores = apply(b, "Mul", apply(b, "Tanh", scores), b.usually(5, -5))
    for _ in range(b.choose([0, 1, 1, 2])):
        scores = masked(b, scores)
    scores = b.usually(lambda s: s, lambda s: scaled(b, s), lambda s: apply(b, "Max", s, -1))(
        scores
    )
    if x.dtype.endswith("16") and b.chance(0.5):
        attended = cast(b, softmax(b, cast(b, scores, "float32"), -1), x.dtype)
    else:
        attended = softmax(b, scores, b.usually(-1, -2))
    y = matmul(b, attended, v)
    if y.rank == 4 and b.chance(0.7):
        y = transpose(b, y, [0, 2, 1, 3])
        reshape(b, y, [*y.shape[:2], y.shape[2].times(y.shape[3])])


MOVES = [linear, linear, gemm, batched_product, norm, norm, lone_softmax, rotary, attention]
