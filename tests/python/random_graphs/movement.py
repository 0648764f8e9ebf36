"""Operators that rearrange elements, and the computations on shapes that feed them."""

import functools
import itertools

import numpy as np

from .arithmetic import apply, cast
from .builder import RUNS, Size, require

HUGE = np.iinfo(np.int64).max


def transpose(b, x, order):
    return b.node("Transpose", [x], lambda x: x.transpose(order), perm=order)


def concat(b, parts, axis):
    return b.node("Concat", parts, lambda *parts: np.concatenate(parts, axis), axis=axis)


def unsqueeze(b, x, axis):
    return b.node("Unsqueeze", [x, b.parameter([axis])], lambda x, _: np.expand_dims(x, axis))


def gather(b, x, indices, axis):
    return b.node("Gather", [x, indices], lambda x, indices: x.take(indices, axis), axis=axis)


def _sliced(x, starts, ends, axes, steps):
    index = [slice(None)] * x.ndim
    for start, end, axis, step in zip(
        *(a.tolist() for a in (starts, ends, axes, steps)), strict=True
    ):
        # Going backwards, ONNX clamps the start to the first element where Python gives nothing.
        index[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[tuple(index)]


def slice_of(b, x, axis, start, end, step=1):
    bounds = [v if hasattr(v, "dtype") else b.parameter([v]) for v in (start, end, axis, step)]
    return b.node("Slice", [x, *bounds], _sliced)


def size_of(b, x, axis):
    """As a vector of one element."""
    axis %= x.rank
    if b.chance(0.3):
        part = {"start": axis, "end": axis + 1}
        return b.node("Shape", [x], lambda x: [x.shape[axis]], dtype="int64", **part)
    shape = b.node("Shape", [x], np.shape, dtype="int64")
    if b.chance(0.3):
        return slice_of(b, shape, 0, axis, axis + 1)
    return unsqueeze(b, gather(b, shape, b.constant(axis), 0), 0)


def _size_tensor(b, size):
    axes = [(x, axis) for x in b.pool[-6:] + b.inputs for axis in range(x.rank)]
    equal = [(x, axis) for x, axis in axes if x.shape[axis] == size]
    if size.fixed is not None and (not equal or b.chance(0.7)):
        return b.constant([size.fixed])
    if equal:
        found = size_of(b, *b.choose(equal))
        return cast(b, cast(b, found, "int32"), "int64") if b.chance(0.1) else found
    for (x, i), (y, j) in itertools.combinations(axes[:20], 2):
        if x.shape[i].times(y.shape[j]) == size:
            return apply_to_sizes(b, "Mul", size_of(b, x, i), size_of(b, y, j))
    return b.input([[length] for length in size], "int64")


def apply_to_sizes(b, op_type, left, right):
    result = apply(b, op_type, left, right if hasattr(right, "dtype") else b.constant([right]))
    require(result.rank == 1)
    return result


def shape_tensor(b, shape):
    shape = [Size.of(size) for size in shape]
    if all(size.fixed is not None for size in shape) and (not shape or b.chance(0.7)):
        return b.parameter([size.fixed for size in shape])
    with b.aside():
        return concat(b, [_size_tensor(b, size) for size in shape], 0)


def reshape(b, x, shape):
    shape = [Size.of(size) for size in shape]
    allow_zero = any(0 in size for size in shape)
    if shape and not allow_zero:
        kept = [i < x.rank and x.shape[i] == size and b.chance(0.3) for i, size in enumerate(shape)]
        shape = [Size.of(0) if keeps else size for keeps, size in zip(kept, shape, strict=True)]
        if b.chance(0.5):
            shape[b.axis(len(shape))] = Size.of(-1)

    def reshaped(x, sizes):
        return x.reshape([n if n or allow_zero else x.shape[i] for i, n in enumerate(sizes)])

    return b.node("Reshape", [x, shape_tensor(b, shape)], reshaped, allowzero=int(allow_zero))


def expand(b, x, shape):
    def expanded(x, sizes):
        return np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(sizes)))

    return b.node("Expand", [x, shape_tensor(b, shape)], expanded)


def split(b, x, axis, sizes):
    def parts(x, sizes):
        return np.split(x, sizes.cumsum()[:-1], axis)

    return b.node("Split", [x, shape_tensor(b, sizes)], parts, outputs=len(sizes), axis=axis)


def pad(b, x, amounts, mode="constant", filler=0):
    """`amounts` has a pair for each axis."""
    for size, pair in zip(x.shape, amounts, strict=True):
        require(mode == "constant" or max(pair) < min(size))

    def padded(x, _, filler=0):
        return np.pad(
            x, amounts, mode, **({"constant_values": filler} if mode == "constant" else {})
        )

    inputs = [x, b.parameter(np.transpose(amounts).ravel())]
    inputs += [b.parameter(filler, x.dtype)] if filler or b.chance(0.3) else []
    return b.node("Pad", inputs, padded, mode=mode)


