"""Builds an ONNX graph and, node by node, the NumPy program that says what it means.

A graph is made for several runs at once. Every value is computed for each run as it is added, so
the generator sees real shapes and needs no shape inference: a size is one integer for each run.
"""

import contextlib
import dataclasses
import itertools
import math
import random
from collections.abc import Callable

import ml_dtypes
import numpy as np
from onnx import helper, numpy_helper

RUNS = 3
MOST_ELEMENTS = 40_000
MOST_MAGNITUDE = 2_000

FLOATS = ["float32"] * 9 + ["float64", "float16", "bfloat16"]
INTEGERS = ["int64", "int64", "int32", "int32", "int16", "int8", "uint8", "uint32", "uint64"]


class Unsuitable(Exception):
    """The move does not fit the operands that it drew; another is tried."""


def require(condition):
    if not condition:
        raise Unsuitable


def is_float(dtype):
    return "float" in dtype


def onnx_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def held(array, dtype):
    """The oracle computes every float type in float64."""
    return np.asarray(array).astype(np.float64 if is_float(dtype) else dtype)


def largest(array):
    """The largest finite magnitude."""
    magnitudes = np.abs(array.astype(np.float64))
    return magnitudes.max(initial=0, where=np.isfinite(magnitudes))


class Size(tuple):
    """The length of an axis in each run."""

    @staticmethod
    def of(size):
        return size if isinstance(size, Size) else Size([size] * RUNS)

    @property
    def fixed(self):
        """The length if it is the same in every run, else None."""
        return self[0] if len(set(self)) == 1 else None

    def times(self, other):
        return Size(a * b for a, b in zip(self, Size.of(other), strict=True))


@dataclasses.dataclass(eq=False)
class Value:
    name: str
    dtype: str
    arrays: list  # One for each run.
    is_exact: bool = True  # No rounding has touched it, so it is safe to compare or to floor.

    @property
    def shape(self):
        return [Size(sizes) for sizes in zip(*(array.shape for array in self.arrays), strict=True)]

    @property
    def rank(self):
        return self.arrays[0].ndim

    @property
    def is_float(self):
        return is_float(self.dtype)


@dataclasses.dataclass
class Step:
    node: object
    compute: Callable  # From the arrays by name and a perturbation, to the node's results.


def evaluate(steps, arrays, perturb):
    """Adds the results of `steps` to the dictionary `arrays`."""
    for step in steps:
        arrays.update(zip(step.node.output, step.compute(arrays, perturb), strict=True))
    return arrays


def unperturbed(array, _error):
    return array


