"""Adds nodes and inputs to an onnx.ModelProto."""

import itertools
import math
from typing import Any

import numpy as np
import onnx
import onnx.version_converter

from .._errors import RuntimeException

# Shape inference needs the elements of sizes and axes, but not those of weights.
_MOST_ELEMENTS_TO_INFER_FROM = 1024


class Builder:
    """The model may also be changed behind its back."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = model
        self._serials = itertools.count()

    def has(self, name: str) -> bool:
        graph = self.model.graph
        return (
            any(name in node.output for node in graph.node)
            or any(value.name == name for value in graph.input)
            or any(tensor.name == name for tensor in graph.initializer)
        )

    def fresh_name(self, stem: str) -> str:
        names = (f"onnx::{stem}::{serial}" for serial in self._serials)
        return next(name for name in names if not self.has(name))

    def node(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """Returns the name of its output."""
        output = self.fresh_name(op_type)
        self.model.graph.node.append(onnx.helper.make_node(op_type, inputs, [output], **attributes))
        return output

    def constant(self, value: Any, like: str | None = None) -> str:
        """Of the type of the value `like`, or else float32."""
        known = like and self.described(like).type.tensor_type.elem_type
        dtype = onnx.helper.tensor_dtype_to_np_dtype(known or onnx.TensorProto.FLOAT)
        return self.node("Constant", value=onnx.numpy_helper.from_array(np.asarray(value, dtype)))

    def input_like(self, like: str, name: str) -> str:
        declared = self._add_input(like, name)
        declared.elem_type = declared.elem_type or onnx.TensorProto.FLOAT
        return name

    def labels_for(self, scores: str, name: str, class_axis: int) -> None:
        declared = self._add_input(scores, name)
        declared.elem_type = onnx.TensorProto.INT64
        del declared.shape.dim[class_axis : class_axis + 1]

    def require_opset(self, version: int) -> None:
        imports = self.model.opset_import
        if any(entry.version < version for entry in imports if entry.domain in ("", "ai.onnx")):
            self.model.CopyFrom(onnx.version_converter.convert_version(self.model, version))

    def sizes(self, name: str) -> list[int | None]:
        """Empty if the rank is unknown."""
        return [axis.dim_value or None for axis in self.described(name).type.tensor_type.shape.dim]

    def described(self, name: str) -> onnx.ValueInfoProto:
        """What the model says of a value, or else what can be inferred."""
        if not self.has(name):
            raise RuntimeException(f'the model has no value "{name}"')
        described = onnx.ValueInfoProto(name=name)
        for infers in (False, True):
            graph = self._inferred() if infers else self.model.graph
            for known in (*graph.output, *graph.value_info, *graph.input):
                if known.name == name and not described.type.tensor_type.HasField("shape"):
                    described.CopyFrom(known)
            if described.type.tensor_type.HasField("shape"):
                break
        return described

    def _add_input(self, like: str, name: str) -> onnx.TypeProto.Tensor:
        declared = self.described(like)
        declared.name = name
        self.model.graph.input.append(declared)
        added: onnx.ValueInfoProto = self.model.graph.input[-1]
        return added.type.tensor_type

    def _inferred(self) -> onnx.GraphProto:
        """The weights are left out, since inference serialises the model."""
        model, graph = self.model, self.model.graph
        outline = onnx.helper.make_graph(
            graph.node, "outline", graph.input, graph.output, value_info=graph.value_info
        )
        for tensor in graph.initializer:
            if math.prod(tensor.dims) <= _MOST_ELEMENTS_TO_INFER_FROM:
                outline.initializer.append(tensor)
            elif all(value.name != tensor.name for value in graph.input):
                outline.input.append(
                    onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
                )
        light = onnx.ModelProto(
            ir_version=model.ir_version,
            opset_import=model.opset_import,
            graph=outline,
            functions=model.functions,
        )
        return onnx.shape_inference.infer_shapes(light).graph
