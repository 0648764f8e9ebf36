"""Runs a float32 model in float64, to tell an engine's mistakes from rounding.

ONNX Runtime lacks float64 kernels for Conv and much else, so this uses ONNX's NumPy evaluator.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from bench.calls import Call, EngineError, Tensors, play
from bench.graphs import all_graphs
from bench.samples import Array

_FLOAT, _DOUBLE = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE


def play_in_float64(path: Path, calls: Sequence[Call]) -> list[Tensors]:
    model = onnx.load(path)
    for graph in all_graphs(model.graph):
        _widen_graph(graph)
    evaluator = ReferenceEvaluator(model, new_ops=[BatchNormalization, ConvTranspose])

    def run(feeds: Tensors) -> Tensors:
        try:
            with np.errstate(all="ignore"):
                outputs = evaluator.run(None, {name: _widen(feeds[name]) for name in feeds})
        except Exception as error:
            raise EngineError(f"the float64 run failed: {error}") from error
        return dict(zip(evaluator.output_names, outputs, strict=True))

    return play(calls, run)


def _widen(tensor: Array) -> Array:
    return tensor.astype(np.float64) if tensor.dtype == np.float32 else tensor


def _widen_stored(tensor: onnx.TensorProto) -> None:
    if tensor.data_type == _FLOAT:
        tensor.CopyFrom(numpy_helper.from_array(_widen(numpy_helper.to_array(tensor)), tensor.name))


def _widen_graph(graph: onnx.GraphProto) -> None:
    for tensor in graph.initializer:
        _widen_stored(tensor)
    for value in [*graph.input, *graph.output, *graph.value_info]:
        if value.type.tensor_type.elem_type == _FLOAT:
            value.type.tensor_type.elem_type = _DOUBLE
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("t"):
                _widen_stored(attribute.t)
            elif attribute.name in ("to", "dtype") and attribute.i == _FLOAT:
                attribute.i = _DOUBLE


def _last_axes(indices: Iterable[int | slice]) -> tuple[Any, ...]:
    return (..., *indices)


class BatchNormalization(OpRun):
    """Inference only: before opset 14, the evaluator's own takes `momentum` to mean training."""

    def _run(self, x: Array, *parameters: Array, epsilon: float, **_: Any) -> tuple[Array]:
        shape = (-1,) + (1,) * (x.ndim - 2)
        scale, bias, mean, variance = (parameter.reshape(shape) for parameter in parameters)
        return ((x - mean) / np.sqrt(variance + epsilon) * scale + bias,)


class ConvTranspose(OpRun):
    """One product for each kernel tap: the evaluator's own loops over every element in Python."""

    def _run(
        self, x: Array, weights: Array, bias: Array | None = None, **attributes: Any
    ) -> tuple[Array]:
        rank = x.ndim - 2
        strides = attributes["strides"] or [1] * rank
        pads = attributes["pads"] or [0] * (2 * rank)
        if (
            attributes["group"] != 1
            or attributes["auto_pad"] != "NOTSET"
            or attributes["output_shape"]
            or any(attributes["output_padding"] or [])
            or any(step != 1 for step in attributes["dilations"] or [])
        ):
            raise NotImplementedError("ConvTranspose takes only strides and pads in float64")
        spans = (np.array(x.shape[2:]) - 1) * strides + 1
        sizes = spans + weights.shape[2:] - 1
        y = np.zeros((len(x), weights.shape[1], *sizes))
        for tap in np.ndindex(weights.shape[2:]):
            window = _last_axes(map(slice, tap, spans + tap, strides))
            y[window] += np.einsum("nc...,cm->nm...", x, weights[_last_axes(tap)], optimize=True)
        y = y[_last_axes(map(slice, pads[:rank], sizes - pads[rank:]))]
        return (y if bias is None else y + bias.reshape((-1,) + (1,) * rank),)
