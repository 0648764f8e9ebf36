import pytest

from .check import check


@pytest.mark.parametrize("seed", range(300))
def test_random_graph(seed):
    check(seed)