class Builder:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.names = (f"v{i}" for i in itertools.count())
        self.float_type = self.choose(FLOATS)
        self.near_miss_share = self.choose([0, 0.03, 0.08])
        self.symbolic_share = self.choose([0, 0.3, 0.3, 0.7])
        self.inputs = []
        self.constants = []
        self.steps = []
        self.pool = []  # The values in scope that a move may use.

    def choose(self, options):
        require(options)
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def usually(self, usual, *near_misses):
        return self.choose(near_misses) if self.chance(self.near_miss_share) else usual

    def axis(self, rank):
        """In either spelling."""
        return self.choose(range(-rank, rank))

    def size(self, options=(1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 17)):
        def draw():
            return 0 if self.chance(0.015) else self.choose(options)

        if self.chance(self.symbolic_share):
            return Size(draw() for _ in range(RUNS))
        return Size.of(draw())

    def width(self):
        """A fixed size around the vector and tile widths."""
        return Size.of(self.choose([1, 2, 3, 4, 6, 8, 15, 16, 17, 24, 32, 33, 64, 70]))

    def constant(self, array, dtype="int64"):
        array = held(np.asarray(array).astype(dtype), dtype)
        self.constants.append(Value(next(self.names), dtype, [array] * RUNS))
        return self.constants[-1]

    def input(self, arrays, dtype):
        arrays = [held(np.asarray(array).astype(dtype), dtype) for array in arrays]
        self.inputs.append(Value(next(self.names), dtype, arrays))
        return self.inputs[-1]

    def parameter(self, array, dtype="int64"):
        """Usually a constant, but it may be known only at run time."""
        if self.chance(self.near_miss_share):
            return self.input([array] * RUNS, dtype)
        return self.constant(array, dtype)

    def _numbers(self, shape, dtype, scale):
        require(math.prod(shape) <= MOST_ELEMENTS)
        if is_float(dtype):
            return self.numbers.standard_normal(shape) * scale
        if dtype == "bool":
            return self.numbers.random(shape) < 0.6
        return self.numbers.integers(0 if dtype.startswith("u") else -6, 7, shape)

    def tensor(self, shape, dtype=None, constant=0.0, scale=1.0):
        """Random elements. `constant` is the probability of an initializer, if the shape allows."""
        dtype = dtype or self.float_type
        shapes = [[Size.of(size)[run] for size in shape] for run in range(RUNS)]
        if shapes == shapes[:1] * RUNS and self.chance(constant):
            return self.constant(self._numbers(shapes[0], dtype, scale), dtype)
        value = self.input([self._numbers(sizes, dtype, scale) for sizes in shapes], dtype)
        self.pool.append(value)
        return value

    def recall(self, suits):
        """A value in scope, most likely a recent one, or None."""
        candidates = [value for value in self.pool if suits(value)]
        if not candidates:
            return None
        return candidates[-1] if self.chance(0.6) else self.choose(candidates)

    def operand(self, floats=False, least_rank=0):
        found = self.recall(lambda x: x.rank >= least_rank and (x.is_float or not floats))
        if found and self.chance(0.93):
            return found
        shape = [self.size() for _ in range(self.choose(range(least_rank, 5)))]
        if shape and self.chance(0.4):
            shape[-1] = self.width()
        plain = floats or self.chance(0.6)
        return self.tensor(shape, None if plain else self.choose([*INTEGERS, "bool"]), 0.1)

    def with_shape(self, shape, dtype):
        found = self.recall(lambda x: x.shape == shape and x.dtype == dtype)
        return found if found and self.chance(0.6) else self.tensor(shape, dtype, 0.4)

    def partner(self, x, dtype=None):
        """A value that broadcasts to the shape of `x`."""
        shape = x.shape
        if self.chance(0.5):
            shape = shape[self.choose(range(x.rank + 1)) :]
            shape = [self._perhaps_one(size) for size in shape]
        return self.with_shape(shape, dtype or x.dtype)

    def _perhaps_one(self, size):
        if self.chance(0.1 * self.symbolic_share):
            return Size(self.choose([1, length]) for length in size)
        return Size.of(1) if self.chance(0.3) else size

    def node(self, op_type, inputs, function, *, dtype=None, error=None, outputs=0, **attributes):
        """Adds a node whose meaning is `function` of the inputs' arrays.

        `error` is None for an operator that never rounds. Otherwise it gives, from the result and
        the inputs, the magnitude to which its rounding errors are proportional. With `outputs`
        the function and this method give lists.
        """
        dtype = dtype or inputs[0].dtype
        rounds = error is not None and is_float(dtype)

        def compute(arrays, perturb):
            operands = [arrays[x.name] for x in inputs if x]
            results = function(*operands) if outputs else [function(*operands)]
            results = [held(result, dtype) for result in results]
            if not rounds:
                return results
            epsilon = float(ml_dtypes.finfo(dtype).eps)
            return [perturb(y, epsilon * error(y, *operands)) for y in results]

        names = [next(self.names) for _ in range(outputs or 1)]
        node = helper.make_node(op_type, [x.name if x else "" for x in inputs], names, **attributes)
        is_exact = not rounds and all(x.is_exact for x in inputs if x)
        values = self.add(Step(node, compute), inputs, [dtype] * len(names), is_exact)
        return values if outputs else values[0]

    def add(self, step, visible, dtypes, is_exact):
        results = [
            step.compute({x.name: x.arrays[run] for x in visible if x}, unperturbed)
            for run in range(RUNS)
        ]
        values = [
            Value(name, dtype, list(arrays), is_exact)
            for name, dtype, *arrays in zip(step.node.output, dtypes, *results, strict=True)
        ]
        for value in values:
            for array in value.arrays:
                require(array.size <= MOST_ELEMENTS and array.ndim == value.rank <= 6)
                require(not np.isnan(array).any())
                require(largest(array) <= MOST_MAGNITUDE)
        self.steps.append(step)
        # An infinity, as in a mask, stays within the move that makes it.
        self.pool += [x for x in values if all(np.isfinite(array).all() for array in x.arrays)]
        return values

    @contextlib.contextmanager
    def aside(self):
        """What is built here is not offered to later moves."""
        outer = self.pool
        self.pool = list(outer)
        try:
            yield
        finally:
            self.pool = outer

    @contextlib.contextmanager
    def subgraph(self):
        """Yields the list that collects the steps built inside."""
        outer = self.steps
        self.steps = []
        try:
            with self.aside():
                yield self.steps
        finally:
            self.steps = outer

    def _declared_size(self, size):
        if size.fixed is not None and not self.chance(0.1 * self.symbolic_share):
            return size.fixed
        # Exporters leave sizes unnamed, and give one name to unequal ones.
        return self.usually("n" + "_".join(map(str, size)), None, None, "size")

    def graph(self, outputs):
        inputs = [declare(x, [self._declared_size(size) for size in x.shape]) for x in self.inputs]
        constants = [
            numpy_helper.from_array(x.arrays[0].astype(x.dtype), x.name) for x in self.constants
        ]
        return make_graph(self.steps, inputs, outputs, constants)


def declare(value, shape=None):
    return helper.make_tensor_value_info(value.name, onnx_type(value.dtype), shape)


def make_graph(steps, inputs, outputs, constants=()):
    nodes = [step.node for step in steps]
    return helper.make_graph(nodes, "graph", inputs, [declare(y) for y in outputs], constants)
