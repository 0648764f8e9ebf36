"""Options for loading and for running."""

import copy
import dataclasses
import enum
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import _core, _custom, _errors, _providers
from ._errors import InvalidArgument
from ._numbers import whole
from ._ort_value import OrtValue, checked
from ._providers import Choices, Provider, ProviderOptions

_DATA_FOLDER_KEY = "session.model_external_initializers_file_folder_path"
_NO_FALLBACK_KEY = "session.disable_cpu_ep_fallback"

# By domain and type.
Operators = Mapping[tuple[str, str], Callable[..., Any]]


class _Choice(enum.IntEnum):
    """A number that is printed by its name."""

    def __str__(self) -> str:
        return f"{type(self).__name__}.{self.name}"

    def __format__(self, form: str) -> str:
        return format(str(self), form)


class GraphOptimizationLevel(_Choice):
    """Azolla has two levels: ORT_DISABLE_ALL, and any of the others."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(_Choice):
    """Has no effect: nodes run one after another, each on all the threads."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(_Choice):
    """Has no effect."""

    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def _set_entry(entries: dict[str, str], key: str, value: str) -> None:
    if not isinstance(key, str) or not isinstance(value, str):
        raise TypeError("a config entry's key and value must be str")
    if not key:
        raise InvalidArgument("a config entry's key cannot be empty")
    entries[key] = value


def _get_entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise InvalidArgument(f'there is no config entry "{key}"')
    return entries[key]


def _table() -> Any:
    return dataclasses.field(default_factory=dict, init=False, repr=False)


@dataclasses.dataclass(slots=True, kw_only=True, eq=False)
class SessionOptions:
    """How to load a model.

    Attributes:
        intra_op_num_threads: The threads that one run may use; 0 or less means every core.
        graph_optimization_level: Whether the graph is rewritten and fused for speed.
        memory_limit: Bounds the bytes of one run's intermediate and output tensors; 0 means no
            bound.
        cache_folder: Where packed weights are kept, so that later loads only map them.
        enable_profiling: Whether runs are recorded until `InferenceSession.end_profiling`.
        profile_file_prefix: How the path of the profile begins.
        optimized_model_filepath: Where to save the model, as it is before Azolla's rewrites.
        log_severity_level: As `set_default_logger_severity`; -1 means the default.

    The other attributes are ONNX Runtime's, and have no effect.
    """

    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    memory_limit: int = 0
    cache_folder: str | os.PathLike[str] | None = None
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str | os.PathLike[str] = ""
    log_severity_level: int = -1

    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    inter_op_num_threads: int = 0
    log_verbosity_level: int = 0
    logid: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    _dims: dict[str, int] = _table()
    _denoted_dims: dict[str, int] = _table()
    _config: dict[str, str] = _table()
    _initializers: dict[str, OrtValue] = _table()
    _operators: dict[tuple[str, str], Callable[..., Any]] = _table()
    _choices: Choices = _table()

    def add_free_dimension_override_by_name(self, dim_name: str, dim_value: int) -> None:
        """Fixes the size of the inputs' axes that are called `dim_name`."""
        self._dims[dim_name] = whole("dim_value", dim_value)

    def add_free_dimension_override_by_denotation(self, dim_name: str, dim_value: int) -> None:
        """Fixes the size of the inputs' axes that have a denotation, such as "DATA_BATCH"."""
        self._denoted_dims[dim_name] = whole("dim_value", dim_value)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Sets one of ONNX Runtime's config entries. Those that Azolla lacks have no effect."""
        _set_entry(self._config, key, value)

    def get_session_config_entry(self, key: str) -> str:
        return _get_entry(self._config, key)

    def add_initializer(self, name: str, value: OrtValue) -> None:
        """Replaces the initializer of this name with a tensor of the same type and shape."""
        self._initializers[name] = checked(value)

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue]) -> None:
        """As `add_initializer`, for several."""
        self._initializers.update(zip(names, map(checked, values), strict=True))

    def add_provider(self, provider_name: str, provider_options: Mapping[str, Any]) -> None:
        """Asks for a provider, for the sessions that are given no `providers`."""
        self._choices.update(_providers.requested([provider_name], [provider_options], False))

    def has_providers(self) -> bool:
        return bool(self._choices)

    def register_custom_op(self, domain: str, op_type: str, function: Callable[..., Any]) -> None:
        """Has `function` compute the nodes of this domain and type.

        It takes the inputs by position, with None for an omitted one, and the attributes by
        keyword: a number or a str, or an array for a list or a tensor. It returns the output, or a
        tuple of them.
        """
        if not callable(function):
            raise TypeError(f"an operator must be callable, not {type(function).__name__}")
        self._operators[domain, op_type] = function

    def register_custom_ops_library(self, library_name: str) -> None:
        """Raises NotImplemented: such a library calls ONNX Runtime's C interface."""
        raise _errors.NotImplemented(
            f"{library_name} is built for ONNX Runtime; use SessionOptions.register_custom_op"
        )


