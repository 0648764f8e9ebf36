"""The outputs that engines are compared with, cached beside each model."""

import hashlib
import importlib.metadata
import os
import pickle
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar, cast

import onnx

from bench import cache
from bench.calls import Call, Tensors
from bench.engines import BASELINE
from bench.float64 import play_in_float64
from bench.graphs import all_nodes
from bench.process import play_in_process
from bench.workloads import Workload

_Value = TypeVar("_Value")

_THREADS = min(4, os.cpu_count() or 1)


def expected(workload: Workload, calls: Sequence[Call]) -> list[Tensors]:
    """What ONNX Runtime returns."""
    return cached(workload, "expected", calls, lambda: _baseline(workload.path, calls))


def exact(workload: Workload, calls: Sequence[Call]) -> list[Tensors]:
    """What the model gives without the rounding on which correct engines may differ."""

    def compute() -> list[Tensors]:
        if workload.precision == "int8":
            return _baseline(cache.model_path(workload.original), calls)
        if workload.precision == "4-bit":
            return _with_float_activations(workload.path, calls)
        return play_in_float64(workload.path, calls)

    return cached(workload, "exact", calls, compute)


def timed_call(workload: Workload, batch: int) -> Call:
    """The call to time, with any state that it starts from filled in by ONNX Runtime."""
    calls = workload.scenario.timed(workload.name, batch)
    *prelude, last = calls
    if not prelude:
        return last
    feeds = cached(
        workload, "state", calls, lambda: last.resolve(_baseline(workload.path, prelude))
    )
    return Call(last.label, feeds)


def cached(
    workload: Workload, kind: str, calls: Sequence[Call], compute: Callable[[], _Value]
) -> _Value:
    """Remembers a value for this model, these inputs and this release of ONNX Runtime."""
    key = hashlib.sha256()
    key.update(f"{importlib.metadata.version(BASELINE)} {workload.path.stat().st_mtime}".encode())
    for call in calls:
        key.update(repr(call.carried).encode())
        for name, tensor in call.feeds.items():
            key.update(f"{name} {tensor.dtype} {tensor.shape}".encode() + tensor.tobytes())
    path = workload.path.parent / "reference" / f"{kind}-{key.hexdigest()[:16]}.pickle"
    if path.exists():
        return cast(_Value, pickle.loads(path.read_bytes()))
    value = compute()
    with cache.staged(path) as partial:
        partial.write_bytes(pickle.dumps(value))
    return value


def _baseline(path: Path, calls: Sequence[Call]) -> list[Tensors]:
    return play_in_process(BASELINE, path, _THREADS, calls)


def _with_float_activations(path: Path, calls: Sequence[Call]) -> list[Tensors]:
    """Runs the same 4-bit weights at the accuracy level that multiplies in float32."""
    model = onnx.load(path)
    for node in all_nodes(model.graph):
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 1
    with tempfile.TemporaryDirectory() as folder:
        rewritten = Path(folder) / cache.MODEL_FILE
        onnx.save(model, rewritten)
        return _baseline(rewritten, calls)
