"""Azolla runs ONNX models. The names are ONNX Runtime's, so `import azolla as ort` works."""

from . import _core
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
from ._options import GraphOptimizationLevel, RunOptions, SessionOptions
from ._session import InferenceSession, ModelMetadata, NodeArg, State, get_available_providers

__version__ = _core.version()

__all__ = [
    "AzollaError",
    "Cancelled",
    "Fail",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelMetadata",
    "NoSuchFile",
    "NodeArg",
    "OutOfMemory",
    "RunOptions",
    "RuntimeException",
    "SessionOptions",
    "State",
    "get_available_providers",
]
