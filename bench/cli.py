"""The command line: prepare, check, time, report."""

import argparse
import json
import subprocess
import sys
from dataclasses import asdict
from typing import Any, TextIO

from bench import accuracy, cache, chart, cost, machine, options, reference, report, timing
from bench.calls import EngineError
from bench.engines import BASELINE, DEFAULT_ENGINES, PROVIDERS, SUBJECT, TITLES
from bench.prepare import prepare
from bench.results import Results, Row
from bench.workloads import WORKLOADS, Workload


def main() -> int:
    arguments = options.parse()
    try:
        return 0 if _run(arguments) else 1
    except (OSError, subprocess.CalledProcessError) as error:
        _log(f"bench: {error}")
        return 1
    except KeyboardInterrupt:
        return 130


def _run(arguments: argparse.Namespace) -> bool:
    chosen = [WORKLOADS[name] for name in arguments.models]
    originals = [workload.original for workload in chosen if workload.original]
    missing = prepare([*arguments.models, *originals])
    if missing:
        _log(f"bench: could not prepare {', '.join(missing)}")
    if arguments.prepare_only:
        return not missing
    workloads = [item for item in chosen if not {item.name, item.original} & set(missing)]
    passed, record = (_check if arguments.check_only else _benchmark)(workloads, arguments)
    if arguments.json:
        arguments.json.write_text(json.dumps(record | {"unprepared": missing}, indent=2) + "\n")
    return passed and not missing


def _check(workloads: list[Workload], arguments: argparse.Namespace) -> tuple[bool, dict[str, Any]]:
    checks = []
    for workload in workloads:
        for engine in arguments.engines or [SUBJECT]:
            verdict = accuracy.check(workload, engine, arguments.threads)
            checks.append(_record(workload, engine, verdict, sys.stdout))
    return all(check["passed"] for check in checks), {"checks": checks}


def _benchmark(
    workloads: list[Workload], arguments: argparse.Namespace
) -> tuple[bool, dict[str, Any]]:
    """Passes unless Azolla fails: another engine's failure is a finding, shown in the report."""
    engines = arguments.engines or DEFAULT_ENGINES
    ours = [engine for engine in engines if engine == SUBJECT or engine in PROVIDERS]
    settings = timing.Settings(
        arguments.threads, arguments.batch, arguments.rounds, arguments.seconds
    )
    limits = machine.measure(settings.threads)
    rows = []
    checks = []
    for workload in workloads:
        excluded = {}
        for engine in ours:
            verdict = accuracy.check(workload, engine, settings.threads)
            checks.append(_record(workload, engine, verdict, sys.stderr))
            if not verdict.passed:
                excluded[engine] = timing.Failure(verdict.detail)
        if workload.role == "check":
            continue
        try:
            rows.append(_time(workload, engines, excluded, settings))
        except EngineError as error:
            verdict = accuracy.Verdict(False, f"no input to time: {error}")
            checks.append(_record(workload, BASELINE, verdict, sys.stderr))
    results = Results(limits, settings, engines, rows)
    if rows:
        print(report.markdown(results))
    if arguments.chart:
        arguments.chart.write_text(chart.svg(results))
    failed = any(isinstance(row.engines.get(name), timing.Failure) for row in rows for name in ours)
    passed = not failed and all(check["passed"] for check in checks)
    return passed, results.to_json() | {"checks": checks}


def _time(
    workload: Workload,
    engines: list[str],
    excluded: dict[str, timing.Failure],
    settings: timing.Settings,
) -> Row:
    _log(f"time {workload.name}")
    call = reference.timed_call(workload, settings.batch)
    work = reference.cached(workload, "cost", [call], lambda: cost.count(workload.path, call.feeds))
    admitted = [engine for engine in engines if engine not in excluded]
    return Row(
        name=workload.name,
        title=workload.title,
        source=cache.model_source(workload.name),
        input=call.label,
        headline=workload.role == "headline",
        cost=work,
        engines=excluded | timing.compare(workload, call, admitted, settings),
    )


def _record(
    workload: Workload, engine: str, verdict: accuracy.Verdict, stream: TextIO
) -> dict[str, Any]:
    """Prints a verdict, and returns its JSON form."""
    outcome = "ok" if verdict.passed else "FAIL"
    line = f"{outcome:4} {workload.name:18} {TITLES[engine]:8} {verdict.detail}"
    print(line, file=stream, flush=True)
    return {"workload": workload.name, "engine": engine} | asdict(verdict)


def _log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
