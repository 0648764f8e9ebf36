"""The ONNX models among the artifacts."""

import os
from typing import Any

import onnx
import onnx.parser
import onnx.version_converter
from numpy.typing import NDArray

from .._errors import RuntimeException
from .api import OPTIMIZER_KEY

_CROSS_ENTROPY_SINCE = 12

# Of the prediction x and the target t.
_LOSSES = {
    "CrossEntropyLoss": "loss = SoftmaxCrossEntropyLoss(x, t)",
    "MSELoss": "error = Sub(x, t) each = Mul(error, error) loss = ReduceMean<keepdims=0>(each)",
    "L1Loss": "error = Sub(x, t) each = Abs(error) loss = ReduceMean<keepdims=0>(each)",
    "BCEWithLogitsLoss": """
        negated = Neg(x) soft = Softplus(negated) product = Mul(x, t) linear = Sub(x, product)
        each = Add(linear, soft) loss = ReduceMean<keepdims=0>(each)""",
}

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


def _value_names(graph: onnx.GraphProto) -> set[str]:
    names = {name for node in graph.node for name in node.output}
    return names | {value.name for value in graph.input} | {t.name for t in graph.initializer}


def _described(model: onnx.ModelProto, name: str) -> onnx.ValueInfoProto:
    """What the model says of a value, or else what can be inferred."""
    if name not in _value_names(model.graph):
        raise RuntimeException(f'the model has no value "{name}"')
    described = onnx.ValueInfoProto(name=name)
    for infers in (False, True):
        graph = (onnx.shape_inference.infer_shapes(model) if infers else model).graph
        for known in (*graph.output, *graph.value_info, *graph.input):
            if known.name == name and not described.type.tensor_type.HasField("shape"):
                described.CopyFrom(known)
        if described.type.tensor_type.HasField("shape"):
            break
    return described


def _add_target(model: onnx.ModelProto, prediction: str, name: str, is_labels: bool) -> None:
    target = _described(model, prediction)
    target.name = name
    declared = target.type.tensor_type
    if is_labels:
        del declared.shape.dim[1:2]
    declared.elem_type = (
        onnx.TensorProto.INT64 if is_labels else declared.elem_type or onnx.TensorProto.FLOAT
    )
    model.graph.input.append(target)


def _append_loss(model: onnx.ModelProto, loss: str, operands: list[str]) -> onnx.ValueInfoProto:
    if len(operands) > 2:
        raise RuntimeException(
            f"choose the operands of the loss among {operands} with loss_input_names"
        )
    is_labels = loss == "CrossEntropyLoss"
    opset = max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    if is_labels and opset < _CROSS_ENTROPY_SINCE:
        model.CopyFrom(onnx.version_converter.convert_version(model, _CROSS_ENTROPY_SINCE))
    prediction, target = [*operands, "labels" if is_labels else "target"][:2]
    dtype = _described(model, prediction).type.tensor_type.elem_type or onnx.TensorProto.FLOAT
    taken = _value_names(model.graph)
    if target not in taken:
        _add_target(model, prediction, target, is_labels)

    prefix = "onnx::"
    while any(name.startswith(prefix + "loss") for name in taken):
        prefix += "_"
    names = {"x": prediction, "t": target, "loss": prefix + "loss"}
    for node in onnx.parser.parse_graph(f"loss () => () {{ {_LOSSES[loss]} }}").node:
        for values in (node.input, node.output):
            values[:] = [names.get(name, f"{prefix}loss.{name}") for name in values]
        model.graph.node.append(node)
    return onnx.helper.make_tensor_value_info(names["loss"], dtype, [])


def add_loss(
    model: onnx.ModelProto, loss: str | None, operands: list[str] | None, additional: list[str]
) -> None:
    """Makes the loss the first output, and `additional` the others."""
    operands = operands or [output.name for output in model.graph.output]
    if loss is None:
        outputs = [_described(model, name) for name in operands]
    else:
        outputs = [_append_loss(model, loss, operands)]
    for name in additional:
        if all(output.name != name for output in outputs):
            outputs.append(_described(model, name))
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
