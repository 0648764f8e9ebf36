"""Products, convolutions and pools between DequantizeLinear and QuantizeLinear.

Every real value is a whole number of grid steps, and an output's scale is an odd number of them.
No quotient is then near a tie, so rounding errors cannot change a quantised result.
"""

import numpy as np

from .arithmetic import apply, clamp
from .images import convolve, pool
from .movement import concat, transpose
from .transformers import matmul

INPUT_STEP = 1 / 16
WEIGHT_STEP = 1 / 64
GRID = INPUT_STEP * WEIGHT_STEP


def _along(vector, x, axis):
    return vector.reshape(-1, *[1] * (x.ndim - axis - 1)) if vector.ndim else vector


def dequantize(b, x, scale, zero, axis=1):
    def function(x, scale, zero):
        return (x.astype(np.int64) - _along(zero, x, axis)) * _along(scale, x, axis)

    inputs = [x, b.parameter(scale, "float32"), b.parameter(zero, x.dtype)]
    return b.node("DequantizeLinear", inputs, function, dtype="float32", axis=axis)


def quantize(b, x, scale, zero, dtype):
    def function(x, scale, zero):
        return np.clip(np.rint(x / scale) + zero, np.iinfo(dtype).min, np.iinfo(dtype).max)

    inputs = [x, b.parameter(scale, "float32"), b.parameter(zero, dtype)]
    return b.node("QuantizeLinear", inputs, function, dtype=dtype)


def requantize(b, x, scale, zero, dtype):
    return dequantize(b, quantize(b, x, scale, zero, dtype), scale, zero)


def draw_format(b):
    dtype = b.usually(b.choose(["int8", "uint8"]), "int16")
    return b.choose([0, 3, 128, 200] if dtype == "uint8" else [0, 0, 3, -128]), dtype


def activations(b, shape):
    """Random numbers on the inputs' grid."""
    x = b.tensor(shape, "float32", scale=3)
    x.arrays = [np.rint(array / INPUT_STEP) * INPUT_STEP for array in x.arrays]
    return requantize(b, x, INPUT_STEP, *draw_format(b))


def quantized_weights(b, shape, axis):
    axis = b.usually(axis, 1 - axis)
    scales = WEIGHT_STEP * b.numbers.integers(1, 4, b.choose([(), shape[axis]]))
    zeros = b.numbers.integers(0, b.choose([1, 1, 4]), scales.shape)
    return dequantize(b, b.tensor(shape, b.choose(["int8", "uint8"]), 0.95), scales, zeros, axis)


def finish(b, y, bias_shape):
    if b.chance(0.6):
        bias = dequantize(b, b.tensor(bias_shape, "int32", 0.95), GRID * b.choose([1, 64]), 0)
        y = apply(b, "Add", y, bias)
    if b.chance(0.5):
        y = apply(b, "Relu", y) if b.chance(0.6) else clamp(b, y)
    if b.chance(0.2):
        return
    form = (GRID * b.choose([7, 31, 101]), *draw_format(b))
    y = requantize(b, y, *form)
    for _ in range(b.choose([0, 1, 2])):
        kind = b.choose(["add", "concat", "transpose"] + ["pool"] * (y.rank == 4))
        if kind == "transpose":
            y = transpose(b, y, b.random.sample(range(y.rank), y.rank))
        elif kind == "pool":
            y = pool(b, y, averages=False)
        else:
            other = activations(b, y.shape)
            y = apply(b, "Add", y, other) if kind == "add" else concat(b, [y, other], 1)
        y = requantize(b, y, *b.choose([form, (GRID * 51, *draw_format(b))]))


def quantized_product(b):
    depth, columns = b.width().fixed, b.width().fixed
    x = activations(b, [b.size() for _ in range(b.choose([1, 2]))] + [depth])
    if b.chance(0.2):
        w = activations(b, [depth, columns])
    else:
        w = quantized_weights(b, [depth, columns], 1)
    finish(b, matmul(b, x, w), [columns])


def quantized_convolution(b):
    x = activations(b, [b.size([1, 2]), b.width(), b.size([3, 6, 9]), b.size([3, 5, 14])])
    y = convolve(b, x, lambda shape: quantized_weights(b, shape, 0))
    finish(b, y, [y.shape[1], 1, 1])


MOVES = [quantized_product, quantized_convolution]
