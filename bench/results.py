"""The figures of a whole run, and their JSON form."""

import statistics
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from bench.cost import Cost
from bench.engines import BASELINE
from bench.machine import Machine
from bench.timing import Failure, Settings, Timing

Metric = Callable[[Timing], float]

METRICS: dict[str, Metric] = {
    "latency": lambda timing: timing.latency_seconds,
    "first_result": lambda timing: timing.first_result_seconds,
    "peak_memory": lambda timing: timing.peak_bytes,
}


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    source: str
    input: str
    headline: bool
    cost: Cost
    engines: dict[str, Timing | Failure]

    def value(self, engine: str, metric: str) -> float | None:
        result = self.engines.get(engine)
        return METRICS[metric](result) if isinstance(result, Timing) else None

    def gain(self, engine: str, metric: str) -> float | None:
        """ONNX Runtime's figure over this engine's, so that more is better."""
        baseline, own = self.value(BASELINE, metric), self.value(engine, metric)
        return baseline / own if baseline and own else None


@dataclass(frozen=True)
class Results:
    machine: Machine
    settings: Settings
    engines: list[str]
    rows: list[Row]

    def share_of_limit(self, row: Row, engine: str) -> float | None:
        floor, _ = self.machine.floor(row.cost)
        latency = row.value(engine, "latency")
        return floor / latency if floor and latency else None

    def mean_gain(self, engine: str, metric: str) -> tuple[float | None, int]:
        """The geometric mean over the headline rows that have a gain, and how many those are."""
        gains = [gain for row in self.rows if row.headline and (gain := row.gain(engine, metric))]
        return (statistics.geometric_mean(gains) if gains else None), len(gains)

    def to_json(self) -> dict[str, Any]:
        return {
            "machine": asdict(self.machine),
            "settings": asdict(self.settings),
            "workloads": [self._row_to_json(row) for row in self.rows],
            "geometric_means": {
                engine: {
                    metric: dict(zip(("gain", "rows"), self.mean_gain(engine, metric), strict=True))
                    for metric in METRICS
                }
                for engine in self.engines
            },
        }

    def _row_to_json(self, row: Row) -> dict[str, Any]:
        record = asdict(row)
        record["limit"] = self.machine.floor(row.cost)[1]
        for engine, figures in record["engines"].items():
            figures["gains"] = {metric: row.gain(engine, metric) for metric in METRICS}
            figures["share_of_limit"] = self.share_of_limit(row, engine)
        return record
