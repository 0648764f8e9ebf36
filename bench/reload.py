"""Times loading with Azolla's cache of packed weights, beside ONNX Runtime's ordinary load.

Run `python -m bench.reload [WORKLOAD...]` once `python -m bench` has prepared the models.
"""

import sys
from contextlib import closing

import numpy as np

from bench import reference
from bench.engines import BASELINE, CACHED, SUBJECT
from bench.process import EngineProcess
from bench.worker import Worker
from bench.workloads import WORKLOADS, Workload

THREADS = 2
ROUNDS = 3


def load_once(engine: str, workload: Workload) -> tuple[float, float]:
    """The seconds until the model is loaded, and until its first result."""
    feeds = reference.timed_call(workload, 1).feeds
    with closing(EngineProcess(engine)) as process:
        first_result = process.request(Worker.load_for_timing, workload.path, THREADS, feeds)
        return process.request(Worker.load_seconds), first_result


def main(names: list[str]) -> None:
    print("| Workload | Until | Azolla (ms) | With the cache | ORT | ORT / cached |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    for workload in (WORKLOADS[name] for name in names):
        load_once(CACHED, workload)  # Fills the cache.
        engines = (SUBJECT, CACHED, BASELINE)
        rounds = [[load_once(engine, workload) for engine in engines] for _ in range(ROUNDS)]
        medians = 1e3 * np.median(rounds, axis=0)
        for until, (plain, cached, peer) in zip(("loaded", "first result"), medians.T, strict=True):
            cells = f"{plain:.0f} | {cached:.0f} | {peer:.0f} | {peer / cached:.1f}"
            print(f"| {workload.title} | {until} | {cells} |")


if __name__ == "__main__":
    main(sys.argv[1:] or ["resnet50", "minilm", "bert"])
