"""Azolla's classes, and those of ONNX Runtime's names that have nothing to do here."""

import dataclasses
import enum
from typing import Any

import azolla
from azolla import *  # noqa: F403
from azolla import AzollaError
from azolla import NotImplemented as NotImplemented
from azolla import get_build_info as get_build_info

__all__ = [
    *azolla.__all__,
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtMemType",
    "OrtMemoryInfo",
    "create_and_register_allocator",
    "get_version_string",
    "preload_dlls",
    "set_global_thread_pool_sizes",
    "set_seed",
]

Session = azolla.InferenceSession


def get_version_string() -> str:
    """The release of ONNX Runtime whose interface this is. The egg-info folder says the same."""
    return "1.24.2"


# Programs may catch these, which Azolla never raises.


class DeviceReset(AzollaError): ...


class EngineError(AzollaError): ...


class EPFail(AzollaError): ...


class ModelLoadCanceled(AzollaError): ...


class ModelLoaded(AzollaError): ...


class ModelRequiresCompilation(AzollaError): ...


class NoModel(AzollaError): ...


class NotFound(AzollaError): ...


# These tune ONNX Runtime's allocators, thread pools and loading of libraries, and have no effect.


class OrtAllocatorType(enum.IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


@dataclasses.dataclass
class OrtMemoryInfo:
    name: str
    allocator_type: OrtAllocatorType
    device_id: int
    mem_type: OrtMemType


class OrtArenaCfg:
    def __init__(self, *settings: Any) -> None:
        self.settings = settings


def _no_effect(*arguments: Any, **keywords: Any) -> None:
    """Has no effect in Azolla."""


create_and_register_allocator = preload_dlls = set_global_thread_pool_sizes = set_seed = _no_effect
