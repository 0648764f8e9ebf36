"""Checks random graphs at length. Prints the seed and the model of each one that fails."""

import argparse
import sys

import numpy as np
import onnx.printer

from .check import check
from .graphs import generate


def describe(seed):
    with np.errstate(all="ignore"):
        model = generate(seed).model
    for constant in model.graph.initializer:
        if np.prod(constant.dims) > 8:
            constant.ClearField("raw_data")
    return onnx.printer.to_text(model)


def main():
    parser = argparse.ArgumentParser(prog="python -m random_graphs", description=__doc__)
    parser.add_argument("count", type=int, help="how many graphs")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument(
        "--every-output",
        action="store_true",
        help="make every value an output, to find the first that is wrong",
    )
    arguments = parser.parse_args()
    failures = 0
    for seed in range(arguments.seed, arguments.seed + arguments.count):
        # After a crash, this is the last line.
        print(f"seed {seed}", end="\r", file=sys.stderr, flush=True)
        try:
            check(seed, arguments.every_output)
        except Exception as error:
            failures += 1
            print(f"seed {seed} failed: {error!r}\n{describe(seed)}\n", flush=True)
    print(f"{arguments.count - failures} passed, {failures} failed")
    return failures > 0


sys.exit(main())
