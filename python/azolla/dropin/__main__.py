"""Runs a program with Azolla standing in for onnxruntime, in it and in the processes it starts."""

import argparse
import os
import shutil
import signal
import sys

from .. import _log
from . import SHIM_FOLDER, environment

_USAGE = (
    "python -m azolla.dropin [--verbose] (SCRIPT | -m MODULE | -c CODE | COMMAND) [ARGUMENT...]"
)

# Python's own options that begin the program.
_PROGRAM_OPTIONS = ("-m", "-c")

_PYTHON_ENDINGS = (".py", ".pyc", ".pyw", ".pyz", ".zip")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("azolla.dropin", _USAGE, __doc__)
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="report each model that Azolla loads"
    )
    parser.add_argument(
        "--path", action="store_true", help="print the folder to put first on PYTHONPATH instead"
    )
    return parser


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The launcher's options, and the program with its own."""
    for index, argument in enumerate(arguments):
        if argument == "--":
            return arguments[:index], arguments[index + 1 :]
        if argument == "-" or not argument.startswith("-") or argument.startswith(_PROGRAM_OPTIONS):
            return arguments[:index], arguments[index:]
    return arguments, []


def _interpreter_options() -> list[str]:
    """Those, such as -u, that came before `-m azolla.dropin`."""
    options = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    # The last holds the -m, after any other letters: "-um azolla.dropin", "-mazolla.dropin".
    if options and not options[-1].startswith("-"):
        options.pop()
    letters = options.pop().partition("m")[0] if options else "-"
    return options if letters == "-" else [*options, letters]


def _executable(name: str) -> str | None:
    """A file that can be run and is not named as Python's are, or else a command on PATH."""
    if name.startswith("-") or (name.lower().endswith(_PYTHON_ENDINGS) and os.path.exists(name)):
        return None
    return shutil.which(os.path.abspath(name) if os.path.exists(name) else name)


def _command(program: list[str]) -> list[str]:
    if found := _executable(program[0]):
        return [found, *program[1:]]
    return [sys.executable, *_interpreter_options(), *program]


def main() -> None:
    parser = _parser()
    own, program = _split(sys.argv[1:])
    options, unknown = parser.parse_known_args(own)
    if unknown:
        parser.error(f"there is no option {unknown[0]}; Python's own go before -m azolla.dropin")
    if options.path:
        print(SHIM_FOLDER)
        return
    if not program:
        parser.error("name the program to run")
    if sys.flags.ignore_environment:
        parser.error(
            "with -E or -I, Python would ignore PYTHONPATH and import the real onnxruntime"
        )

    variables = environment()
    if options.verbose:
        variables[_log.VERBOSE_VARIABLE] = "1"
    command = _command(program)
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execve(command[0], command, variables)
    except OSError as error:
        parser.error(f"cannot run {command[0]}: {error.strerror}")


if __name__ == "__main__":
    main()
