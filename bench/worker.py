"""What runs inside an engine's process. `process.EngineProcess` is the other end."""

import ctypes
import os
import signal
import sys
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from bench import engines, memory
from bench.calls import Tensors


class Worker:
    """One engine with one model."""

    _engine: engines.Engine

    def start(self, engine: str) -> str:
        self._engine = engines.create(engine)
        return self._engine.version

    def load(self, path: Path, threads: int) -> None:
        self._engine.load(path, threads, only_input=None)

    def run(self, feeds: Tensors) -> Tensors:
        return self._named(self._engine.bind(feeds)())

    def load_for_timing(self, path: Path, threads: int, feeds: Tensors) -> float:
        """Returns the seconds from the start of loading to the first result."""
        memory.reset_peak()
        self._baseline = memory.peak_bytes()
        start = time.perf_counter()
        self._engine.load(path, threads, only_input=feeds)
        self._load_seconds = time.perf_counter() - start
        self._call = self._engine.bind(feeds)
        self._call()
        return time.perf_counter() - start

    def load_seconds(self) -> float:
        """Returns the part of `load_for_timing` that came before the first call."""
        return self._load_seconds

    def time(self, seconds: float) -> tuple[float, int]:
        """Calls repeatedly, and returns the median seconds and the number of calls."""
        call, clock = self._call, time.perf_counter
        call()  # Another engine has had the caches since the last round.
        latencies = []
        end = clock()
        deadline = end + seconds
        while end < deadline:
            start = clock()
            call()
            end = clock()
            latencies.append(end - start)
        return float(np.median(latencies)), len(latencies)

    def peak_memory(self) -> int:
        """Returns the peak up to the end of a second call, above what imports and inputs took."""
        self._call()
        return memory.peak_bytes() - self._baseline

    def timed_outputs(self) -> Tensors:
        return self._named(self._call())

    def _named(self, outputs: Any) -> Tensors:
        names = self._engine.output_names
        return {name: np.asarray(outputs[index]) for index, name in enumerate(names)}


def serve(connection: Connection) -> None:
    """Answers each request with (succeeded, result or message), until the connection closes."""
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # The report has standard output to itself.
    _die_with_parent()
    worker = Worker()
    while True:
        try:
            method, arguments, keywords = connection.recv()
        except EOFError:
            return
        try:
            connection.send((True, getattr(worker, method)(*arguments, **keywords)))
        except Exception as error:  # noqa: BLE001
            connection.send((False, f"{type(error).__name__}: {error}"))


def _die_with_parent() -> None:
    """A frozen process cannot notice that its connection has closed."""
    if sys.platform == "linux":
        set_parent_death_signal = 1
        ctypes.CDLL(None).prctl(set_parent_death_signal, int(signal.SIGKILL))
