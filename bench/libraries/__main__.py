"""Checks that libraries give the same answers on Azolla as on ONNX Runtime, and times them."""

import argparse
import statistics
import sys
from pathlib import Path

from bench import prepare
from bench.libraries.comparison import ComparisonError, Result, compare
from bench.libraries.programs import PROGRAMS

_HEADER = """\
| Library | ONNX Runtime | Its time, ms | Azolla's, ms | Speed-up | Largest difference |
| --- | --- | ---: | ---: | ---: | ---: |"""


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench.libraries", description=__doc__)
    parser.add_argument("libraries", nargs="*", help=f"any of {', '.join(PROGRAMS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=9, help="timed runs on each engine")
    parser.add_argument(
        "--python", type=Path, help="an interpreter that has the libraries (default: install them)"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.libraries) - set(PROGRAMS):
        parser.error(f"there is no library {', '.join(sorted(unknown))}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def _installed_python() -> Path:
    """Of this version of Python, for which Azolla's module is built."""
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    requirements = Path(__file__).with_name("requirements.txt")
    return prepare.environment(f"libraries-env-{version}", requirements, version)


def _row(name: str, result: Result) -> str:
    theirs, ours = (statistics.median(column) for column in zip(*result.seconds, strict=True))
    cells = [
        f"{name} {result.library_version}",
        result.onnxruntime_version,
        f"{theirs * 1e3:.0f}",
        f"{ours * 1e3:.0f}",
        f"{theirs / ours:.2f}",
        f"{result.difference:.0e}" if result.difference else "0",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> int:
    arguments = _arguments()
    python = arguments.python.absolute() if arguments.python else _installed_python()
    status = 0
    print(_HEADER, flush=True)
    for name in arguments.libraries or PROGRAMS:
        try:
            print(_row(name, compare(python, name, arguments.rounds)), flush=True)
        except ComparisonError as error:
            print(f"{name} failed: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
