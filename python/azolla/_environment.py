"""What this build of Azolla is, and what it can use on this machine."""

from . import _core
from ._providers import problem_with


def get_all_providers() -> list[str]:
    """The names of the providers that Azolla knows, in order of preference."""
    return list(_core.provider_problems())


def get_available_providers() -> list[str]:
    """Those that can be used on this machine.

    Programs pass this list on whole, so what must be asked for by name comes after the CPU.
    """
    usual = ("CUDAExecutionProvider", "ROCMExecutionProvider", "CPUExecutionProvider")
    usable = [name for name, problem in _core.provider_problems().items() if problem is None]
    return sorted(usable, key=lambda name: name not in usual)


def get_device() -> str:
    """Gives "GPU" if the CUDA or the ROCm provider is available, and otherwise "CPU"."""
    providers = ("CUDAExecutionProvider", "ROCMExecutionProvider")
    return "GPU" if any(problem_with(name) is None for name in providers) else "CPU"


def get_build_info() -> str:
    """Names the engine and its version."""
    return f"Azolla {_core.version()}"


def disable_telemetry_events() -> None:
    """Does nothing: Azolla has no telemetry."""


def enable_telemetry_events() -> None:
    """Does nothing: Azolla has no telemetry."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Does nothing: no message is finer than the verbose level."""
