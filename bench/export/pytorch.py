"""One calling convention for PyTorch's two ONNX exporters."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

import torch

Exporter = Literal["TorchScript", "dynamo"]

_OPSETS = {"TorchScript": 17, "dynamo": 20}


class Input(NamedTuple):
    """An example tensor and the names of its dynamic axes.

    Dynamo fixes an axis whose example size is 0 or 1, so dynamic axes need a size of 2 or more.
    """

    example: torch.Tensor
    axes: dict[int, str]


def export(
    path: Path,
    exporter: Exporter,
    model: torch.nn.Module,
    inputs: dict[str, Input],
    outputs: dict[str, dict[int, str]],
    call: Callable[..., Any] | None = None,
) -> str:
    """Writes `call(*inputs)`, by default `model(*inputs)`, and describes how it was exported.

    Dynamo exports keep their weights in an external data file.
    """
    options: dict[str, Any]
    if exporter == "dynamo":
        dynamic = torch.export.Dim.DYNAMIC
        shapes = tuple(dict.fromkeys(item.axes, dynamic) for item in inputs.values())
        options = {"dynamo": True, "external_data": True, "dynamic_shapes": (shapes,)}
    else:
        axes = {name: item.axes for name, item in inputs.items()} | outputs
        options = {"dynamo": False, "dynamic_axes": axes}
    with torch.no_grad():
        torch.onnx.export(
            _Positional(model, call or model).eval(),
            tuple(item.example for item in inputs.values()),
            str(path),
            input_names=list(inputs),
            output_names=list(outputs),
            opset_version=_OPSETS[exporter],
            verbose=False,
            **options,
        )
    return f"PyTorch {torch.__version__}, {exporter} exporter, opset {_OPSETS[exporter]}"


class _Positional(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """Owns a model's parameters while giving it a flat signature of tensors."""

    def __init__(self, model: torch.nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model = model
        self.call = functools.partial(call)  # Wrapped, lest a module be registered twice.

    def forward(self, *tensors: torch.Tensor) -> Any:
        return self.call(*tensors)
