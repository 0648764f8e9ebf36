"""The ONNX models among the artifacts."""

import inspect
import os
from typing import Any

import onnx
import onnx.parser
from numpy.typing import NDArray

from .._errors import RuntimeException
from ._onnx_builder import Builder
from .api import OPTIMIZER_KEY
from .onnxblock import Block
from .onnxblock._building import building

# The name in a checkpoint, and the update of one parameter.
_OPTIMIZERS = {
    "AdamW": (
        "adamw_late_decay",
        """(float learning_rate, int64 step, float[n] value, float[n] gradient, float[n] first,
            float[n] second) => (float[n] new_value, float[n] new_first, float[n] new_second) {
          new_value, new_first, new_second = ai.onnx.preview.training.Adam
            <alpha = 0.9, beta = 0.999, epsilon = 0.000001>
            (learning_rate, step, value, gradient, first, second)
        }""",
    ),
    "SGD": (
        "sgd",
        """(float learning_rate, float[n] value, float[n] gradient) => (float[n] new_value) {
          change = Mul(learning_rate, gradient)
          new_value = Sub(value, change)
        }""",
    ),
}


def own_copy(model: object) -> onnx.ModelProto:
    if isinstance(model, str | os.PathLike):
        return onnx.load(model)
    if not isinstance(model, onnx.ModelProto):
        raise RuntimeException(f"the model must be a path or a ModelProto, not {type(model)}")
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy


def save(model: onnx.ModelProto, path: str) -> None:
    is_large = sum(len(tensor.raw_data) for tensor in model.graph.initializer) > 2**30
    location = os.path.basename(path) + ".data"
    onnx.save(model, path, save_as_external_data=is_large, location=location)


def _append_loss(builder: Builder, loss: Block, operands: list[str]) -> list[str]:
    try:
        inspect.signature(loss.build).bind(*operands)
    except TypeError:
        raise RuntimeException(
            f"the loss cannot take {operands}; choose its operands with loss_input_names"
        ) from None
    with building(builder):
        results = loss(*operands)
    return [results] if isinstance(results, str) else list(results)


def add_loss(
    model: onnx.ModelProto, loss: Block, operands: list[str] | None, additional: list[str]
) -> None:
    """Makes the loss the first output, and `additional` the others."""
    builder = Builder(model)
    names = _append_loss(builder, loss, operands or [output.name for output in model.graph.output])
    outputs = [builder.described(name) for name in dict.fromkeys(names + additional)]
    # The former outputs keep their declarations, for whoever exports them later.
    described = {value.name for value in (*model.graph.value_info, *outputs)}
    model.graph.value_info.extend(v for v in model.graph.output if v.name not in described)
    del model.graph.output[:]
    model.graph.output.extend(outputs)


def take_parameters(
    model: onnx.ModelProto, trained: set[str], frozen: set[str]
) -> dict[str, NDArray[Any]]:
    """Turns these initializers into inputs, and returns their values."""
    graph = model.graph
    if unknown := trained - {tensor.name for tensor in graph.initializer}:
        raise RuntimeException(f"requires_grad names what is no initializer: {sorted(unknown)}")
    inputs = {value.name for value in graph.input}
    values = {}
    for index in reversed(range(len(graph.initializer))):
        tensor = graph.initializer[index]
        if tensor.name in trained or tensor.name in frozen:
            values[tensor.name] = onnx.numpy_helper.to_array(tensor)
            del graph.initializer[index]
    values = dict(reversed(values.items()))
    for name, array in values.items():
        if name not in inputs:
            dtype = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.input.append(onnx.helper.make_tensor_value_info(name, dtype, array.shape))
    return values


def optimizer_model(optimizer: str) -> onnx.ModelProto:
    """It spells out the update. An Optimizer reads only its name, and runs a fused kernel."""
    name, graph = _OPTIMIZERS[optimizer]
    header = '<ir_version: 7, opset_import: ["": 13, "ai.onnx.preview.training": 1]>'
    model = onnx.parser.parse_model(f"{header} optimizer {graph}")
    onnx.helper.set_model_props(model, {OPTIMIZER_KEY: name})
    return model
