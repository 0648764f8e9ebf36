"""Products of many rows and few columns, and softmax over rows as short as their results."""

import numpy as np
import pytest
from support import check, normal, parse, single_node


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize("depth", [1, 3, 70])
@pytest.mark.parametrize("columns", [1, 2, 3, 4])
def test_with_bias_and_activation(columns, depth, is_constant):
    x, w, bias = normal(2501, depth), normal(depth, columns), normal(columns)
    declared = "" if is_constant else f", float[{depth}, {columns}] w"
    text = (
        f"(float[n, {depth}] x{declared}) => (y) {{ p = MatMul(x, w) s = Add(p, b) y = Relu(s) }}"
    )
    model = parse(text, b=bias, **({"w": w} if is_constant else {}))
    check(model, {"x": x} if is_constant else {"x": x, "w": w}, [np.maximum(x @ w + bias, 0)])


@pytest.mark.parametrize("op_type", ["Softmax", "LogSoftmax"])
@pytest.mark.parametrize("size", [1, 2, 5, 12, 24, 25])
def test_softmax_keeps_rows_apart(op_type, size):
    x = normal(37, size)
    x[3, 0] = np.nan
    check(*single_node(op_type, [x]))
