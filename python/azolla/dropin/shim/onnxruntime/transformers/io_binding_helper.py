"""Translates element types between ONNX, NumPy and PyTorch."""

from typing import Any

import numpy as np

from azolla import InferenceSession, NodeArg, _values

_CODES = {_values.type_text(code): code for code in _values.CODE_BY_NAME.values()}


def _type_of(arguments: list[NodeArg], name: str, noun: str) -> str:
    for argument in arguments:
        if argument.name == name:
            return argument.type
    raise ValueError(f'the model has no {noun} "{name}"')


def _types_by_name(session: InferenceSession) -> dict[str, str]:
    return {x.name: x.type for x in [*session.get_inputs(), *session.get_outputs()]}


class TypeHelper:
    """An "ort type" is a text such as "tensor(float)". A type with no match is a ValueError."""

    @staticmethod
    def get_input_type(ort_session: InferenceSession, name: str) -> str:
        return _type_of(ort_session.get_inputs(), name, "input")

    @staticmethod
    def get_output_type(ort_session: InferenceSession, name: str) -> str:
        return _type_of(ort_session.get_outputs(), name, "output")

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        if ort_type not in _CODES:
            raise ValueError(f"{ort_type} is not the type of a tensor")
        return _CODES[ort_type]

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        dtype = _values.numpy_dtype(TypeHelper.ort_type_to_onnx_type(ort_type))
        return bool if dtype.kind == "b" else dtype.type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return TypeHelper.numpy_type_to_torch_type(TypeHelper.ort_type_to_numpy_type(ort_type))

    @staticmethod
    def numpy_type_to_torch_type(numpy_type: Any) -> Any:
        import torch

        name = np.dtype(numpy_type).name
        if not isinstance(getattr(torch, name, None), torch.dtype):
            raise ValueError(f"PyTorch has no type {name}")
        return getattr(torch, name)

    @staticmethod
    def torch_type_to_numpy_type(torch_type: Any) -> Any:
        name = str(torch_type).removeprefix("torch.")
        if name not in _values.CODE_BY_NAME:
            raise ValueError(f"ONNX has no type {torch_type}")
        return TypeHelper.ort_type_to_numpy_type(_values.type_text(_values.CODE_BY_NAME[name]))

    @staticmethod
    def get_io_onnx_type_map(ort_session: InferenceSession) -> dict[str, int]:
        types = _types_by_name(ort_session)
        return {name: TypeHelper.ort_type_to_onnx_type(text) for name, text in types.items()}

    @staticmethod
    def get_io_numpy_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        types = _types_by_name(ort_session)
        return {name: TypeHelper.ort_type_to_numpy_type(text) for name, text in types.items()}

    @staticmethod
    def get_io_torch_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        types = _types_by_name(ort_session)
        return {name: TypeHelper.ort_type_to_torch_type(text) for name, text in types.items()}
