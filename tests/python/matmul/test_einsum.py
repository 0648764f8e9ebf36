import numpy as np
import pytest
from support import check, normal, run, single_node

import azolla

CASES = [
    ("ij,jk->ik", (3, 4), (4, 5)),
    ("bhqd, bhkd -> bhqk", (2, 3, 4, 5), (2, 3, 6, 5)),
    ("abc,cbd->da", (2, 3, 4), (4, 3, 5)),
    ("i,i", (4,), (4,)),
    ("i,j->ji", (3,), (4,)),
    ("ij,ij->ij", (3, 4), (3, 1)),
    ("ij,jk->ik", (3, 1), (4, 5)),
    ("ij,kl->k", (2, 3), (4, 5)),
    ("ba", (2, 3)),
    ("aB", (2, 3)),
    ("ii", (4, 4)),
    ("ijiki->kij", (3, 2, 3, 4, 3)),
    ("ijji,j->i", (2, 3, 3, 2), (3,)),
    ("...ii->...i", (2, 3, 3)),
    ("...ij,...jk", (2, 1, 3, 4), (5, 4, 2)),
    ("i...,...i->i...", (3, 2, 4), (2, 4, 3)),
    ("ab,bc,cd,b->ad", (2, 3), (3, 4), (4, 5), (3,)),
    (",i->i", (), (3,)),
    ("->", ()),
    ("ij,jk->ik", (3, 0), (0, 5)),
    ("ii->i", (0, 0)),
]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_einsum(case, dynamic):
    equation, *shapes = case
    operands = [normal(*shape, seed=i) for i, shape in enumerate(shapes)]
    model, feeds = single_node("Einsum", operands, equation=equation, dynamic=dynamic)
    check(model, feeds, [np.einsum(equation, *operands)])


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int64, np.float16, np.float64])
def test_einsum_types(dtype):
    a, b = (abs(normal(*shape) * 9).astype(dtype) for shape in [(2, 3, 4), (4, 5)])
    expected = np.einsum("hij,jk->ki", a.astype(np.float64), b.astype(np.float64))
    if np.issubdtype(dtype, np.integer):
        expected = expected.astype(np.int64)
    check(*single_node("Einsum", [a, b], equation="hij,jk->ki"), [expected.astype(dtype)])


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("ij,jk", "2 terms, but there are 1 inputs"),
        ("ijk", "does not fit"),
        ("...ijk", "does not fit"),
        ("i1", "only letters"),
        ("...i...", "only letters"),
        ("ij->k", "in no input"),
        ("ij->ii", "twice"),
        ("ii", "no diagonal"),
    ],
)
def test_einsum_refuses_a_bad_equation(equation, message):
    with pytest.raises(azolla.AzollaError, match=message):
        run(*single_node("Einsum", [normal(2, 3)], equation=equation))