def snapshot(options: SessionOptions | None) -> SessionOptions:
    """A copy that later changes to `options` leave alone."""
    if options is None:
        return SessionOptions()
    if not isinstance(options, SessionOptions):
        kind = type(options)
        raise TypeError(f"expected azolla.SessionOptions, got {kind.__module__}.{kind.__name__}")
    kept = copy.copy(options)
    for field in dataclasses.fields(kept):
        if not field.init:
            setattr(kept, field.name, dict(getattr(kept, field.name)))
    return kept


def usable_providers(options: SessionOptions, choices: Choices) -> Choices:
    """An unavailable provider is an error only where the CPU may not stand in for it."""
    fall_back = options._config.get(_NO_FALLBACK_KEY) != "1"
    return _providers.usable(choices or options._choices, fall_back)


def operators_of(options: SessionOptions) -> Operators:
    return {key: _custom.adapt(function) for key, function in options._operators.items()}


def to_native(options: SessionOptions, usable: Choices, operators: Operators) -> _core.Options:
    threads = whole("intra_op_num_threads", options.intra_op_num_threads, bits=32)
    level = whole("graph_optimization_level", options.graph_optimization_level)
    memory_limit = whole("memory_limit", options.memory_limit)
    if memory_limit < 0:
        raise InvalidArgument(f"memory_limit cannot be {memory_limit}")
    native = _core.Options()
    native.set_threads(max(threads, 0))
    native.set_optimize(level != 0)
    native.set_profiling(bool(options.enable_profiling))
    native.set_memory_limit(memory_limit)
    native.set_cache_folder(os.fspath(options.cache_folder or ""))
    native.set_data_folder(options._config.get(_DATA_FOLDER_KEY, ""))
    for name, size in options._dims.items():
        native.set_dim(name, size)
    for denotation, size in options._denoted_dims.items():
        native.set_denoted_dim(denotation, size)
    for key, value in options._config.items():
        native.set_config(key, value)
    for name, tensor in options._initializers.items():
        native.set_initializer(name, tensor._tensor())
    for (domain, op_type), function in operators.items():
        native.add_operator(domain, op_type, function)
    for name, provider_options in usable.items():
        native.add_provider(name, list(provider_options.items()))
    return native


def native_options(
    sess_options: SessionOptions | None,
    providers: Sequence[Provider] | None,
    provider_options: ProviderOptions | None = None,
) -> _core.Options:
    """The native form of the arguments that an InferenceSession takes."""
    options = snapshot(sess_options)
    choices = _providers.requested(providers, provider_options, fall_back=True)
    return to_native(options, usable_providers(options, choices), operators_of(options))


class RunOptions(_core.RunOptions):
    """Controls runs. Setting `terminate` from any thread stops those that were given it.

    The other attributes are ONNX Runtime's, and have no effect.
    """

    log_severity_level: int
    log_verbosity_level: int
    logid: str
    only_execute_path_to_fetches: bool

    def __init__(self) -> None:
        super().__init__()
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False
        self._config: dict[str, str] = {}

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Only "disable_synchronize_execution_providers" has an effect."""
        _set_entry(self._config, key, value)

    def get_run_config_entry(self, key: str) -> str:
        return _get_entry(self._config, key)
