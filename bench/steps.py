"""Training steps in a process of their own, which takes one whenever it is asked.

The two ends may be different interpreters, so they talk in lines of JSON.
"""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bench import cache, memory, prepare

BATCHES_FILE = "batches.npz"
LEARNING_RATE = 2e-5

Array = NDArray[Any]

# Takes the inputs by name and the labels, trains on them, and returns the loss.
Step = Callable[[dict[str, Array], Array], float]


class Report(NamedTuple):
    loss: float
    seconds: float
    peak_bytes: int
    import_bytes: int  # How much of the peak the interpreter, the libraries and the data took.


def serve(name: str, load: Callable[[], Step]) -> None:
    """Answers each line of standard input with the report of one more step."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    inputs = dict(np.load(cache.model_path(name).with_name(BATCHES_FILE)))
    labels = inputs.pop("labels")
    memory.reset_peak()
    baseline = memory.peak_bytes()
    step = load()
    for number, _ in enumerate(sys.stdin):
        batch = number % len(labels)
        start = time.perf_counter()
        loss = step({key: value[batch] for key, value in inputs.items()}, labels[batch])
        seconds = time.perf_counter() - start
        print(json.dumps(Report(loss, seconds, memory.peak_bytes(), baseline)), file=answers)


class StepProcess:
    """Frozen between steps, so that its spinning threads keep off the cores."""

    def __init__(self, command: Sequence[str], foreign: bool = False) -> None:
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=Path(__file__).resolve().parent.parent,
            env=prepare.variables() if foreign else None,
        )

    def step(self) -> Report:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        self._process.send_signal(signal.SIGCONT)
        print(file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        if not answer:
            raise RuntimeError(f"{self._process.args!r} ended with status {self._process.wait()}")
        self._process.send_signal(signal.SIGSTOP)
        return Report(*json.loads(answer))

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
