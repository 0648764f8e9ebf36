"""Gives an engine a process of its own, which is frozen whenever it has no request to answer.

Thread pools spin for a while after their work ends. Freezing keeps an idle engine off the cores
without changing the settings that it is timed with.
"""

import multiprocessing
import os
import signal
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar, cast

from bench import worker
from bench.calls import Call, EngineError, Tensors, play

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_TIMEOUT_SECONDS = 600


class EngineProcess:
    def __init__(self, engine: str) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, remote = context.Pipe()
        self._process = context.Process(target=worker.serve, args=(remote,))
        self._process.start()
        remote.close()
        try:
            self.version = self.request(worker.Worker.start, engine)
        except BaseException:
            self.close()
            raise

    def request(
        self,
        method: Callable[Concatenate[worker.Worker, _Arguments], _Result],
        *arguments: _Arguments.args,
        **keywords: _Arguments.kwargs,
    ) -> _Result:
        """Calls a method of the process's Worker. Any kind of failure raises EngineError."""
        self._signal(signal.SIGCONT)
        try:
            self._connection.send((method.__name__, arguments, keywords))
            if not self._connection.poll(_TIMEOUT_SECONDS):
                raise EngineError(f"no answer in {_TIMEOUT_SECONDS} s")
            succeeded, result = self._connection.recv()
        except (EOFError, OSError) as error:
            raise EngineError(self._cause_of_death()) from error
        finally:
            self._signal(signal.SIGSTOP)
        if not succeeded:
            raise EngineError(result)
        return cast(_Result, result)

    def run(self, feeds: Tensors) -> Tensors:
        return self.request(worker.Worker.run, feeds)

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._connection.close()

    def _signal(self, number: signal.Signals) -> None:
        if self._process.pid is not None and self._process.is_alive():
            os.kill(self._process.pid, number)

    def _cause_of_death(self) -> str:
        self._process.join(timeout=10)
        code = self._process.exitcode
        if code is not None and code < 0:
            return f"its process died: {signal.strsignal(-code)}"
        return f"its process exited with status {code}"


def play_in_process(engine: str, path: Path, threads: int, calls: Sequence[Call]) -> list[Tensors]:
    """Loads a model once, and returns the outputs of each call on it."""
    with closing(EngineProcess(engine)) as process:
        process.request(worker.Worker.load, path, threads)
        return play(calls, process.run)
