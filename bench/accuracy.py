"""Decides whether an engine's outputs are right.

Errors are relative L2 errors, taken for each output of each call, and the worst one counts. An
engine passes when it is within TOLERANCE of ONNX Runtime. Failing that, both are measured against
an exact run, and the engine may be as far from it as TOLERANCE or as SLACK times ONNX Runtime:

- For a float model, the exact run is in float64.
- A quantised model rounds its activations. A difference in the last bit flips a rounding, and the
  flips multiply layer by layer, so two correct engines can differ by as much as the quantisation
  noise itself. What they share is the size of that noise. The exact run is the float original for
  int8, and the same 4-bit weights with float activations for MatMulNBits. This bound finds
  gross mistakes only; exact integer arithmetic is for the operators' own tests to prove.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench import reference
from bench.calls import Call, EngineError, Tensors
from bench.process import play_in_process
from bench.samples import Array
from bench.workloads import Workload

TOLERANCE = 1e-4
# The noise of one call is itself random: independent engines differ by half as much again.
SLACK = 2.0
# No float32 rounding explains an error this large, so the slow float64 run is skipped.
_BEYOND_ROUNDING = 1e-2
# An output of zeros has an error of 1, and must fail however noisy ONNX Runtime is.
_WIDEST_BOUND = 0.8

_EXACT_RUNS = {"float": "float64", "4-bit": "float activations", "int8": "the float model"}


@dataclass(frozen=True)
class Verdict:
    passed: bool
    detail: str


def check(workload: Workload, engine: str, threads: int) -> Verdict:
    """Loads the model once, and runs it on shapes that change from call to call."""
    calls = workload.scenario.checked(workload.name)
    try:
        return judge(workload, calls, play_in_process(engine, workload.path, threads, calls))
    except EngineError as error:
        return Verdict(False, str(error))


def judge(workload: Workload, calls: Sequence[Call], outputs: Sequence[Tensors]) -> Verdict:
    expected = reference.expected(workload, calls)
    if mismatch := _signature_mismatch(calls, outputs, expected):
        return Verdict(False, mismatch)
    error, place = _worst_error(calls, outputs, expected)
    detail = f"{error:.1e} from ORT ({place})"
    if error < TOLERANCE:
        return Verdict(True, detail)
    if workload.precision == "float" and error > _BEYOND_ROUNDING:
        return Verdict(False, detail)
    try:
        exact = reference.exact(workload, calls)
    except EngineError as failure:
        return Verdict(False, f"{detail}; {failure}")
    own, _ = _worst_error(calls, outputs, exact)
    baseline, _ = _worst_error(calls, expected, exact)
    if workload.precision != "float":
        baseline = max(baseline, _usual_noise(workload))
    detail += f"; {own:.1e} from {_EXACT_RUNS[workload.precision]}, where ORT is {baseline:.1e}"
    if workload.precision == "float" and baseline > _BEYOND_ROUNDING:
        return Verdict(False, f"{detail}, so the float64 run cannot be trusted")
    return Verdict(own < min(max(TOLERANCE, SLACK * baseline), _WIDEST_BOUND), detail)


def _usual_noise(workload: Workload) -> float:
    """ONNX Runtime's error over all the checked calls. One call's is too random to be a bound."""
    calls = workload.scenario.checked(workload.name)
    expected, exact = reference.expected(workload, calls), reference.exact(workload, calls)
    return _worst_error(calls, expected, exact)[0]


def relative_error(actual: Array, wanted: Array) -> float:
    """The relative L2 error, which is infinite for a wrong shape or a NaN."""
    if actual.shape != wanted.shape:
        return math.inf
    wanted = wanted.astype(np.float64)
    distance = math.sqrt(np.square(actual - wanted).sum())
    length = math.sqrt(np.square(wanted).sum())
    error = distance / length if length else distance
    return math.inf if math.isnan(error) else error


def _worst_error(
    calls: Sequence[Call], actual: Sequence[Tensors], wanted: Sequence[Tensors]
) -> tuple[float, str]:
    errors = (
        (relative_error(actual[index][name], tensor), f"{name} for {call.label}")
        for index, call in enumerate(calls)
        for name, tensor in wanted[index].items()
    )
    return max(errors, key=lambda entry: entry[0])


def _signature_mismatch(
    calls: Sequence[Call], actual: Sequence[Tensors], wanted: Sequence[Tensors]
) -> str | None:
    for index, call in enumerate(calls):
        for name, tensor in wanted[index].items():
            found = _describe(actual[index][name]) if name in actual[index] else "missing"
            if found != _describe(tensor):
                return f"{name} for {call.label} is {found}, not {_describe(tensor)}"
    return None


def _describe(tensor: Array) -> str:
    return f"{tensor.dtype}{list(tensor.shape)}"
