"""Runs one library in two processes, one of them under `python -m azolla.dropin`."""

import contextlib
import dataclasses
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import azolla
from bench import prepare
from bench.libraries.programs import Answer

_ROOT = Path(__file__).resolve().parents[2]

# The most by which floats may differ. Text, tokens, boxes and times must be equal.
TOLERANCES = {"scores": 1e-3, "embeddings": 1e-5, "audio": 1e-3}

_NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}

# An engine's threads spin for a while after its work, which would slow the other engine.
_REST_SECONDS = 0.2


class ComparisonError(Exception):
    pass


@dataclasses.dataclass(frozen=True)
class Result:
    library_version: str
    onnxruntime_version: str
    difference: float  # The largest between the two answers' floats.
    seconds: list[tuple[float, float]]  # In each round: ONNX Runtime's, then Azolla's.


class _Worker:
    def __init__(self, python: Path, name: str, folder: Path, on_azolla: bool) -> None:
        self._answer_path = folder / f"{name}-{on_azolla}.npz"
        launcher = ["-m", "azolla.dropin"] if on_azolla else []
        self._process = subprocess.Popen(
            [python, *launcher, "-m", "bench.libraries.worker", name, self._answer_path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=_ROOT,
            env=prepare.variables() | {"PYTHONPATH": str(folder), **_NO_TELEMETRY},
        )

    def reply(self) -> Any:
        assert self._process.stdout is not None
        if line := self._process.stdout.readline():
            return json.loads(line)
        raise ComparisonError(f"its process exited with status {self._process.wait()}")

    def answer(self) -> Answer:
        with np.load(self._answer_path) as arrays:
            return dict(arrays)

    def seconds(self) -> float:
        assert self._process.stdin is not None
        time.sleep(_REST_SECONDS)
        self._process.stdin.write(b"\n")
        self._process.stdin.flush()
        return float(self.reply())

    def close(self) -> None:
        self._process.communicate()


def _difference(ours: Answer, theirs: Answer) -> float:
    largest = 0.0
    for name, expected in theirs.items():
        got = ours[name]
        if got.shape != expected.shape or expected.size == 0:
            raise ComparisonError(f"{name}: the shapes are {got.shape} and {expected.shape}")
        if name in TOLERANCES:
            difference = float(np.abs(got - expected).max())
            if not difference <= TOLERANCES[name]:
                raise ComparisonError(f"{name}: the answers differ by {difference:.1e}")
            largest = max(largest, difference)
        elif not np.array_equal(got, expected):
            raise ComparisonError(f"{name}: got {got}, expected {expected}")
    return largest


def compare(python: Path, name: str, rounds: int) -> Result:
    """Raises ComparisonError if the answers differ. Then the engines take turns to be timed."""
    with tempfile.TemporaryDirectory() as temporary, contextlib.ExitStack() as stack:
        # The workers get this Azolla, and no other package of this environment.
        folder = Path(temporary)
        (folder / "azolla").symlink_to(Path(azolla.__file__).absolute().parent)
        workers, facts = [], []
        for on_azolla in (False, True):
            workers.append(_Worker(python, name, folder, on_azolla))
            stack.callback(workers[-1].close)
            facts.append(workers[-1].reply())
            if facts[-1]["is_azolla"] != on_azolla:
                raise ComparisonError("the wrong engine ran")
        difference = _difference(workers[1].answer(), workers[0].answer())
        times = [(workers[0].seconds(), workers[1].seconds()) for _ in range(rounds)]
    return Result(facts[0]["library"], facts[0]["onnxruntime"], difference, times)
