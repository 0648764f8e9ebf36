"""Recurrent layers and control flow."""

import numpy as np
import pytest
from gradient_support import assert_close, check, gradients, normal
from support import i64

import azolla

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def check_layer(cell, attributes, directions=1, lengths=None):
    gates = GATES[cell] * 3
    inputs = {
        "x": normal(5, 3, 2),
        "w": normal(directions, gates, 2),
        "r": normal(directions, gates, 3) / 2,
        "b": normal(directions, 2 * gates),
        "h": normal(directions, 3, 3),
    }
    if lengths:
        inputs["lengths"] = np.array(lengths, np.int32)
    operands = f"x, w, r, b, {'lengths' if lengths else ''}, h"
    outputs = "y, y1"
    if cell == "LSTM":
        inputs |= {"c": normal(directions, 3, 3, seed=1), "p": normal(directions, 9)}
        operands += ", c, p"
        outputs += ", y2"
    check(f"{outputs} = {cell}<hidden_size=3, {attributes}>({operands})", **inputs)


@pytest.mark.parametrize("cell", GATES)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("lengths", [None, [5, 2, 0]])
def test_layer(cell, direction, lengths):
    check_layer(cell, f'direction="{direction}"', 1 + (direction == "bidirectional"), lengths)


@pytest.mark.parametrize(
    ("cell", "attributes"),
    [
        ("GRU", "linear_before_reset=1"),
        ("LSTM", "input_forget=1, clip=1.5"),
        ("LSTM", 'activations=["HardSigmoid", "Elu", "Softsign"]'),
        ("GRU", 'activations=["Sigmoid", "LeakyRelu"]'),
        *(("RNN", f'activations=["{name}"]') for name in ["Relu", "Softplus", "ThresholdedRelu"]),
        *(
            ("RNN", f'activations=["{name}"], activation_alpha=[0.5], activation_beta=[0.3]')
            for name in ["Affine", "ScaledTanh"]
        ),
    ],
)
def test_variant(cell, attributes):
    check_layer(cell, attributes)


def test_layer_with_frozen_weights_and_only_the_last_state():
    fixed = {"w": normal(1, 12, 2), "r": normal(1, 12, 3)}
    check("all, y = LSTM<hidden_size=3, layout=1>(x, w, r)", fixed, x=normal(2, 4, 2))


@pytest.mark.parametrize("condition", [True, False])
def test_if(condition):
    nodes = """y, unused = If(c) <
        then_branch = a () => (p, u) { p = Mul(x, w) u = Neg(x) },
        else_branch = b () => (q, v) { s = Sin(x) q = Concat<axis=0>(s, x) v = Abs(x) }>"""
    check(nodes, c=np.array(condition), x=normal(2, 3), w=normal(3))


@pytest.mark.parametrize("condition", [True, False])
def test_if_whose_branches_differ_in_rank(condition):
    nodes = """h = If(c) <then_branch = a () => (p) { p = Mul(x, w) },
        else_branch = b () => (q) { q = Sin(w) }> y = Tanh(h)"""
    check(nodes, c=np.array(condition), x=normal(2, 3), w=normal(3))


@pytest.mark.parametrize("trips", [0, 1, 4])
def test_loop(trips):
    nodes = """y, count, y1 = Loop(trips, , x, zero) <
        body = g (i, c, state, n) => (c2, next, n2, item) {
            c2 = Identity(c) n2 = Add(n, i) f = CastLike(n2, state) row = Gather(rows, i)
            p = MatMul(state, w) s = Add(p, row) t = Tanh(s) next = Add(t, f) item = Mul(t, t) }>"""
    inputs = {"x": normal(2, 3), "w": normal(3, 3), "rows": normal(5, 3)}
    check(nodes, {"zero": i64(0)}, symbolic=False, trips=i64(trips), **inputs)


def test_loop_that_stops_by_itself():
    nodes = """y = Loop(, go, x) <body = g (i, c, state) => (c2, next) {
        next = Mul(state, w) c2 = Less(next, limit) }>"""
    check(nodes, {"go": np.array(True), "limit": 10.0}, x=np.array(1.1), w=np.array(1.7))


def test_loop_whose_state_grows_is_refused():
    nodes = """y = Loop(trips, , x) <body = g (i, c, state) => (c2, next) {
        c2 = Identity(c) next = Concat<axis=0>(state, x) }>"""
    with pytest.raises(azolla.NotImplemented, match='Loop "y": it has no gradient: its state'):
        gradients(nodes, {"trips": i64(2), "x": normal(2)})


def test_scan():
    nodes = """y, y1 = Scan(h, x) <num_scan_inputs=1, scan_input_directions=[1],
        body = g (state, item) => (next, out) {
            s = Mul(state, item) next = Sin(s) out = Neg(s) }>"""
    check(nodes, h=normal(3), x=normal(4, 3))


def test_dropout_uses_one_mask_both_ways():
    inputs = {"x": np.ones(200, np.float32)}
    fixed = {"ratio": np.float32(0.5), "on": np.array(True)}
    nodes = "d = Dropout<seed=3>(x, ratio, on) y = Mul(d, d)"
    found, seeds = gradients(nodes, inputs, fixed=fixed)
    kept = found["x"] != 0
    assert 50 < kept.sum() < 150
    assert_close(found, {"x": seeds["seed0"] * kept * 8}, 1e-6)
