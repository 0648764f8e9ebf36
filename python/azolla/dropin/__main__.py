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


def _command(program: list[str]) -> list[str]:
    """A name that is no file here, such as "pytest", is looked for on PATH."""
    is_for_python = program[0].startswith("-") or os.path.exists(program[0])
    if not is_for_python and (found := shutil.which(program[0])):
        return [found, *program[1:]]
    return [sys.executable, *_interpreter_options(), *program]


def main() -> None:
    parser = _parser()
    own, program = _split(sys.argv[1:])
    options = parser.parse_args(own)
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
    os.execve(command[0], command, variables)


if __name__ == "__main__":
    main()
