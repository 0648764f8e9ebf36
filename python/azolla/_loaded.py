"""One load of a model: the native session, and what Python needs in order to feed it."""

import functools
import weakref
from collections.abc import Mapping
from typing import Any

from . import _core, _dlpack, _options, _providers, _values
from ._errors import InvalidArgument
from ._options import RunOptions, SessionOptions
from ._ort_value import OrtValue
from ._signature import NodeArg

_NO_WAITING_KEY = "disable_synchronize_execution_providers"


class Loaded(_core.Session):
    def __init__(
        self, source: str | bytes, options: SessionOptions, providers: _providers.Choices
    ) -> None:
        # Held here, where the garbage collector sees them: they may refer to the session's owner.
        self._operators = _options.operators_of(options)
        proxies = {key: weakref.proxy(function) for key, function in self._operators.items()}
        super().__init__(source, _options.to_native(options, providers, proxies))

        inputs = self.declared_inputs()
        self._inputs = [(name, _values.Type.from_native(fields)) for name, fields, _ in inputs]
        self._input_names = {name for name, _ in self._inputs}
        self._output_types = {name: fields[0] for name, fields, _ in self.declared_outputs()}
        self.output_names = list(self._output_types)

        arguments = [NodeArg(name, declared) for name, declared in self._inputs]
        required_count = sum(not has_default for _, _, has_default in inputs)
        self.required_inputs = arguments[:required_count]
        self.overridable_inputs = arguments[required_count:]

    @functools.cached_property
    def outputs(self) -> list[NodeArg]:
        inferred = self.inferred_outputs()
        return [NodeArg(name, _values.Type.from_native(fields)) for name, fields, _ in inferred]

    def check_input_name(self, name: str) -> None:
        if name not in self._input_names:
            known = ", ".join(f'"{other}"' for other, _ in self._inputs)
            raise InvalidArgument(f'the model has no input "{name}"; it has {known or "none"}')

    def run_for_values(
        self,
        names: list[str],
        feed: Mapping[str, Any],
        targets: list[_core.Value | _core.Device],
        run_options: RunOptions | None,
    ) -> list[OrtValue]:
        """`targets` has a tensor to fill, or the device for a new value, for each of `names`."""
        wait = run_options is None or run_options._config.get(_NO_WAITING_KEY) != "1"
        values = self.run_to(names, feed, targets, run_options, wait)
        types = (self._output_types.get(name, "") for name in names)
        return list(map(OrtValue, values, types))

    # The native runs call these two for whatever is not a dict of plain arrays.

    def as_feed(self, input_feed: object) -> dict[str, Any]:
        if not isinstance(input_feed, Mapping):
            raise TypeError(f"input_feed must be a dict, not {type(input_feed).__name__}")
        return dict(input_feed)

    def convert_input(self, index: int, value: object) -> _core.Value | None:
        if isinstance(value, OrtValue):
            return value._value
        name, declared = self._inputs[index]
        try:
            if _dlpack.is_on_device(value):
                return _dlpack.from_dlpack(value)
            return _values.to_native(value, declared)
        except (TypeError, ValueError, OverflowError) as error:
            raise InvalidArgument(f'input "{name}" must be {declared.text}: {error}') from None
