"""Times loading with Azolla's cache of packed weights, beside ONNX Runtime's ordinary load.

Run `python -m bench.reload [WORKLOAD...]` once `python -m bench` has prepared the models.
"""

import statistics
import sys
from contextlib import closing

from bench import reference
from bench.engines import BASELINE, CACHED, SUBJECT
from bench.process import EngineProcess
from bench.worker import Worker
from bench.workloads import WORKLOADS, Workload

THREADS = 2
ROUNDS = 3


def seconds_to_first_result(engine: str, workload: Workload) -> float:
    feeds = reference.timed_call(workload, 1).feeds
    with closing(EngineProcess(engine)) as process:
        return process.request(Worker.load_for_timing, workload.path, THREADS, feeds)


def main(names: list[str]) -> None:
    print("| Workload | Azolla (ms) | With the cache | ORT | ORT / cached |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for workload in (WORKLOADS[name] for name in names):
        seconds_to_first_result(CACHED, workload)  # Fills the cache.
        rounds = [
            [seconds_to_first_result(engine, workload) for engine in (SUBJECT, CACHED, BASELINE)]
            for _ in range(ROUNDS)
        ]
        plain, cached, peer = (
            1e3 * statistics.median(times) for times in zip(*rounds, strict=True)
        )
        print(
            f"| {workload.title} | {plain:.0f} | {cached:.0f} | {peer:.0f} | {peer / cached:.1f} |"
        )


if __name__ == "__main__":
    main(sys.argv[1:] or ["resnet50", "minilm", "bert"])
