"""Shows that memory stays flat over runs of varying shape, and that an idle model uses no CPU.

Run `python -m bench.steady` once `python -m bench` has prepared the models.
"""

import time

import numpy as np

import azolla
from bench import memory
from bench.workloads import WORKLOADS

RUNS = 10_000
LONGEST = 12
IDLE_SECONDS = 2


def main() -> None:
    session = azolla.InferenceSession(WORKLOADS["minilm"].path)
    names = [declared.name for declared in session.get_inputs()]
    random = np.random.default_rng(0)
    for run in range(1, RUNS + 1):
        shape = (random.integers(1, 3), random.integers(1, LONGEST + 1))
        session.run(None, dict.fromkeys(names, np.ones(shape, np.int64)))
        if run in (RUNS // 10, RUNS):
            print(f"Peak memory after {run} runs: {memory.peak_bytes() / 1e6:.1f} MB")
    start = time.process_time()
    time.sleep(IDLE_SECONDS)
    print(f"CPU time in {IDLE_SECONDS} idle seconds: {1e3 * (time.process_time() - start):.1f} ms")


if __name__ == "__main__":
    main()
