"""Messages on standard error, filtered by ONNX Runtime's levels of severity."""

import os
import sys

from ._errors import InvalidArgument

VERBOSE, INFO, WARNING, ERROR, FATAL = range(5)

# Set to 1, it shows every message whatever the program asks for.
VERBOSE_VARIABLE = "AZOLLA_VERBOSE"

_default_severity = WARNING


def set_default_logger_severity(severity: int) -> None:
    """Hides messages below 0 (verbose), 1 (information), 2 (warning), 3 (error) or 4 (fatal)."""
    global _default_severity
    if not VERBOSE <= severity <= FATAL:
        raise InvalidArgument(f"the severity must be from 0 to 4, not {severity}")
    _default_severity = severity


def write(severity: int, message: str, threshold: int = -1) -> None:
    """A negative `threshold` stands for the default."""
    is_wanted = severity >= (threshold if threshold >= 0 else _default_severity)
    if is_wanted or os.environ.get(VERBOSE_VARIABLE) == "1":
        print(f"[azolla {os.getpid()}] {message}\n", end="", file=sys.stderr, flush=True)
