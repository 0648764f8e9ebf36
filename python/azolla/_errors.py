"""The exceptions, under the names that ONNX Runtime gives them."""

import re


class AzollaError(RuntimeError):
    """The base of every error that Azolla raises.

    ONNX Runtime raises a plain RuntimeError from OrtValue, IOBinding and the options.
    """


class Fail(AzollaError):
    """A failure that is not the fault of an argument or of a file's format."""


class InvalidArgument(AzollaError, ValueError):
    """An input or an option is wrong."""


class NoSuchFile(AzollaError, OSError):
    """A file is missing or cannot be read."""


class InvalidProtobuf(AzollaError):
    """The bytes are not an ONNX model."""


class InvalidGraph(Fail):
    """The model parses but breaks the rules of ONNX."""


class NotImplemented(Fail):
    """The model is valid but needs something that Azolla lacks."""


class RuntimeException(Fail):
    """A node cannot work on the values that it was given."""


class OutOfMemory(RuntimeException, MemoryError):
    """An allocation failed or would pass the session's memory limit."""


class Cancelled(Fail):
    """`RunOptions.terminate` stopped the run."""


# By the C interface's azl_code.
_BY_CODE: dict[int, type[AzollaError]] = {
    1: InvalidArgument,
    2: NoSuchFile,
    3: InvalidProtobuf,
    4: InvalidGraph,
    5: NotImplemented,
    6: RuntimeException,
    7: OutOfMemory,
    8: Cancelled,
    9: Fail,
}

for _error in (AzollaError, *_BY_CODE.values()):
    _error.__module__ = "azolla"


def _of_both(theirs: type[AzollaError], ours: type[AzollaError]) -> type[AzollaError]:
    """A class that either one's handler catches. It goes by ONNX Runtime's name."""

    def reduce(error: AzollaError) -> tuple[object, ...]:
        return _error_of_both, (theirs, ours, *error.args), vars(error)

    return type(theirs.__name__, (theirs, ours), {"__module__": "azolla", "__reduce__": reduce})


# The causes that ONNX Runtime files under another class: Azolla's class, the library's message,
# and ONNX Runtime's class. A test provokes each cause in both engines, so a rewording fails it.
_REFILED: list[tuple[type[AzollaError], str, type[AzollaError]]] = [
    (
        RuntimeException,
        r'(Gather|GatherND|ScatterND|ScatterElements) ".*": index -?\d+ is out of range.*',
        InvalidArgument,
    ),
    (InvalidProtobuf, r".*: it is empty|.*the file has no graph: .*", InvalidArgument),
    (NoSuchFile, r"cannot open .*: it is a folder, not a file", InvalidProtobuf),
    (InvalidGraph, r'.*no node, input or initializer gives ".*', InvalidArgument),
    (NotImplemented, r".*does not support: (.*, )?\w+(, .*)?", InvalidGraph),
]
_OF_BOTH = {(theirs, ours): _of_both(theirs, ours) for ours, _, theirs in _REFILED}


def _error_of_both(
    theirs: type[AzollaError], ours: type[AzollaError], *args: object
) -> AzollaError:
    return _OF_BOTH[theirs, ours](*args)


def error_for(code: int, message: str) -> AzollaError:
    """The exception for an error of the library."""
    for ours, pattern, theirs in _REFILED:
        if ours is _BY_CODE[code] and re.fullmatch(pattern, message, re.DOTALL):
            return _error_of_both(theirs, ours, message)
    return _BY_CODE[code](message)
