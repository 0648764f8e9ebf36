"""Prints ORT's time over Azolla's for each case, then for each family."""

import argparse
import statistics
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx

from bench.calls import EngineError, Tensors
from bench.engines import BASELINE, SUBJECT
from bench.operators.case import Case
from bench.operators.families import FAMILIES
from bench.process import EngineProcess
from bench.worker import Worker

ROUNDS = 3


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.operators", description=__doc__)
    parser.add_argument("names", nargs="*", help="families, or parts of cases' titles")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=0.15, help="for each engine on a case")
    return parser.parse_args()


def agree(ours: Tensors, theirs: Tensors) -> bool:
    """Integers may differ by one, where an interpolated value lies on a rounding boundary."""
    got, expected = (np.asarray(outputs["y"], np.float64) for outputs in (ours, theirs))
    if got.shape != expected.shape:
        return False
    if theirs["y"].dtype == np.uint8:
        return bool(np.abs(got - expected).max() <= 1)
    return bool(np.linalg.norm(got - expected) <= 1e-4 * np.linalg.norm(expected))


def measure(case: Case, engines: list[EngineProcess], arguments: argparse.Namespace) -> list[float]:
    """Each engine's median seconds for a call, over alternating rounds."""
    model, feeds = case.build()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        onnx.save(model, path)
        for engine in engines:
            engine.request(Worker.load_for_timing, path, arguments.threads, feeds)
    if not agree(*(engine.request(Worker.timed_outputs) for engine in engines)):
        raise EngineError(f"the engines disagree on {case.title}")
    rounds = [
        [engine.request(Worker.time, arguments.seconds / ROUNDS)[0] for engine in engines]
        for _ in range(ROUNDS)
    ]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    arguments = parse()
    ratios: dict[str, dict[str, float]] = {}
    print("| Family | Case | Azolla (µs) | ORT (µs) | ORT / Azolla |")
    print("| --- | --- | ---: | ---: | ---: |")
    with closing(EngineProcess(SUBJECT)) as subject, closing(EngineProcess(BASELINE)) as baseline:
        for family, cases in FAMILIES.items():
            for case in cases:
                if not any(
                    name == family or name in case.title for name in arguments.names or [""]
                ):
                    continue
                ours, theirs = measure(case, [subject, baseline], arguments)
                ratios.setdefault(family, {})[case.title] = theirs / ours
                cells = f"{1e6 * ours:.0f} | {1e6 * theirs:.0f} | {theirs / ours:.2f}"
                print(f"| {family} | {case.title} | {cells} |", flush=True)
    print("\n| Family | Cases | Geometric mean | Lowest |")
    print("| --- | ---: | ---: | --- |")
    for family, found in ratios.items():
        mean = statistics.geometric_mean(found.values())
        lowest = min(found, key=found.__getitem__)
        print(f"| {family} | {len(found)} | {mean:.2f} | {found[lowest]:.2f} ({lowest}) |")


if __name__ == "__main__":
    try:
        main()
    except EngineError as error:
        sys.exit(f"bench: {error}")
