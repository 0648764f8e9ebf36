"""Convolutions, pools and the operators between them, which the layout passes rearrange."""

import itertools
import math

import numpy as np

from .arithmetic import apply, reduce
from .builder import largest, require
from .movement import concat, pad, reshape, transpose
from .transformers import EPSILON, epilogue, normalized, standardized, weights


def image(b):
    x = b.recall(lambda x: x.is_float and 3 <= x.rank <= 5 and x.shape[1].fixed)
    if x and b.chance(0.9):
        return x
    sizes = [b.size([1, 2, 3, 5, 6, 9, 14]) for _ in range(b.choose([1, 2, 2, 2, 2, 3]))]
    return b.tensor([b.size([1, 1, 2]), b.width(), *sizes])


def per_channel(x):
    return [x.shape[1]] + [1] * (x.rank - 2)


def draw_window(b, rank):
    kernel = [b.choose([1, 2, 3, 3, 5]) for _ in range(rank)]
    kernel = kernel[:1] * rank if b.chance(0.7) else kernel
    pads = [b.choose([size // 2, size // 2, b.choose(range(size))]) for size in kernel * 2]
    return {
        "kernel_shape": kernel,
        "strides": [b.choose([1, 1, 1, 2, 3])] * rank,
        "dilations": [b.usually(1, 2) for _ in kernel],
        "pads": pads,
    }


def taps(x, window, filler):
    """For each position in the window, that position and the elements of `x` under it."""
    kernel, strides, dilations, pads = window.values()
    amounts = [(0, 0), (0, 0), *zip(pads[: len(kernel)], pads[len(kernel) :], strict=True)]
    x = np.pad(x, amounts, constant_values=filler)
    reaches = [n - (k - 1) * d for n, k, d in zip(x.shape[2:], kernel, dilations, strict=True)]
    require(min(reaches) > 0)
    for tap in itertools.product(*map(range, kernel)):
        axes = zip(tap, dilations, reaches, strides, strict=True)
        yield tap, x[(..., *(slice(t * d, t * d + reach, step) for t, d, reach, step in axes))]


def convolved(y, x, w, *_):
    # Winograd's transforms, which amplify rounding errors, need the factor.
    return 4 * (largest(y) + largest(x) * largest(w) + 1)


def convolve(b, x, make_weights=None):
    require(all(0 not in size for size in x.shape[2:]))
    channels = x.shape[1].fixed
    groups = b.choose([1, 1, 1, channels, math.gcd(channels, 2), math.gcd(channels, 3)])
    filters = b.width().fixed if groups == 1 else groups * b.choose([1, 1, 2, 5])
    window = draw_window(b, x.rank - 2)
    shape = [filters, channels // groups, *window["kernel_shape"]]
    if make_weights:
        inputs = [x, make_weights(shape)]
    else:
        inputs = [x, weights(b, shape, x.dtype, math.prod(shape[1:]))]
        inputs += [b.tensor([filters], x.dtype, 0.9)] if b.chance(0.6) else []

    def function(x, w, bias=None):
        total = 0
        for tap, under in taps(x, window, 0):
            grouped = under.reshape(len(x), groups, shape[1], math.prod(under.shape[2:]))
            product = w[(..., *tap)].reshape(groups, -1, shape[1]) @ grouped
            total = total + product.reshape(len(x), filters, *under.shape[2:])
        return total if bias is None else total + bias.reshape(-1, *[1] * (x.ndim - 2))

    return b.node("Conv", inputs, function, error=convolved, group=groups, **window)


def batch_norm(b, x):
    def function(x, *vectors):
        gain, bias, mean, variance = (v.reshape(-1, *[1] * (x.ndim - 2)) for v in vectors)
        return (x - mean) / np.sqrt(variance + EPSILON) * gain + bias

    vectors = [b.tensor([x.shape[1]], x.dtype, 0.97) for _ in range(3)]
    vectors.append(b.constant(b.numbers.uniform(0.5, 2, x.shape[1].fixed), x.dtype))
    return b.node("BatchNormalization", [x, *vectors], function, error=normalized, epsilon=EPSILON)


def convolution(b):
    x = image(b)
    if b.chance(0.2):
        amounts = [b.usually([0, 0], [1, 0]), [0, 0]]
        amounts += [[b.choose([0, 1, 2]), b.choose([0, 1])] for _ in x.shape[2:]]
        x = pad(b, x, amounts, b.usually("constant", "edge"), b.usually(0, 1))
    y = convolve(b, x)
    y = batch_norm(b, y) if b.chance(0.3) else y
    epilogue(b, y, per_channel(y))


def transposed_convolution(b):
    x = image(b)
    require(all(0 not in size for size in x.shape[2:]))
    rank = x.rank - 2
    size, stride, filters = b.choose([1, 2, 3]), b.choose([1, 2]), b.choose([1, 3, 16])
    w = weights(b, [x.shape[1], filters] + [size] * rank, x.dtype, x.shape[1])

    def function(x, w):
        y = np.zeros([len(x), filters] + [(n - 1) * stride + size for n in x.shape[2:]])
        for tap in itertools.product(range(size), repeat=rank):
            where = (
                slice(t, t + n * stride, stride) for t, n in zip(tap, x.shape[2:], strict=True)
            )
            y[(..., *where)] += np.einsum("nc...,cf->nf...", x, w[(..., *tap)])
        return y

    y = b.node("ConvTranspose", [x, w], function, error=convolved, strides=[stride] * rank)
    epilogue(b, y, per_channel(y))


def pool(b, x=None, averages=True):
    x = x or image(b)
    require(all(0 not in size for size in x.shape[2:]))
    window = draw_window(b, x.rank - 2)
    counts_padding = b.choose([0, 1])

    def total(x, filler):
        return sum(under for _, under in taps(x, window, filler))

    def average(x):
        return total(x, 0) / total(np.ones_like(x), counts_padding)

    def maximum(x):
        require((total(np.ones_like(x), 0) > 0).all())
        return np.max([under for _, under in taps(x, window, -np.inf)], axis=0)

    if not averages or b.chance(0.5):
        return b.node("MaxPool", [x], maximum, **window)
    window_and_rule = {**window, "count_include_pad": counts_padding}
    return b.node("AveragePool", [x], average, error=normalized, **window_and_rule)


def excitation(b):
    x = image(b)
    means = reduce(b, "ReduceMean", x, list(range(2, x.rank)))
    gate = apply(b, "Sigmoid", convolve(b, means))
    require(gate.shape == means.shape)
    apply(b, "Mul", x, gate)


def instance_norm(b):
    x = image(b)
    require(x.dtype != "float64" and all(0 not in size for size in x.shape))

    def function(x, gain, bias):
        shape = (-1, *[1] * (x.ndim - 2))
        return standardized(x, tuple(range(2, x.ndim))) * gain.reshape(shape) + bias.reshape(shape)

    inputs = [x, *(b.tensor([x.shape[1]], x.dtype, 0.9) for _ in range(2))]
    b.node("InstanceNormalization", inputs, function, error=normalized, epsilon=EPSILON)


def upsampling(b):
    x = image(b)
    scales = [1, 1] + [b.choose([1, 2, 2, 3]) for _ in x.shape[2:]]

    def function(x, _):
        for axis, scale in enumerate(scales):
            x = x.repeat(scale, axis)
        return x

    modes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    b.node("Resize", [x, None, b.parameter(scales, "float32")], function, **modes)


def shuffling(b):
    x = image(b)
    x = concat(b, [x, b.with_shape(x.shape, x.dtype)], 1)
    grouped = reshape(b, x, [x.shape[0], 2, x.shape[1].fixed // 2, *x.shape[2:]])
    reshape(b, transpose(b, grouped, [0, 2, 1, *range(3, grouped.rank)]), x.shape)


def sloping(b):
    x = image(b)
    apply(b, "PRelu", x, b.tensor(per_channel(x), x.dtype, 0.9))


MOVES = [convolution] * 5 + [transposed_convolution, pool, pool, excitation, instance_norm]
MOVES += [upsampling, shuffling, sloping]
