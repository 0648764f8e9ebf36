"""Times one workload on several engines, in alternating rounds."""

import statistics
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from bench import accuracy
from bench.calls import Call, EngineError
from bench.process import EngineProcess
from bench.worker import Worker
from bench.workloads import Workload


@dataclass(frozen=True)
class Settings:
    threads: int
    batch: int
    rounds: int
    # For each engine on each workload, over all the rounds.
    seconds: float


@dataclass(frozen=True)
class Timing:
    version: str
    # The median of the rounds' medians, so that a disturbed round does not count.
    latency_seconds: float
    round_seconds: list[float]
    calls: int
    first_result_seconds: float
    peak_bytes: int
    accuracy: str


@dataclass(frozen=True)
class Failure:
    error: str


def compare(
    workload: Workload, call: Call, engines: Sequence[str], settings: Settings
) -> dict[str, Timing | Failure]:
    results: dict[str, Timing | Failure] = {}
    running: dict[str, _Contestant] = {}

    @contextmanager
    def dropping_on_failure(engine: str) -> Iterator[None]:
        try:
            yield
        except EngineError as error:
            results[engine] = Failure(str(error))
            running.pop(engine, None)

    _read_into_page_cache(workload)
    with ExitStack() as stack:
        for engine in engines:
            with dropping_on_failure(engine):
                process = stack.enter_context(closing(EngineProcess(engine)))
                running[engine] = _Contestant(process, workload, call, settings.threads)
        for index in range(settings.rounds):
            for engine in _rotated(list(running), index):
                with dropping_on_failure(engine):
                    running[engine].run_round(settings.seconds / settings.rounds)
        for engine in list(running):
            with dropping_on_failure(engine):
                results[engine] = running[engine].finish()
    return results


class _Contestant:
    """One engine's measurements. Its outputs are checked before the rounds and after them."""

    def __init__(
        self, process: EngineProcess, workload: Workload, call: Call, threads: int
    ) -> None:
        self._process = process
        self._workload = workload
        self._call = call
        self._rounds: list[tuple[float, int]] = []
        self._first_result = process.request(
            Worker.load_for_timing, workload.path, threads, call.feeds
        )
        # Read now, before the copies and samples that the harness makes can raise it.
        self._peak_bytes = process.request(Worker.peak_memory)
        self._check_outputs()

    def run_round(self, seconds: float) -> None:
        self._rounds.append(self._process.request(Worker.time, seconds))

    def finish(self) -> Timing:
        medians = [median for median, _ in self._rounds]
        return Timing(
            version=self._process.version,
            latency_seconds=statistics.median(medians),
            round_seconds=medians,
            calls=sum(calls for _, calls in self._rounds),
            first_result_seconds=self._first_result,
            peak_bytes=self._peak_bytes,
            accuracy=self._check_outputs(),
        )

    def _check_outputs(self) -> str:
        outputs = self._process.request(Worker.timed_outputs)
        verdict = accuracy.judge(self._workload, [self._call], [outputs])
        if not verdict.passed:
            raise EngineError(f"wrong outputs: {verdict.detail}")
        return verdict.detail


def _rotated(engines: list[str], steps: int) -> list[str]:
    return [engines[(index + steps) % len(engines)] for index in range(len(engines))]


def _read_into_page_cache(workload: Workload) -> None:
    """Spares the first engine a wait for the disk that the others would not have."""
    for path in workload.path.parent.glob(f"{workload.path.name}*"):
        with path.open("rb") as file:
            while file.read(1 << 24):
                pass
