"""Converts the values that the native module does not take or give as they are."""

from __future__ import annotations

import enum
import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core

UNDEFINED = 0
STRING = 8

CODE_BY_NAME = {name: code for code in range(1, 256) if (name := _core.dtype_name(code))}

# Those that are not NumPy's name without its underscores.
_ONNX_NAMES = {
    "float32": "float",
    "float64": "double",
    "float4_e2m1fn": "float4e2m1",
    "float6_e2m3fn": "float6e2m3",
    "float6_e3m2fn": "float6e3m2",
    "float8_e8m0fnu": "float8e8m0",
}


class Kind(enum.IntEnum):
    """The C interface's azl_kind."""

    UNKNOWN = 0
    TENSOR = 1
    SEQUENCE = 2
    MAP = 3
    OPTIONAL = 4


class Type(NamedTuple):
    """What a model declares about a value."""

    text: str = ""
    kind: Kind = Kind.UNKNOWN
    dtype: int = UNDEFINED
    shape: list[int | str | None] | None = None
    element: Type | None = None

    @classmethod
    def from_native(cls, fields: _core._Type) -> Type:
        text, kind, dtype, shape, element = fields
        return cls(text, Kind(kind), dtype, shape, cls.from_native(element) if element else None)


@functools.cache
def numpy_dtype(code: int) -> np.dtype[Any]:
    if code == STRING:
        return np.dtype(object)
    name = _core.dtype_name(code)
    assert name is not None
    if name == "bool" or hasattr(np, name):
        return np.dtype(name)
    import ml_dtypes

    scalar_type: type[np.generic] = getattr(ml_dtypes, name)
    return np.dtype(scalar_type)


@functools.cache
def code_of(dtype: np.dtype[Any]) -> int:
    if dtype.kind in "OUST":
        return STRING
    if dtype.name not in CODE_BY_NAME:
        raise TypeError(f"ONNX has no type for an array of {dtype}")
    return CODE_BY_NAME[dtype.name]


def type_text(code: int) -> str:
    """A tensor's type as ONNX spells it."""
    name = _core.dtype_name(code) or "undefined"
    return f"tensor({_ONNX_NAMES.get(name, name.replace('_', ''))})"


def copy_to(device: _core.Device, tensor: _core.Value) -> _core.Value:
    copy = _core.Value.allocate(device, tensor.dtype, tensor.shape)
    copy.copy_from(tensor)
    return copy


def string_array(strings: list[str], shape: tuple[int, ...]) -> NDArray[Any]:
    return np.array(strings, object).reshape(shape)


def _regroup(fields: NDArray[Any], width: int, new_width: int) -> NDArray[np.uint8]:
    """Cuts a stream of `width`-bit fields, the first in the lowest bits, into other fields."""
    word_bits = math.lcm(width, new_width)
    word_type: Any = np.uint8 if word_bits == 8 else np.uint32
    per_word = word_bits // width
    padded = np.pad(fields & np.uint8((1 << width) - 1), (0, -fields.size % per_word))
    words = np.zeros(padded.size // per_word, word_type)
    for place in range(per_word):
        words |= padded[place::per_word].astype(word_type) << word_type(place * width)
    shifts = np.arange(0, word_bits, new_width, dtype=word_type)
    new_fields = (words[:, None] >> shifts) & word_type((1 << new_width) - 1)
    return np.asarray(new_fields, np.uint8).ravel()


def unpack(packed: Any, code: int, shape: tuple[int, ...]) -> NDArray[Any]:
    """ONNX packs the types under 8 bits, while ml_dtypes gives each element a byte."""
    elements = _regroup(np.frombuffer(packed, np.uint8), 8, _core.dtype_bits(code))
    return elements[: math.prod(shape)].view(numpy_dtype(code)).reshape(shape)


def _from_literal(value: Any, code: int) -> NDArray[Any]:
    """Python numbers and lists have no type of their own, and take the declared one."""
    if code == STRING:
        return np.array(value, object)
    natural = np.asarray(value)
    if code == UNDEFINED or natural.dtype.kind in "US":
        return natural
    dtype = numpy_dtype(code)
    if "float" in dtype.name or "complex" in dtype.name:
        if natural.dtype.kind == "O" or (natural.dtype.kind == "c" and dtype.kind != "c"):
            raise TypeError("got a list of other things")
        return natural.astype(dtype)
    converted = np.array(value, dtype)
    if not np.array_equal(converted.astype(natural.dtype), natural):
        raise ValueError(f"got numbers that {dtype} cannot hold")
    return converted


def _objects_as_strings(array: NDArray[Any]) -> _core.Value:
    """A column of a data frame may hold NaN or numbers, which ONNX Runtime takes by their text."""
    items = [x if isinstance(x, str | bytes) else str(x) for x in array.ravel().tolist()]
    return _core.Value.strings(items, array.shape)


def _tensor(value: Any, declared: int) -> _core.Value:
    is_literal = isinstance(value, list | tuple | range | int | float | complex | str | bytes)
    if is_literal and not isinstance(value, np.generic):
        array = _from_literal(value, declared)
    else:
        array = np.asarray(value)
        if declared == STRING and array.dtype.kind == "O":
            return _objects_as_strings(array)
    code = code_of(array.dtype)
    if code == STRING:
        return _core.Value.strings(array.ravel().tolist(), array.shape)
    dense = np.require(array, numpy_dtype(code), ["C_CONTIGUOUS", "ALIGNED"])
    if (bits := _core.dtype_bits(code)) < 8:
        dense = _regroup(dense.ravel().view(np.uint8), bits, 8)
    return _core.Value.tensor(dense, code, array.shape)


def to_native(value: Any, declared: Type) -> _core.Value:
    """Raises TypeError, ValueError or OverflowError if `value` cannot be of that kind."""
    element = declared.element or Type()
    if declared.kind == Kind.OPTIONAL:
        return to_native(value, element)
    if isinstance(value, Mapping) and declared.kind in (Kind.MAP, Kind.UNKNOWN):
        keys = _tensor(list(value.keys()), declared.dtype)
        return _core.Value.map(keys, _tensor(list(value.values()), element.dtype))
    if isinstance(value, list | tuple) and declared.kind in (Kind.SEQUENCE, Kind.UNKNOWN):
        return _core.Value.sequence(tuple(to_native(item, element) for item in value))
    if declared.kind in (Kind.MAP, Kind.SEQUENCE):
        raise TypeError(f"got an object of type {type(value).__name__}")
    return _tensor(value, declared.dtype)
