"""CDist, which converters of nearest-neighbour models and Gaussian processes write."""

import numpy as np
import pytest
from support import check, normal, run, single_node

import azolla


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("metric", "power"), [("sqeuclidean", 1), ("euclidean", 0.5)])
@pytest.mark.parametrize(("rows", "offset"), [(3, 0), (0, 0), (3, 100)])
def test_distances(dtype, metric, power, rows, offset):
    a, b = normal(rows, 5, dtype=dtype) + offset, normal(4, 5, dtype=dtype) + offset
    expected = ((a[:, None] - b) ** 2).sum(-1) ** power
    options = {"domain": "com.microsoft", "metric": metric, "dynamic": True}
    check(*single_node("CDist", [a, b], constants=[1], **options), [expected])


@pytest.mark.parametrize(
    ("shape", "metric"), [((4, 1), "euclidean"), ((5,), "euclidean"), ((4, 5), "cosine")]
)
def test_bad_operands_are_refused(shape, metric):
    inputs = [normal(3, 5), normal(*shape)]
    with pytest.raises(azolla.AzollaError, match="CDist"):
        run(*single_node("CDist", inputs, domain="com.microsoft", metric=metric))