def transposing(b):
    x = b.operand(least_rank=2)
    transpose(b, x, b.random.sample(range(x.rank), x.rank))


def regrouping(b):
    x = b.operand(least_rank=1)
    shape = x.shape
    axis = b.choose(range(x.rank))
    if b.chance(0.5):
        end = axis + b.choose([2, 2, 3, 9])
        shape[axis:end] = [functools.reduce(Size.times, shape[axis:end])]
    else:
        factor = b.choose([n for n in (1, 2, 3, 4, 8) if all(m % n == 0 for m in shape[axis])])
        parts = [Size.of(factor), Size(length // factor for length in shape[axis])]
        shape[axis : axis + 1] = b.random.sample(parts, 2)
    reshape(b, x, b.usually(shape, shape[::-1]))


def squeezing(b):
    x = b.operand()
    ones = [axis for axis, size in enumerate(x.shape) if size.fixed == 1]
    if not ones or b.chance(0.3):
        return unsqueeze(b, x, b.axis(x.rank + 1))
    axis = b.choose(ones)
    return b.node("Squeeze", [x, b.parameter([axis])], lambda x, _: x.squeeze(axis))


def slicing(b):
    x = b.operand(least_rank=1)
    axis = b.axis(x.rank)
    step = b.choose([1, 1, 1, 2, 3, -1, -2])
    start, end = b.choose([0, 0, 1, 2, -2, -HUGE]), b.choose([HUGE, HUGE, -1, 2, 3, 100])
    if b.chance(0.3):
        other = b.operand(least_rank=1)
        with b.aside():
            size = size_of(b, other, b.axis(other.rank))
            end = apply_to_sizes(b, b.choose(["Add", "Sub", "Mul", "Min", "Max", "Mod"]), size, 2)
    slice_of(b, x, axis, *((start, end) if step > 0 else (end, start)), step)


def concatenating(b):
    x = b.operand(least_rank=1)
    axis = b.axis(x.rank)
    parts = [x]
    for _ in range(b.choose([0, 1, 1, 1, 2, 3])):
        shape = x.shape
        shape[axis] = b.choose([shape[axis], b.size()])
        parts.append(b.with_shape(shape, x.dtype))
    concat(b, b.random.sample(parts, len(parts)), axis)


def splitting(b):
    x = b.operand(least_rank=1)
    axis = b.axis(x.rank)
    first = b.choose(range(min(x.shape[axis]) + 1))
    split(b, x, axis, [first, Size(length - first for length in x.shape[axis])])


def expanding(b):
    x = b.operand()
    shape = [b.size() if size.fixed == 1 else b.choose([size, 1]) for size in x.shape]
    expand(b, x, [b.size()] * b.chance(0.3) + shape)


def tiling(b):
    x = b.operand(least_rank=1)
    b.node(
        "Tile", [x, b.parameter([b.choose([1, 1, 1, 1, 2, 3]) for _ in x.shape[1:]] + [2])], np.tile
    )


def gathering(b):
    x = b.operand(least_rank=1)
    axis = b.axis(x.rank)
    length = min(x.shape[axis])
    require(length > 0)
    indices = b.numbers.integers(-length, length, b.choose([(), (1,), (3,), (2, 2), (0,)]))
    gather(b, x, b.parameter(indices, b.choose(["int64", "int32"])), axis)


def padding(b):
    x = b.operand(least_rank=1)
    amounts = [[b.choose([0, 0, 0, 1, 2]) for _ in range(2)] for _ in x.shape]
    pad(
        b,
        x,
        amounts,
        b.choose(["constant", "constant", "edge", "reflect", "wrap"]),
        b.choose([0, 1]),
    )


def counting(b):
    """A size becomes data: a range of positions, or a divisor."""
    x = b.operand(least_rank=1)
    shape = b.node("Shape", [x], np.shape, dtype="int64")
    size = gather(b, shape, b.constant(-1), 0)
    if b.chance(0.5):
        size = b.node("Range", [b.constant(0), size, b.constant(1)], np.arange)
    require(x.dtype != "bool")
    apply(b, b.choose(["Add", "Mul"]), x, cast(b, size, x.dtype))


def compressing(b):
    """The result's size depends on data."""
    x = b.operand(least_rank=1)
    axis = b.axis(x.rank)
    keep = b.input([b.numbers.random(x.shape[axis][run]) < 0.7 for run in range(RUNS)], "bool")
    if b.chance(0.5):
        return b.node("Compress", [x, keep], lambda x, keep: x.compress(keep, axis), axis=axis)
    positions = b.node("NonZero", [keep], lambda keep: np.stack(keep.nonzero()), dtype="int64")
    return gather(b, x, gather(b, positions, b.constant(0), 0), axis)


MOVES = [transposing, transposing, regrouping, regrouping, squeezing, slicing, slicing]
MOVES += [concatenating, splitting, expanding, tiling, gathering, padding, counting, compressing]
