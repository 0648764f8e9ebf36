"""The exceptions, under the names that ONNX Runtime gives them."""


class AzollaError(Exception):
    """The base of every error that Azolla raises."""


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


class RuntimeException(Fail, RuntimeError):
    """A node cannot work on the values that it was given."""


class OutOfMemory(RuntimeException, MemoryError):
    """An allocation failed or would pass the session's memory limit."""


class Cancelled(Fail):
    """`RunOptions.terminate` stopped the run."""


# By the C interface's azl_code.
BY_CODE: dict[int, type[AzollaError]] = {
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

for _error in (AzollaError, *BY_CODE.values()):
    _error.__module__ = "azolla"
