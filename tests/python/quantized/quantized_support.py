"""Random codes, and comparisons that allow for values that lie next to a tie."""

import numpy as np
from support import run


def codes(dtype, *shape, seed=0):
    """Integers that cover the whole type."""
    info = np.iinfo(dtype)
    rng = np.random.default_rng([seed, *shape])
    return np.asarray(rng.integers(info.min, info.max + 1, shape)).astype(dtype)


def scales(*shape, size=0.01):
    rng = np.random.default_rng([1, *shape])
    return np.asarray(rng.uniform(size / 2, size, shape), np.float32)


def check_codes(model, feeds, oracle):
    """Nearly all codes must be those of the oracle, and the others its neighbours."""
    (expected,) = oracle(model, feeds)
    assert len(np.unique(expected)) > 2
    for optimize in (True, False):
        (got,) = run(model, feeds, optimize)
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        difference = np.abs(got.astype(np.int32) - expected)
        assert difference.max() <= 1
        assert np.count_nonzero(difference) <= max(1, difference.size // 500)
