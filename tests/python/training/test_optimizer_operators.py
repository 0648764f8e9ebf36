"""Adagrad, Adam and Momentum."""

import numpy as np
import pytest
from support import check, f32, i64, normal, run, single_node

import azolla

DOMAIN = "ai.onnx.preview.training"
MOMENTUM = {"alpha": 0.9, "beta": 0.7}


def optimizer(op_type, inputs, outputs, **attributes):
    model, feeds = single_node(op_type, inputs, outputs=outputs, domain=DOMAIN, **attributes)
    model.opset_import.add(domain=DOMAIN, version=1)
    return model, feeds


@pytest.mark.parametrize("step", [0, 3])
@pytest.mark.parametrize(
    ("op_type", "states", "attributes"),
    [
        ("Adagrad", 1, {"decay_factor": 0.1, "epsilon": 0.01}),
        ("Adam", 2, {"alpha": 0.8, "beta": 0.9, "norm_coefficient_post": 0.05}),
        ("Momentum", 1, {"mode": "standard", **MOMENTUM}),
        ("Momentum", 1, {"mode": "nesterov", **MOMENTUM}),
    ],
)
def test_two_parameters(op_type, states, attributes, step):
    lists = [np.abs(normal(*shape, seed=i)) for i in range(2 + states) for shape in [(3,), (2, 4)]]
    inputs = [f32(0.1), i64(step), *lists]
    check(*optimizer(op_type, inputs, 2 + 2 * states, norm_coefficient=0.2, **attributes))


def test_lists_of_unequal_length_are_refused():
    with pytest.raises(azolla.InvalidGraph, match="for each parameter"):
        run(*optimizer("Adam", [f32(0.1), i64(0), *[normal(2)] * 5], 3))
