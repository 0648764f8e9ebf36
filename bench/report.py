"""Renders a run as Markdown."""

import textwrap
from collections.abc import Sequence

from bench.engines import BASELINE, TITLES
from bench.results import Results, Row
from bench.timing import Failure, Timing

# For each metric: its heading, and the factor from seconds or bytes to the heading's unit.
_SECTIONS = {
    "latency": ("Median latency (ms)", 1e3),
    "first_result": ("From load to first result (ms)", 1e3),
    "peak_memory": ("Peak memory (MB)", 1e-6),
}
_NO_FIGURE = "-"
_LEGEND = (
    "† Not in the geometric means. A ratio is ORT's figure over the engine's, so more is better. "
    "A share is of the float32 FMA peak or of the memory bandwidth, whichever allows the lower "
    "speed; integer arithmetic, Winograd and cached weights can take it past 100%."
)


def markdown(results: Results) -> str:
    parts = [_conditions(results)]
    for metric, (heading, _) in _SECTIONS.items():
        parts += [f"### {heading}", _metric_table(results, metric)]
    parts += ["### Workloads", _workload_table(results), _LEGEND]
    if failures := _failures(results):
        parts += ["### Failures", failures]
    return "\n\n".join(parts)


def _conditions(results: Results) -> str:
    machine, settings = results.machine, results.settings
    versions = {
        engine: f"{TITLES[engine]} {result.version}"
        for row in results.rows
        for engine, result in row.engines.items()
        if isinstance(result, Timing)
    }
    return (
        f"{machine.processor}, threads: {settings.threads}, batch: {settings.batch}. "
        f"Measured peaks: {machine.flops_per_second / 1e9:.0f} GFLOP/s and "
        f"{machine.bytes_per_second / 1e9:.1f} GB/s. {', '.join(versions.values())}"
    )


def _metric_table(results: Results, metric: str) -> str:
    engines = results.engines
    rivals = [engine for engine in engines if engine != BASELINE and BASELINE in engines]
    with_shares = metric == "latency"
    header = ["Workload", *(TITLES[engine] for engine in engines)]
    header += [f"ORT / {TITLES[engine]}" for engine in rivals]
    if with_shares:
        header += ["Limit", *(f"{TITLES[engine]} share" for engine in engines)]
    lines = []
    for row in results.rows:
        line = [_title(row), *(_figure(row, engine, metric) for engine in engines)]
        line += [_optional(row.gain(engine, metric), ".2f") for engine in rivals]
        if with_shares:
            floor, limit = results.machine.floor(row.cost)
            line.append(limit if floor else _NO_FIGURE)
            line += [_optional(results.share_of_limit(row, engine), ".0%") for engine in engines]
        lines.append(line)
    if rivals:
        means = [_mean(results, engine, metric) for engine in rivals]
        lines.append(["**Geometric mean**", *[""] * len(engines), *means])
    return _table(header, lines, text_columns=1)


def _workload_table(results: Results) -> str:
    lines = [
        [
            _title(row),
            row.source,
            row.input,
            _number(row.cost.flops / 1e6),
            _number(row.cost.weight_bytes / 1e6),
        ]
        for row in results.rows
    ]
    header = ["Workload", "Model", "Input", "MFLOP", "Weights read (MB)"]
    return _table(header, lines, text_columns=3)


def _failures(results: Results) -> str:
    return "\n".join(
        f"- {TITLES[engine]} on {row.title}: {textwrap.shorten(result.error, 300)}"
        for row in results.rows
        for engine, result in row.engines.items()
        if isinstance(result, Failure)
    )


def _title(row: Row) -> str:
    return row.title if row.headline else f"{row.title} †"


def _figure(row: Row, engine: str, metric: str) -> str:
    value = row.value(engine, metric)
    return "fails" if value is None else _number(value * _SECTIONS[metric][1])


def _mean(results: Results, engine: str, metric: str) -> str:
    mean, rows = results.mean_gain(engine, metric)
    if mean is None:
        return _NO_FIGURE
    total = sum(row.headline for row in results.rows)
    return f"**{mean:.2f}**" + ("" if rows == total else f" ({rows} of {total})")


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 99.95 or value == 0 else f"{value:#.3g}"


def _optional(value: float | None, form: str) -> str:
    return _NO_FIGURE if value is None else format(value, form)


def _table(header: list[str], lines: Sequence[list[str]], text_columns: int) -> str:
    """Pads the cells, so that the table reads in a terminal too. Numbers align to the right."""
    cells = [line + [""] * (len(header) - len(line)) for line in [header, *lines]]
    columns = []
    for index, column in enumerate(zip(*cells, strict=True)):
        width = max(map(len, column))
        is_text = index < text_columns
        padded = [cell.ljust(width) if is_text else cell.rjust(width) for cell in column]
        padded.insert(1, "-" * (width - 1) + ("-" if is_text else ":"))
        columns.append(padded)
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))
