"""Compares Azolla, with optimisation on and off, with the oracle.

How far a float result may stray depends on the graph, which may amplify a rounding error or
cancel it. So the oracle measures that: it runs again with an error of the size of one rounding
added to each step, and the tolerance is a multiple of the change. Integers, and floats that are
only moved, must be equal.
"""

import numpy as np
import support

from .builder import RUNS, largest
from .graphs import generate

SAMPLES = 4
SAFETY = 16


def tolerances(case, run):
    numbers = np.random.default_rng(run)

    def perturb(array, error):
        return np.asarray(array + error * numbers.standard_normal(array.shape))

    samples = [case.replay(run, perturb) for _ in range(SAMPLES)]
    return [
        SAFETY * max(largest(np.asarray(array - y.arrays[run])) for array in arrays)
        if y.is_float
        else 0
        for y, *arrays in zip(case.outputs, *samples, strict=True)
    ]


def compare(got, expected, dtype, tolerance, where):
    assert (got.dtype.name, got.shape) == (dtype, expected.shape), (
        f"{where}: {got.dtype}{list(got.shape)} should be {dtype}{list(expected.shape)}"
    )
    got = got.astype(expected.dtype)
    close = got == expected if tolerance == 0 else np.abs(got - expected) <= tolerance
    assert close.all(), (
        f"{where}: {np.count_nonzero(~close)} of {close.size} elements are off by more than "
        f"{tolerance:.3g}; {got[~close][0]} should be {expected[~close][0]}"
    )


@np.errstate(all="ignore")
def check(seed, every_output=False):
    """Runs the graph of this seed on inputs of several shapes, on one session for each level."""
    case = generate(seed, every_output)
    sessions = {"plain": support.load(case.model, optimize=False)}
    sessions["optimised"] = support.load(case.model)
    for run in range(RUNS):
        bounds = tolerances(case, run)
        for level, session in sessions.items():
            results = session.run(None, case.feeds(run))
            for y, got, bound in zip(case.outputs, results, bounds, strict=True):
                compare(got, y.arrays[run], y.dtype, bound, f"{level}, run {run}, {y.name}")
