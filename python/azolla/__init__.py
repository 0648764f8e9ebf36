"""Azolla runs ONNX models. The names are ONNX Runtime's, so `import azolla as ort` works."""

from . import _core
from ._environment import (
    disable_telemetry_events,
    enable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_build_info,
    get_device,
    set_default_logger_verbosity,
)
from ._errors import (
    AzollaError,
    Cancelled,
    Fail,
    InvalidArgument,
    InvalidGraph,
    InvalidProtobuf,
    NoSuchFile,
    OutOfMemory,
    RuntimeException,
)

# Not in __all__, where it would hide Python's own NotImplemented.
from ._errors import NotImplemented as NotImplemented
from ._io_binding import IOBinding
from ._log import set_default_logger_severity
from ._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from ._ort_value import OrtValue
from ._session import InferenceSession, State
from ._signature import ModelMetadata, NodeArg

__version__ = _core.version()

__all__ = [
    "AzollaError",
    "Cancelled",
    "ExecutionMode",
    "ExecutionOrder",
    "Fail",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelMetadata",
    "NoSuchFile",
    "NodeArg",
    "OrtValue",
    "OutOfMemory",
    "RunOptions",
    "RuntimeException",
    "SessionOptions",
    "State",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]
