"""Loops that are large enough for each thread to take a band of the state's rows."""

import numpy as np
import pytest
import support
from jit_support import load_strictly, run_on_cpu
from support import i64, normal

import azolla

SIZE = 48

CONSTANTS = {
    "w": normal(SIZE, SIZE) / 8,
    "ww": normal(2 * SIZE, SIZE) / 8,
    "thin": normal(SIZE, 3),
    "codes": (normal(SIZE, SIZE) * 40).astype(np.int8),
    "step": np.float32(0.02),
    "small": np.float32(1e-4),
    "middle": np.uint8(128),
    "gain": normal(SIZE),
    "zero": i64([0]),
    "one": i64([1]),
    "back": i64([-1]),
    "end": i64([-(2**63)]),
    "square": i64([SIZE, SIZE]),
    "groups": i64([-1, 4, 12]),
    "rows": i64([-1, SIZE]),
}

# Each gives `s` from the state `h` and the slice `x`, and may give `y`.
INDEPENDENT_ROWS = [
    "s = Add(h, x)",
    "p = MatMul(h, w)  q = MatMul(x, w)  s = Add(p, q)",
    "p = MatMul(h, given)  s = Add(p, x)",
    "both = Concat <axis = 1> (x, h)  s = MatMul(both, ww)",
    "p = Add(h, x)  s = LayerNormalization(p, gain)",
    "p = Reshape(h, groups)  q = Softmax(p)  r = Reshape(q, rows)  s = Add(r, x)",
    "p = Slice(x, zero, one, zero)  q = Sigmoid(p)  s = Mul(h, q)",
    "p = ReduceMean(x, zero)  s = Add(h, p)",
    "s = Add(h, x)  y = Identity(x)",
    """p = QuantizeLinear(h, step, middle)  q = MatMulInteger(p, codes, middle)
       r = Cast <to = 1> (q)  t = Mul(r, small)  s = Add(t, x)""",
]
DEPENDENT_ROWS = [
    "p = ReduceMean(h, zero)  q = Sub(h, p)  s = Add(q, x)",
    "p = Slice(h, back, end, zero, back)  s = Add(p, x)",
    "p = Slice(h, zero, one, zero)  s = Add(p, x)",
    "p = Reshape(h, square)  q = Transpose(p)  s = Add(q, x)",
    "p = Reshape(h, square)  q = MatMul(w, p)  s = Add(q, x)",
    "a, b = Split <num_outputs = 2> (h)  p = Concat <axis = 0> (b, a)  s = Add(p, x)",
    "p = Gather(h, back)  s = Add(p, x)",
    "s = Add(h, x)  y = ReduceSum(s, zero)",
    "s = Add(h, x)  y = Transpose(s)",
    "s = Add(h, x)  y = MatMul(s, thin)",
]


def scan(nodes, batch, attributes=""):
    last = "" if "y =" in nodes else "y = Neg(next)"
    return support.parse(
        f"""(float[{batch}, {SIZE}] start, float[length, {batch}, {SIZE}] xs,
             float[{SIZE}, {SIZE}] given) => (final, ys) {{
        final, ys = Scan(start, xs) <num_scan_inputs = 1, {attributes}
            body = step (h, x) => (next, y) {{ {nodes}  next = Tanh(s)  {last} }}> }}""",
        **CONSTANTS,
    )


def check(model, batch):
    feeds = {"start": normal(batch, SIZE), "xs": normal(40, batch, SIZE), "given": CONSTANTS["w"]}
    alone = load_strictly(model, threads=1).run(None, feeds)
    support.assert_same(alone, run_on_cpu(model, feeds))
    for threads in 2, 3:
        shared = load_strictly(model, threads=threads).run(None, feeds)
        support.assert_same(shared, alone, tolerance=0)


@pytest.mark.parametrize("batch", [SIZE, "batch"])
@pytest.mark.parametrize("nodes", INDEPENDENT_ROWS + DEPENDENT_ROWS)
def test_bands_change_no_bit(nodes, batch):
    check(scan(nodes, batch), SIZE)


@pytest.mark.parametrize("batch", [37, 211])
def test_uneven_bands_of_a_reversed_scan(batch):
    check(scan(INDEPENDENT_ROWS[1], "batch", "scan_input_directions = [1],"), batch)


def test_a_band_reports_an_index_out_of_range():
    model = support.parse("""(int64 n, float[4096] start, float[length, 4096] xs) => (y) {
        y = Loop(n, "", start) <body = step (i, go, h) => (go, next) {
            x = Gather(xs, i)  next = Add(h, x) }> }""")
    feeds = {"n": i64(30), "start": normal(4096), "xs": normal(30, 4096)}
    session = load_strictly(model)
    support.assert_same(session.run(None, feeds), run_on_cpu(model, feeds))
    with pytest.raises(azolla.AzollaError, match='Gather "x".*index 30 is out of range'):
        session.run(None, feeds | {"n": i64(50)})


@pytest.mark.parametrize("other", ["width", "rows, 1"])
def test_many_short_rows(other):
    model = support.parse(
        f"""(float[rows, width] start, float[length, width, rows] xs,
             float[{other}] b) => (a, ys) {{
        a, ys = Scan(start, xs) <num_scan_inputs = 1, body = step (h, x) => (next, y) {{
            t = Transpose(x)  p = Mul(h, b)  q = Mul(p, step)  s = Add(q, t)  next = Tanh(s)
            y = Cast <to = 11> (q) }}> }}""",
        step=CONSTANTS["step"],
    )
    session = load_strictly(model)
    for rows, width in (3001, 1), (1500, 3), (31, 3), (63, 39), (100, 40):
        b = normal(width) if other == "width" else normal(rows, 1)
        feeds = {"start": normal(rows, width), "xs": normal(20, width, rows), "b": b}
        support.assert_same(session.run(None, feeds), run_on_cpu(model, feeds), tolerance=0)
