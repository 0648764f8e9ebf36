"""Azolla behind the `onnx.backend` interface. This module needs the onnx package."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnx.backend.base

from ._errors import InvalidArgument
from ._options import SessionOptions
from ._providers import Provider
from ._session import InferenceSession

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run",
    "run_model",
    "run_node",
    "supports_device",
]


class BackendRep(onnx.backend.base.BackendRep):
    """A prepared model."""

    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        inputs = [*session.get_inputs(), *session.get_overridable_initializers()]
        self._input_names = [argument.name for argument in inputs]
        output_names = [argument.name for argument in session.get_outputs()]
        self._outputs = onnx.backend.base.namedtupledict("Outputs", output_names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list in the model's order, a dict by name, or the only input by itself.

        The outputs can be indexed by position or by name.
        """
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) > len(self._input_names):
                raise InvalidArgument(
                    f"got {len(values)} inputs, but the model has {len(self._input_names)}"
                )
            inputs = dict(zip(self._input_names, values, strict=False))
        return self._outputs(*self._session.run(None, inputs))


class Backend(onnx.backend.base.Backend):
    """The module has its methods as functions too, so either can be given to a test runner."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.split(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        return cls.supports_device(device)

    @classmethod
    def prepare(
        cls,
        model: onnx.ModelProto | str | bytes | os.PathLike[str],
        device: str = "CPU",
        *,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        **kwargs: Any,
    ) -> BackendRep:
        """Loads a model. Other keywords, such as a test's tolerances, are ignored."""
        if not cls.supports_device(device):
            raise InvalidArgument(f'the device must be "CPU", not "{device}"')
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        return BackendRep(InferenceSession(source, sess_options, providers))

    @classmethod
    def run_model(
        cls, model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any
    ) -> tuple[Any, ...]:
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: object = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node on arrays, at the keyword `opset_version` or else the newest opset."""
        names = [name for name in node.input if name]
        feeds = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True)}
        declared = [
            onnx.helper.make_tensor_value_info(
                name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            for name, array in feeds.items()
        ]
        results = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
        version = kwargs.get("opset_version") or _newest_version(node)
        model = onnx.helper.make_model(
            onnx.helper.make_graph([node], "node", declared, results),
            opset_imports=[onnx.helper.make_opsetid(node.domain, version)],
        )
        return cls.run_model(model, feeds, device, **kwargs)


def _newest_version(node: onnx.NodeProto) -> int:
    if not onnx.defs.has(node.op_type, node.domain):
        return 1
    return int(onnx.defs.get_schema(node.op_type, domain=node.domain).since_version)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run = run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
