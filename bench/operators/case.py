"""A small model with its inputs, described in a line or two."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnx.parser
from numpy.typing import NDArray

from bench.calls import Tensors

OPSET = 20


@dataclass(frozen=True)
class Input:
    """Floats are standard normal; integers lie in [0, limit)."""

    shape: Sequence[int]
    dtype: str = "float32"
    limit: int = 100
    constant: bool = False

    def make(self, random: np.random.Generator) -> NDArray[Any]:
        if self.dtype.startswith("float"):
            return random.standard_normal(self.shape, np.float32).astype(self.dtype)
        limit = 2 if self.dtype == "bool" else self.limit
        return random.integers(0, limit, self.shape).astype(self.dtype)


class Case:
    """`nodes` is in ONNX's text syntax and gives `y`. An operand given as an array is constant."""

    def __init__(self, title: str, nodes: str, **operands: Input | NDArray[Any]) -> None:
        self.title = title
        self._nodes = nodes
        self._operands = operands

    def build(self) -> tuple[onnx.ModelProto, Tensors]:
        header = f'<ir_version: 9, opset_import: ["" : {OPSET}, "ai.onnx.ml" : 3]>'
        model = onnx.parser.parse_model(f"{header} main () => (y) {{ {self._nodes} }}")
        random = np.random.default_rng(0)
        feeds = {}
        for name, operand in self._operands.items():
            array = operand.make(random) if isinstance(operand, Input) else operand
            if isinstance(operand, Input) and not operand.constant:
                element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
                declared = onnx.helper.make_tensor_value_info(name, element, array.shape)
                model.graph.input.append(declared)
                feeds[name] = array
            else:
                model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        return model, feeds


def floats(*shape: int) -> Input:
    return Input(shape)


def weights(*shape: int) -> Input:
    return Input(shape, constant=True)


def indices(limit: int, *shape: int) -> Input:
    return Input(shape, "int64", limit)


def typed(dtype: str, *shape: int) -> Input:
    return Input(shape, dtype)


def i64(values: int | Sequence[int]) -> NDArray[np.int64]:
    return np.array(values, np.int64)


def f32(values: float | Sequence[float]) -> NDArray[np.float32]:
    return np.array(values, np.float32)
