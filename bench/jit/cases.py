"""The workloads that the JIT provider is for."""

import numpy as np

from bench.operators.case import Case, f32, floats, i64

# A smooth activation, a gate, a soft clip and a polynomial: 24 operators.
_CHAIN = """
    t1 = Mul(x, gain)  t2 = Add(t1, bias)  t3 = Tanh(t2)  t4 = Mul(t3, x)
    t5 = Sub(t4, z)  t6 = Abs(t5)  t7 = Add(t6, one)  t8 = Div(t5, t7)
    t9 = Sigmoid(z)  t10 = Mul(t8, t9)  t11 = Mul(t10, half)  t12 = Add(t11, x)
    t13 = Relu(t12)  t14 = Mul(t13, t13)  t15 = Neg(t14)  t16 = Exp(t15)
    t17 = Mul(t16, t12)  t18 = Add(t17, half)  t19 = Mul(t18, t12)  t20 = Sub(t19, one)
    t21 = Max(t20, t10)  t22 = Mul(t21, gain)  t23 = Add(t22, z)  y = Mul(t23, half)
"""

# Mamba's recurrence, for a state of [batch, channels, 16].
_SELECTIVE_SCAN = """
    last, y = Scan(start, steps, us, bs, cs) <num_scan_inputs = 4, body = step
        (h, raw_delta, u, b, c) => (next, out) {
            delta = Softplus(raw_delta)
            delta3 = Unsqueeze(delta, two)
            rate = Mul(delta3, a)
            decay = Exp(rate)
            kept = Mul(decay, h)
            drive = Mul(delta, u)
            drive3 = Unsqueeze(drive, two)
            b3 = Unsqueeze(b, one)
            added = Mul(drive3, b3)
            next = Add(kept, added)
            c3 = Unsqueeze(c, one)
            weighted = Mul(next, c3)
            sum = ReduceSum <keepdims = 0> (weighted, two)
            skip = Mul(u, d)
            out = Add(sum, skip)
        }>
"""

_LSTM = """
    last_h, last_c, y = Scan(start, start, xs) <num_scan_inputs = 1, body = step
        (h, c, x) => (next_h, next_c, out) {
            from_input = MatMul(x, w)
            from_state = MatMul(h, r)
            sum = Add(from_input, from_state)
            gates = Add(sum, bias)
            gi, gf, gg, go = Split <axis = 1, num_outputs = 4> (gates)
            i = Sigmoid(gi)  f = Sigmoid(gf)  g = Tanh(gg)  o = Sigmoid(go)
            kept = Mul(f, c)
            added = Mul(i, g)
            next_c = Add(kept, added)
            squashed = Tanh(next_c)
            next_h = Mul(o, squashed)
            out = Identity(next_h)
        }>
"""


def _chain(rows: int, columns: int) -> Case:
    random = np.random.default_rng(1)
    return Case(
        f"Chain of 24 operators on {rows} x {columns}",
        _CHAIN,
        x=floats(rows, columns),
        z=floats(rows, columns),
        gain=random.standard_normal(columns, np.float32),
        bias=random.standard_normal(columns, np.float32),
        one=f32(1),
        half=f32(0.5),
    )


def _selective_scan(length: int, channels: int) -> Case:
    state = 16
    return Case(
        f"Selective scan, {length} steps of {channels} x {state}",
        _SELECTIVE_SCAN,
        start=floats(1, channels, state),
        steps=floats(length, 1, channels),
        us=floats(length, 1, channels),
        bs=floats(length, 1, state),
        cs=floats(length, 1, state),
        a=-np.tile(np.arange(1, state + 1, dtype=np.float32), (channels, 1)),
        d=np.ones(channels, np.float32),
        one=i64([1]),
        two=i64([2]),
    )


def _lstm(length: int, batch: int, size: int) -> Case:
    random = np.random.default_rng(1)
    w, r = random.standard_normal((2, size, 4 * size), np.float32) / np.float32(size**0.5)
    return Case(
        f"LSTM-{size} as Scan, {length} steps, batch {batch}",
        _LSTM,
        start=floats(batch, size),
        xs=floats(length, batch, size),
        w=w,
        r=r,
        bias=random.standard_normal(4 * size, np.float32),
    )


CASES = [
    _chain(64, 1024),
    _chain(1024, 1024),
    _selective_scan(256, 128),
    _selective_scan(256, 1536),
    _lstm(128, 1, 128),
    _lstm(128, 1, 512),
    _lstm(128, 16, 256),
]
