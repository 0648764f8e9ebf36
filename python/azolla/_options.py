"""Options for loading and for running."""

import enum
import os

from . import _core
from ._errors import InvalidArgument


class GraphOptimizationLevel(enum.IntEnum):
    """Azolla has two levels: ORT_DISABLE_ALL, and any of the others."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class SessionOptions:
    """How to load a model.

    Attributes:
        intra_op_num_threads: The threads that one run may use; 0 means every core.
        graph_optimization_level: Whether the graph is rewritten and fused for speed.
        memory_limit: Bounds the bytes of one run's intermediate and output tensors; 0 means no
            bound.
        cache_folder: Where packed weights are kept, so that later loads only map them.
    """

    def __init__(self) -> None:
        self.intra_op_num_threads = 0
        self.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
        self.memory_limit = 0
        self.cache_folder: str | os.PathLike[str] | None = None
        self._dims: dict[str, int] = {}
        self._config: dict[str, str] = {}

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Sets one of ONNX Runtime's config entries."""
        self._config[key] = value

    def add_free_dimension_override_by_name(self, dim_name: str, dim_value: int) -> None:
        """Fixes the size of the inputs' axes that are called `dim_name`."""
        self._dims[dim_name] = dim_value

    def _to_native(self) -> _core.Options:
        if self.memory_limit < 0:
            raise InvalidArgument(f"memory_limit cannot be {self.memory_limit}")
        options = _core.Options()
        options.set_threads(self.intra_op_num_threads)
        options.set_optimize(int(self.graph_optimization_level) != 0)
        options.set_memory_limit(int(self.memory_limit))
        options.set_cache_folder(os.fspath(self.cache_folder or ""))
        for name, size in self._dims.items():
            options.set_dim(name, size)
        for key, value in self._config.items():
            options.set_config(key, value)
        return options


class RunOptions(_core.RunOptions):
    """Controls runs. Setting `terminate` from any thread stops those that were given it."""
