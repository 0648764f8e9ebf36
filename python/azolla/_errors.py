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


# ONNX Runtime files these causes under another class than Azolla does, so they are of both.


class IndexOutOfRange(InvalidArgument, RuntimeException):
    pass


class EmptyModel(InvalidArgument, InvalidProtobuf):
    pass


class NotAFile(InvalidProtobuf, NoSuchFile):
    pass


class UndefinedValue(InvalidArgument, InvalidGraph):
    pass


class UnknownOperator(InvalidGraph, NotImplemented):
    pass


_BY_MESSAGE: dict[type[AzollaError], tuple[str, type[AzollaError]]] = {
    RuntimeException: (
        r'^(Gather|GatherND|ScatterND|ScatterElements) ".*": index -?\d+ is out of range',
        IndexOutOfRange,
    ),
    InvalidProtobuf: (r"it is empty$|has no graph: ", EmptyModel),
    NoSuchFile: (r"it is a folder, not a file$", NotAFile),
    InvalidGraph: (r"no node, input or initializer gives", UndefinedValue),
    NotImplemented: (r"does not support: (.*, )?\w+(,|$)", UnknownOperator),
}


def error_for(code: int, message: str) -> AzollaError:
    """The exception for an error of the library."""
    general = _BY_CODE[code]
    pattern, particular = _BY_MESSAGE.get(general, ("", general))
    return particular(message) if re.search(pattern, message) else general(message)
