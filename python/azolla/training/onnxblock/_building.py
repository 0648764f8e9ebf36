"""The model that blocks are adding their nodes to."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..._errors import RuntimeException

if TYPE_CHECKING:
    from .._onnx_builder import Builder

_BUILDER: contextvars.ContextVar[Builder | None] = contextvars.ContextVar("builder", default=None)


@contextlib.contextmanager
def building(chosen: Builder) -> Iterator[None]:
    token = _BUILDER.set(chosen)
    try:
        yield
    finally:
        _BUILDER.reset(token)


def builder() -> Builder:
    current = _BUILDER.get()
    if current is None:
        raise RuntimeException("a block can only be called within generate_artifacts")
    return current
