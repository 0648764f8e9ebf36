"""A checkpoint in memory."""

from __future__ import annotations

import dataclasses
import os
from typing import Any

from numpy.typing import NDArray

from .. import _core, _values
from .._errors import InvalidArgument
from .._source import model_source

Path = str | bytes | os.PathLike[str]


def path_text(path: Path) -> str:
    return str(model_source(os.fsdecode(path)))


def native_tensor(value: object, what: str, dtype: int = _values.UNDEFINED) -> _core.Value:
    """Lists and numbers take `dtype`, and arrays keep their own."""
    try:
        return _values.to_native(value, _values.Type(kind=_values.Kind.TENSOR, dtype=dtype))
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidArgument(f"{what} must be a tensor: {error}") from None


@dataclasses.dataclass(eq=False)
class Checkpoint:
    """The tensors and the metadata of a checkpoint file, to read or make one without a model."""

    tensors: dict[str, NDArray[Any]] = dataclasses.field(default_factory=dict)
    metadata: dict[str, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> Checkpoint:
        """Reads a file, and checks its version and its checksum."""
        return cls(*_core.read_checkpoint(path_text(path)))

    def save(self, path: Path) -> None:
        """Writes a file, which appears whole or not at all."""
        _core.write_checkpoint(path_text(path), self._native_tensors(), self.metadata)

    def _native_tensors(self) -> dict[str, _core.Value]:
        return {name: native_tensor(array, f'"{name}"') for name, array in self.tensors.items()}
