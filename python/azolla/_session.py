"""A loaded model."""

import datetime
import functools
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from . import _background, _core, _dlpack, _log, _options, _providers, _source, _values
from ._errors import InvalidArgument
from ._io_binding import IOBinding
from ._options import RunOptions, SessionOptions
from ._ort_value import OrtValue
from ._providers import Provider, ProviderOptions
from ._signature import ModelMetadata, NodeArg, metadata_of, node_arg

_HOST = _core.Device("cpu", 0)
_NO_WAITING_KEY = "disable_synchronize_execution_providers"

# Computed from the native session when first needed.
_CACHED_ATTRIBUTES = ("_outputs_meta", "_model_meta", "_model_bytes")


class State(_core.State):
    """One stream of runs, in which outputs feed the next run's inputs without being copied.

    It comes from `InferenceSession.create_state`, and serves one thread at a time.
    """

    def __init__(self, session: _core.Session, links: Mapping[str, str] | None = None) -> None:
        super().__init__(session, dict(links or {}))
        self._session = session


class InferenceSession(_core.Session):
    """A loaded model. `run` comes from the native base class, so that a call costs little.

    The attributes that begin with `_model`, `_provider` or `_sess`, or end in `_meta`, have the
    names that they have in ONNX Runtime, since libraries read them.
    """

    __profile_path = ""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: ProviderOptions | None = None,
        **kwargs: Any,
    ) -> None:
        """Loads a model. A provider that is unavailable is left out, with a warning.

        With the keyword `enable_fallback=False`, malformed `providers` are an error and not a
        warning. Other keywords have no effect.
        """
        super().__init__()
        source = _source.model_source(path_or_bytes)
        self._model_path = source if isinstance(source, str) else None
        self._sess_options = _options.snapshot(sess_options)
        self._enable_fallback = bool(int(kwargs.get("enable_fallback", True)))
        self.__load(
            source, _providers.requested(providers, provider_options, self._enable_fallback)
        )
        if self._sess_options.optimized_model_filepath:
            self._native_save(os.fspath(self._sess_options.optimized_model_filepath))

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that have no default in the model."""
        return list(self._inputs_meta)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default in the model, which a run may override."""
        return [node_arg(*fields) for fields in self._declared_inputs[len(self._inputs_meta) :]]

    def get_outputs(self) -> list[NodeArg]:
        """The outputs as the model declares them, with what it leaves open inferred."""
        return list(self._outputs_meta)

    def get_modelmeta(self) -> ModelMetadata:
        """The model's descriptive fields and its own metadata."""
        return self._model_meta

    def get_session_options(self) -> SessionOptions:
        """The options as they were when the model was loaded."""
        return self._sess_options

    def get_providers(self) -> list[str]:
        """The providers in use, in order of preference."""
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """The options that each provider in use was given."""
        return self._provider_options

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: ProviderOptions | None = None,
    ) -> None:
        """Loads the model again for other providers. If that fails, the session is as it was."""
        choices = _providers.requested(providers, provider_options, fall_back=False)
        files = {} if self.__origin.is_unchanged() else self.__files()
        with _source.source_again(self.__origin, files) as source:
            self.__load(source, choices)

    def disable_fallback(self) -> None:
        """Has no effect: a run that fails is never tried again on another provider."""

    def enable_fallback(self) -> None:
        """Has no effect, as `disable_fallback` has none."""

    def get_plan(self) -> str:
        """The graph that runs, one node a line. The form may change between releases."""
        return self._native_plan()

    def create_state(self, links: Mapping[str, str] | None = None) -> State:
        """Starts a stream of runs. `links` gives the input that each kept output feeds.

        Without them, every output "present..." feeds the input "past_key_values..." or "past..."
        that has the same ending.
        """
        return State(self, links)

    def run_with_ort_values(
        self,
        output_names: Iterable[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        """As `run`, with OrtValues for inputs and for results, which are on the host."""
        names = list(output_names or self.__output_types)
        values = self._run_to(names, input_dict_ort_values, [_HOST] * len(names), run_options)
        return list(map(self._wrap_output, names, values))

    def run_async(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Starts a run on another thread, which then calls `callback(results, user_data, error)`.

        `error` is "" after a success, and `results` is empty after a failure.
        """
        feed = self._as_feed(input_feed)
        names = list(output_names or [])
        for argument in self._inputs_meta:
            if argument.name not in feed and not argument.type.startswith("optional"):
                raise InvalidArgument(f'the input "{argument.name}" is missing')

        def work() -> None:
            try:
                results, problem = _core.Session.run(self, names, feed, run_options), ""
            except Exception as error:
                results, problem = [], str(error)
            callback(results, user_data, problem)

        _background.start(work)

    def io_binding(self) -> IOBinding:
        """A new, empty binding for `run_with_iobinding`."""
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        """Runs the model on the bound inputs, for the bound outputs."""
        iobinding._run(self, run_options)

    def end_profiling(self) -> str:
        """Writes the profile as a Chrome trace, and gives its path; "" if there is none open."""
        if path := self.__profile_path:
            self._native_end_profiling(os.path.join(self.__profile_folder, path))
            self.__profile_path = ""
        return path

    def get_profiling_start_time_ns(self) -> int:
        """When the profile began, by `time.time_ns`; 0 without one."""
        return self._profiling_start_time_ns

    def __del__(self) -> None:
        if self.__profile_path:
            self.end_profiling()

    def __getstate__(self) -> dict[str, Any]:
        """Holds the whole model, so that it can be loaded on a machine that lacks its files."""
        attributes = {
            key: value for key, value in vars(self).items() if key not in _CACHED_ATTRIBUTES
        }
        return {"attributes": attributes, "files": self.__files()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        _core.Session.__init__(self)
        vars(self).update(state["attributes"])
        self.__profile_path = ""
        with _source.source_again(self.__origin, state["files"]) as source:
            self.__load(source, self.__choices)

    def __load(self, source: str | bytes, choices: _providers.Choices) -> None:
        start = time.time_ns()
        options = self._sess_options
        usable = _options.usable_providers(options, choices)
        self._native_load(source, _options.to_native(options, usable))
        self.__origin = _source.Origin.of(source, self._native_files(False))
        self.__choices = choices
        self._providers = self._native_providers()
        self._provider_options = _providers.in_use(self._providers, usable)
        self.__read_signature()
        self._profiling_start_time_ns = start if options.enable_profiling else 0
        if options.enable_profiling:
            moment = datetime.datetime.now().strftime("%Y-%m-%d_%H-%M-%S_%f")
            self.__profile_path = f"{options.profile_file_prefix}_{moment}.json"
            self.__profile_folder = os.getcwd()
        milliseconds = (time.time_ns() - start) / 1e6
        what = f"{self._model_path or 'a model in memory'} on {', '.join(self._providers)}"
        _log.write(_log.INFO, f"loaded {what} in {milliseconds:.0f} ms", options.log_severity_level)

    def __read_signature(self) -> None:
        inputs = self._native_inputs()
        self._declared_inputs = [(name, _values.Type.from_native(x)) for name, x, _ in inputs]
        required_count = sum(not has_default for _, _, has_default in inputs)
        self._inputs_meta = [node_arg(*fields) for fields in self._declared_inputs[:required_count]]
        self.__input_names = {name for name, _, _ in inputs}
        self.__output_types = {name: fields[0] for name, fields, _ in self._native_outputs()}
        for name in _CACHED_ATTRIBUTES:
            vars(self).pop(name, None)

    @functools.cached_property
    def _outputs_meta(self) -> list[NodeArg]:
        outputs = self._native_inferred_outputs()
        return [node_arg(name, _values.Type.from_native(fields)) for name, fields, _ in outputs]

    @functools.cached_property
    def _model_meta(self) -> ModelMetadata:
        return metadata_of(self)

    @functools.cached_property
    def _model_bytes(self) -> bytes | None:
        return self.__files()[""] if self._model_path is None else None

    def __files(self) -> _source.Files:
        self.__origin.check_not_overwritten()
        return self._native_files(True)

    def _check_input_name(self, name: str) -> None:
        if name not in self.__input_names:
            known = ", ".join(f'"{other}"' for other, _ in self._declared_inputs)
            raise InvalidArgument(f'the model has no input "{name}"; it has {known or "none"}')

    def _run_to(
        self,
        names: list[str],
        feed: Mapping[str, Any],
        targets: list[_core.Value | _core.Device],
        run_options: RunOptions | None,
    ) -> list[_core.Value | None]:
        wait = run_options is None or run_options._config.get(_NO_WAITING_KEY) != "1"
        return self._native_run_to(names, feed, targets, run_options, wait)

    def _wrap_output(self, name: str, value: _core.Value | None) -> OrtValue:
        return OrtValue(value, self.__output_types.get(name, ""))

    # The native `run` calls these two for whatever is not a dict of plain arrays.

    def _as_feed(self, input_feed: object) -> dict[str, Any]:
        if not isinstance(input_feed, Mapping):
            raise TypeError(f"input_feed must be a dict, not {type(input_feed).__name__}")
        return dict(input_feed)

    def _convert_input(self, index: int, value: object) -> _core.Value | None:
        if isinstance(value, OrtValue):
            return value._value
        name, declared = self._declared_inputs[index]
        try:
            if _dlpack.is_on_device(value):
                return _dlpack.from_dlpack(value)
            return None if value is None else _values.to_native(value, declared)
        except (TypeError, ValueError, OverflowError) as error:
            raise InvalidArgument(f'input "{name}" must be {declared.text}: {error}') from None
