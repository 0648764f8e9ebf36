"""Calls a Python function as an operator."""

from collections.abc import Callable
from typing import Any

from . import _core, _values


def adapt(function: Callable[..., Any]) -> "_core._Operator":
    """The form in which the native module calls `function`."""

    def run(inputs: list[Any], attributes: dict[str, Any], count: int) -> list[_core.Value | None]:
        keywords = {name: x.item() if x.ndim == 0 else x for name, x in attributes.items()}
        returned = function(*inputs, **keywords)
        # For a node with one output, a list is a sequence.
        is_several = isinstance(returned, tuple) or (count > 1 and isinstance(returned, list))
        results = returned if is_several else [returned]
        if len(results) < count:
            raise ValueError(f"the node has {count} outputs, but the function gave {len(results)}")
        return [
            None if x is None else _values.to_native(x, _values.Type()) for x in results[:count]
        ]

    return run
