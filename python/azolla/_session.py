"""A loaded model and what it says about itself."""

import dataclasses
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from . import _core, _values
from ._errors import AzollaError, InvalidArgument
from ._options import SessionOptions

Provider = str | tuple[str, Mapping[str, Any]]


@dataclasses.dataclass(frozen=True)
class NodeArg:
    """An input or an output.

    Attributes:
        name: Its name in the model.
        type: As ONNX spells it, such as "tensor(float)".
        shape: For each axis a size, a name or None. Empty also where the rank is not declared.
    """

    name: str
    type: str
    shape: list[int | str | None]


@dataclasses.dataclass(frozen=True)
class ModelMetadata:
    """The descriptive fields of a model."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def get_available_providers() -> list[str]:
    """The names of the providers that can be used on this machine."""
    return [name for name, problem in _core.provider_problems().items() if problem is None]


def _usable_providers(
    providers: Sequence[Provider], provider_options: Sequence[Mapping[str, Any]] | None
) -> dict[str, dict[str, str]]:
    if isinstance(providers, str):
        raise TypeError("providers must be a list, not a str")
    usable: dict[str, dict[str, str]] = {}
    for index, item in enumerate(providers):
        given = provider_options[index] if provider_options else {}
        name, options = (item, given) if isinstance(item, str) else item
        try:
            _core.check_provider(name)
            usable.setdefault(name, {str(key): str(value) for key, value in options.items()})
        except AzollaError as error:
            warnings.warn(f"{name} is not used: {error}", stacklevel=3)
    return usable


def _model_source(path_or_bytes: object) -> str | bytes:
    if isinstance(path_or_bytes, bytes | bytearray | memoryview):
        return bytes(path_or_bytes)
    if not isinstance(path_or_bytes, str | os.PathLike):
        raise TypeError(f"expected a path or bytes, got {type(path_or_bytes).__name__}")
    path = os.fsdecode(path_or_bytes)
    if "\0" in path:
        raise InvalidArgument("a path cannot hold a null character")
    return path


def _node_arg(name: str, declared: _values.Type) -> NodeArg:
    is_optional = declared.kind == _values.Kind.OPTIONAL
    shaped = declared.element if is_optional and declared.element else declared
    return NodeArg(name, declared.text, list(shaped.shape or []))


class State(_core.State):
    """One stream of runs, in which outputs feed the next run's inputs without being copied.

    It comes from `InferenceSession.create_state`, and serves one thread at a time.
    """

    def __init__(self, session: _core.Session, links: Mapping[str, str] | None = None) -> None:
        super().__init__(session, dict(links or {}))
        self._session = session


class InferenceSession(_core.Session):
    """A loaded model. `run` comes from the native base class, so that a call costs little."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Loads a model. A provider that is unavailable is left out, with a warning."""
        options = (sess_options or SessionOptions())._to_native()
        for name, chosen in _usable_providers(providers or [], provider_options).items():
            options.add_provider(name, list(chosen.items()))
        super().__init__(_model_source(path_or_bytes), options)
        self._declared_inputs = [
            (name, _values.Type.from_native(fields), has_default)
            for name, fields, has_default in self._native_inputs()
        ]
        self._declared_outputs = [
            (name, _values.Type.from_native(fields)) for name, fields, _ in self._native_outputs()
        ]

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that have no default in the model."""
        inputs = self._declared_inputs
        return [_node_arg(name, declared) for name, declared, default in inputs if not default]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default in the model, which a run may override."""
        inputs = self._declared_inputs
        return [_node_arg(name, declared) for name, declared, default in inputs if default]

    def get_outputs(self) -> list[NodeArg]:
        """The outputs, as the model declares them."""
        return [_node_arg(name, declared) for name, declared in self._declared_outputs]

    def get_providers(self) -> list[str]:
        """The providers in use, in order of preference."""
        return self._native_providers()

    def get_modelmeta(self) -> ModelMetadata:
        """The model's descriptive fields and its own metadata."""
        return ModelMetadata(
            producer_name=self._native_property("producer_name"),
            graph_name=self._native_property("graph_name"),
            domain=self._native_property("domain"),
            description=self._native_property("description"),
            graph_description=self._native_property("graph_description"),
            version=int(self._native_property("version")),
            custom_metadata_map=self._native_metadata(),
        )

    def get_plan(self) -> str:
        """The graph that runs, one node a line. The form may change between releases."""
        return self._native_plan()

    def create_state(self, links: Mapping[str, str] | None = None) -> State:
        """Starts a stream of runs. `links` gives the input that each kept output feeds.

        Without them, every output "present..." feeds the input "past_key_values..." or "past..."
        that has the same ending.
        """
        return State(self, links)

    # The native `run` calls these two for whatever is not a dict of plain arrays.

    def _as_feed(self, input_feed: object) -> dict[str, Any]:
        if not isinstance(input_feed, Mapping):
            raise TypeError(f"input_feed must be a dict, not {type(input_feed).__name__}")
        return dict(input_feed)

    def _convert_input(self, index: int, value: object) -> _core.Value | None:
        name, declared, _ = self._declared_inputs[index]
        try:
            return None if value is None else _values.to_native(value, declared)
        except (TypeError, ValueError, OverflowError) as error:
            raise InvalidArgument(f'input "{name}" must be {declared.text}: {error}') from None
