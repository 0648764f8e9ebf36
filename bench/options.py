"""The options of `python -m bench`."""

import argparse
import math
from collections.abc import Callable, Collection
from pathlib import Path

from bench.engines import DEFAULT_ENGINES, TITLES
from bench.workloads import WORKLOADS


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description="Checks Azolla against ONNX Runtime, and times it beside that and OpenVINO.",
        epilog="Models are kept in ~/.cache/azolla/bench, or in $AZOLLA_BENCH_CACHE. The exit "
        "status is 1 if a model cannot be prepared, a check fails or Azolla cannot be timed.",
    )
    parser.add_argument(
        "--models",
        type=_names_from(WORKLOADS),
        default=list(WORKLOADS),
        metavar="A,B",
        help=f"some of {', '.join(WORKLOADS)} (default: all)",
    )
    parser.add_argument(
        "--engines",
        type=_names_from(TITLES),
        metavar="A,B",
        help=f"some of {', '.join(TITLES)} (default: {', '.join(DEFAULT_ENGINES)}; "
        "azolla with --check-only)",
    )
    for flag, default, meaning in [
        ("--threads", 2, "threads for each engine"),
        ("--batch", 1, "batch size of the timed call"),
        ("--rounds", 6, "turns that each engine takes on a model"),
    ]:
        text = f"{meaning} (default: {default})"
        parser.add_argument(flag, type=_positive(int), default=default, metavar="N", help=text)
    parser.add_argument(
        "--seconds",
        type=_positive(float),
        default=2.4,
        metavar="S",
        help="time for each engine on a model, over all rounds (default: %(default)s)",
    )
    parser.add_argument("--json", type=_new_file, metavar="FILE", help="write the results here too")
    parser.add_argument("--chart", type=_new_file, metavar="FILE", help="draw the ratios as SVG")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check-only", action="store_true", help="check outputs, and time nothing")
    mode.add_argument("--prepare-only", action="store_true", help="build the models, and stop")
    return parser.parse_args()


def _names_from(known: Collection[str]) -> Callable[[str], list[str]]:
    def names(text: str) -> list[str]:
        chosen = list(dict.fromkeys(text.split(",")))
        for name in chosen:
            if name not in known:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(known)}")
        return chosen

    return names


def _positive(convert: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        value = convert(text)
        if not 0 < value < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is not a positive number")
        return value

    return number


def _new_file(text: str) -> Path:
    """Refuses a path now that could not be written at the end of a long run."""
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a file in an existing folder")
    return path
