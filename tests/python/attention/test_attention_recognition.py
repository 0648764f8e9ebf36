"""Spelled-out norms, rotary embedding and attention are fused; graphs that nearly match are not.

Each case edits one base graph, and must give the reference's results either way.
"""

import numpy as np
import pytest
from support import check, f32, i64, normal, parse, planned_operators, run_onnxruntime

LOWEST = np.finfo(np.float32).min


def edited(text, edits):
    for old, new in edits.items():
        assert old in text
        text = text.replace(old, new)
    return text


def build(nodes, feeds, outputs="y", **constants):
    names = {"float32": "float", "float16": "float16", "bool": "bool"}
    inputs = ", ".join(f"{names[x.dtype.name]}{list(x.shape) or ''} {n}" for n, x in feeds.items())
    used = {name: value for name, value in constants.items() if name in nodes}
    return parse(f"({inputs}) => ({outputs}) {{ {nodes} }}", opset=17, **used)


NORM = """
    mean = ReduceMean<axes=[-1]>(x)
    centred = Sub(x, mean)
    squares = Pow(centred, two)
    variance = ReduceMean<axes=[3]>(squares)
    padded = Add(variance, epsilon)
    root = Sqrt(padded)
    unit = Div(centred, root)
    scaled = Mul(unit, gain)
    y = Add(scaled, bias)
"""


@pytest.mark.parametrize(
    ("edits", "fused"),
    [
        ({}, "wholly"),
        ({"Pow(centred, two)": "Mul(centred, centred)", "unit, gain": "gain, unit"}, "wholly"),
        ({"Sub(x, mean)": "Identity(x)"}, "wholly"),
        ({"unit = Div(centred, root)": "r = Reciprocal(root) unit = Mul(r, centred)"}, "wholly"),
        ({"unit = Div(centred, root)": "r = Div(one, root) unit = Mul(centred, r)"}, "wholly"),
        ({"[-1]": "[1]", "[3]": "[1]", "gain": "planes", "bias": "planes"}, "wholly"),
        ({"[-1]": "[2,3]", "[3]": "[2,3]"}, "partly"),
        ({"[-1]": "[2]"}, "partly"),
        ({"[-1]": "[-1], keepdims=0"}, "partly"),
        ({"Sub(x, mean)": "Sub(mean, x)"}, "partly"),
        ({"gain": "planes"}, "partly"),
        ({"Mul(unit, gain)": "Add(unit, gain)", "Add(scaled": "Mul(scaled"}, "partly"),
        ({"Add(scaled, bias)": "Add(scaled, unit)"}, "partly"),
        ({"two": "four"}, "not"),
        ({"[-1]": "[0]", "[3]": "[0]"}, "not"),
        ({"[3]": "[3], keepdims=0"}, "not"),
        ({"ReduceMean<axes=[3]>": "ReduceMax<axes=[3]>"}, "not"),
        ({"Div(centred, root)": "Div(x, root)"}, "not"),
        ({"Div(centred, root)": "Div(root, centred)"}, "not"),
        ({"unit = Div(centred, root)": "r = Div(two, root) unit = Mul(centred, r)"}, "not"),
        ({"epsilon": "ramp"}, "not"),
    ],
)
def test_norm(edits, fused):
    feeds = {"x": normal(4, 4, 4, 4)}
    numbers = {"one": f32(1), "two": f32(2), "four": f32(4), "epsilon": f32(0.01)}
    factors = {"gain": normal(4), "bias": normal(1, 1, 4), "planes": normal(4, 1, 1)}
    model = build(edited(NORM, edits), feeds, ramp=f32([1, 2, 3, 4]), **numbers, **factors)
    check(model, feeds)
    plan = [name for name in planned_operators(model) if name in ("norm", "region", "elementwise")]
    assert fused == ("wholly" if plan == ["norm"] else "partly" if "norm" in plan else "not")


@pytest.mark.parametrize("result_type", [10, 1])
def test_norm_between_casts(result_type):
    nodes = f"w = Cast<to=1>(x) n = LayerNormalization(w, gain) y = Cast<to={result_type}>(n)"
    feeds = {"x": normal(3, 8, dtype=np.float16)}
    model = build(nodes, feeds, gain=normal(8))
    check(model, feeds)
    assert planned_operators(model) == ["input", "cast", "norm"] + ["cast"] * (result_type == 10)


SOFTMAX = """
    top = ReduceMax<axes=[1]>(x)
    shifted = Sub(x, top)
    powers = Exp(shifted)
    sum = ReduceSum(powers, at1)
    y = Div(powers, sum)
"""


@pytest.mark.parametrize(
    ("edits", "is_fused"),
    [
        ({}, True),
        ({"y = Div(powers, sum)": "l = Log(sum) y = Sub(shifted, l)"}, True),
        ({"y = Div(powers, sum)": "l = Log(sum) y = Sub(x, l)"}, False),
        ({"[1]": "[0]"}, False),
        ({"[1]": "[1], keepdims=0"}, False),
        ({"ReduceMax": "ReduceMin"}, False),
        ({"Exp(shifted)": "Exp(x)"}, False),
        ({"ReduceSum(powers": "ReduceSum(x"}, False),
    ],
)
def test_softmax(edits, is_fused):
    feeds = {"x": normal(4, 4)}
    model = build(edited(SOFTMAX, edits), feeds, at1=i64([1]))
    check(model, feeds)
    assert ("softmax" in planned_operators(model)) == is_fused


ROTARY = """
    low = Slice(x, at0, at4, last, step)
    high = Slice(x, at4, at8, last, step)
    negated = Neg(high)
    turned = Concat<axis=-1>(negated, low)
    plain = Mul(x, cos)
    crossed = Mul(turned, sin)
    y = Add(plain, crossed)
"""
INTERLEAVED = {
    "at0, at4, last, step": "at0, at8, last, at2",
    "at4, at8, last, step": "step, at8, last, at2",
    "turned = Concat<axis=-1>(negated, low)": """a = Unsqueeze(negated, last)
        b = Unsqueeze(low, last) pairs = Concat<axis=-1>(a, b) s = Shape(x)
        turned = Reshape(pairs, s)""",
}


@pytest.mark.parametrize(
    ("edits", "is_fused"),
    [
        ({}, True),
        ({"plain, crossed": "crossed, plain", "x, cos": "cos, x"}, True),
        (INTERLEAVED, True),
        ({**INTERLEAVED, "Concat<axis=-1>(a, b)": "Concat<axis=-2>(a, b)"}, False),
        ({"negated, low": "low, negated"}, False),
        ({"Neg(high)": "Abs(high)"}, False),
        ({"at4": "at2"}, False),
        ({"last": "at2", "axis=-1": "axis=2"}, False),
        ({"Slice(x, at0": "Slice(other, at0"}, False),
        ({"Mul(x, cos)": "Mul(other, cos)"}, False),
        ({"Add(plain": "Sub(plain"}, False),
    ],
)
@pytest.mark.parametrize("table_shape", [(8, 8), (2, 1, 8, 1)])
def test_rotary(edits, is_fused, table_shape):
    feeds = {"x": normal(2, 3, 8, 8), "other": normal(2, 3, 8, 8, seed=1)}
    feeds |= {"cos": normal(*table_shape), "sin": normal(*table_shape, seed=1)}
    bounds = {f"at{i}": i64([i]) for i in (0, 2, 4, 8)}
    model = build(edited(ROTARY, edits), feeds, last=i64([-1]), step=i64([1]), **bounds)
    check(model, feeds)
    assert ("rotary" in planned_operators(model)) == is_fused


@pytest.mark.parametrize("start", [8, 0])
def test_partial_rotary(start):
    nodes = f"""x = Slice(whole, at0, at8, last) {ROTARY}
        rest = Slice(whole, first, end, last) z = Concat<axis=-1>(y, rest)"""
    feeds = {"whole": normal(3, 12), "cos": normal(8), "sin": normal(8, seed=1)}
    bounds = {"at0": 0, "at4": 4, "at8": 8, "last": -1, "step": 1, "first": start, "end": start + 4}
    model = build(nodes, feeds, "z", **{name: i64([value]) for name, value in bounds.items()})
    check(model, feeds)
    assert ("concat" not in planned_operators(model)) == (start == 8)


ATTENTION = """
    kt = Transpose<perm=[0,1,3,2]>(k)
    product = MatMul(q, kt)
    scaled = Div(product, two)
    masked = Add(scaled, bias)
    weights = Softmax(masked)
    y = MatMul(weights, v)
"""
GUARD = {
    "y = MatMul(weights": "bad = IsNaN(weights) safe = Where(bad, zero, weights) y = MatMul(safe"
}
CAP = {"masked = Add(scaled": "bent = Tanh(scaled) capped = Mul(bent, two) masked = Add(capped"}


ROW_GUARD = {
    "y = MatMul(weights": """top = ReduceMax<axes=[-1]>(bias) empty = Equal(top, minus)
        safe = Where(empty, zero, weights) y = MatMul(safe"""
}


def scaled_operands(factor, divisor):
    operands = f"a = Mul(q, {factor}) b = Div(kt, {divisor})"
    return {"product = MatMul(q, kt)": f"{operands} product = MatMul(a, b)"}


def attention_case(edits, dtype=np.float32, outputs="y", **replaced):
    feeds = {name: normal(2, 4, 6, 6, dtype=dtype, seed=i) for i, name in enumerate("qkv")}
    feeds |= {"bias": normal(2, 1, 6, 6, dtype=dtype), "keep": normal(6, 6) > 0}
    feeds |= {"heat": np.array([0.3], dtype), **replaced}
    numbers = {"zero": 0, "two": 2, "tiny": 1e-30, "lowest": np.finfo(dtype).min, "minus": -np.inf}
    constants = {name: np.array(value, dtype) for name, value in numbers.items()}
    shapes = {"flat": [8, 6, 6], "split": [2, 4, 6, 6], "mixed": [2, 4, 4, 9]}
    shapes |= {"spread": [2, 2, 2, 6, 6], "at1": [1], "at2": [2]}
    constants |= {name: i64(shape) for name, shape in shapes.items()}
    return build(edited(ATTENTION, edits), feeds, outputs, **constants), feeds


def check_attention(model, feeds, is_fused):
    with np.errstate(all="ignore"):
        check(model, feeds)
    assert ("attention" in planned_operators(model)) == is_fused


@pytest.mark.parametrize(
    ("edits", "is_fused"),
    [
        ({}, True),
        ({"Div(product, two)": "Mul(heat, product)", "scaled, bias": "bias, scaled"}, True),
        (scaled_operands("heat", "two"), True),
        (scaled_operands("tiny", "tiny"), True),
        ({"Add(scaled, bias)": "Where(keep, scaled, lowest)"}, True),
        ({"Add(scaled, bias)": "Where(keep, two, scaled)"}, True),
        ({"masked = Add(scaled": "cut = Where(keep, scaled, zero) masked = Add(cut"}, True),
        ({"weights = Softmax(masked)": "up = Max(masked, zero) weights = Softmax(up)"}, True),
        ({"[0,1,3,2]": "[0,1,2,3]"}, True),
        (GUARD, True),
        (CAP, True),
        ({**GUARD, "bad, zero": "bad, two"}, False),
        ({**GUARD, "IsNaN(weights)": "IsNaN(bias)"}, False),
        ({**CAP, "Mul(bent, two)": "Mul(bent, heat)"}, False),
        ({"Softmax": "Softmax<axis=2>"}, False),
        ({"Softmax": "LogSoftmax"}, False),
        ({"Div(product, two)": "Div(two, product)"}, False),
        ({"Div(product, two)": "Mul(product, bias)"}, False),
        ({"Div(product, two)": "Add(product, bias)", "Add(scaled, bias": "Div(scaled, two"}, False),
        ({**ROW_GUARD, "(bias)": "(v)"}, False),
        ({**ROW_GUARD, "[-1]": "[-2]"}, False),
        ({"Add(scaled, bias)": "Where(keep, scaled, bias)"}, False),
        ({"Add(scaled, bias)": "Add(scaled, scaled)"}, False),
        ({"MatMul(weights, v)": "MatMul(v, weights)"}, False),
        ({"weights = Softmax(masked)": """a = Reshape(masked, mixed) b = Softmax(a)
            weights = Reshape(b, split)"""}, False),
        ({"weights = Softmax(masked)": """a = Softmax(masked) b = Cast<to=10>(a)
            weights = Cast<to=1>(b)"""}, False),
    ],
)  # fmt: skip
def test_attention(edits, is_fused):
    check_attention(*attention_case(edits), is_fused)


@pytest.mark.parametrize(
    ("order", "shapes", "is_fused"),
    [
        ("[0,1,3,2]", {"q": (2, 4, 5, 6), "bias": (5, 6), "v": (2, 4, 3, 6)}, True),
        ("[0,1,3,2]", {"v": (3, 6)}, True),
        ("[0,1,3,2]", {"v": (3, 1, 1, 6, 6)}, False),
        ("[1,0,3,2]", {"v": (6, 6)}, False),
    ],
)
def test_attention_with_a_transposed_result(order, shapes, is_fused):
    turned = f"turned = Transpose<perm={order}>(weights) y = MatMul(v, turned)"
    replaced = {name: normal(*shape, seed=ord(name[0])) for name, shape in shapes.items()}
    check_attention(*attention_case({"y = MatMul(weights, v)": turned}, **replaced), is_fused)


@pytest.mark.parametrize("also", ["weights", "product", "masked"])
def test_scores_with_other_users_stay(also):
    check_attention(*attention_case({}, outputs=f"y, {also}"), is_fused=False)


@pytest.mark.parametrize(
    ("shapes", "is_fused"),
    [
        ({"k": (1, 1, 6, 6), "v": (1, 1, 6, 6)}, True),
        ({"k": (2, 1, 6, 6), "v": (6, 3), "bias": (6,)}, True),
        ({"q": (6, 6), "bias": (4, 1, 1)}, True),
        ({"q": (3, 2, 4, 5, 6), "bias": (3, 1, 1, 5, 6)}, True),
        ({"bias": (3, 1, 1, 6, 6)}, False),
        ({"q": (2, 4, 1, 6)}, False),
        ({"v": (3, 1, 1, 6, 6)}, False),
    ],
)
def test_attention_with_broadcasts(shapes, is_fused):
    replaced = {name: normal(*shape, seed=ord(name[0])) for name, shape in shapes.items()}
    check_attention(*attention_case({}, **replaced), is_fused)


@pytest.mark.parametrize("leading", [(), (3,), (1,)])
def test_attention_with_fewer_axes(leading):
    order = "[0,2,1]" if leading else "[1,0]"
    replaced = {
        name: normal(*leading, 6, 6, seed=i) for i, name in enumerate(["q", "k", "v", "bias"])
    }
    check_attention(*attention_case({"[0,1,3,2]": order}, **replaced), is_fused=True)


def test_attention_with_batch_and_heads_merged():
    edits = {
        "product = MatMul(q, kt)": """a = Reshape(q, flat) b = Reshape(kt, flat) c = MatMul(a, b)
            product = Reshape(c, split)""",
        "weights = Softmax(masked)": "d = Reshape(masked, flat) weights = Softmax(d)",
        "y = MatMul(weights, v)": "e = Reshape(v, flat) y = MatMul(weights, e)",
    }
    check_attention(*attention_case(edits), is_fused=True)


@pytest.mark.parametrize(("key_axis", "value_axis"), [(2, 2), (1, 1), (2, 1)])
def test_repeated_heads_are_read_in_place_only_if_consecutive(key_axis, value_axis):
    def repeat(name, axis):
        return f"""{name}1 = Unsqueeze({name}, at{axis}) {name}2 = Expand({name}1, spread)
            {name}3 = Reshape({name}2, split) """

    edits = {"kt =": repeat("k", key_axis) + repeat("v", value_axis) + "kt ="}
    edits |= {">(k)": ">(k3)", "weights, v": "weights, v3"}
    model, feeds = attention_case(edits, k=normal(2, 2, 6, 6), v=normal(2, 2, 6, 6, seed=1))
    check_attention(model, feeds, is_fused=True)
    # The one copy that remains puts the result's heads first.
    assert (planned_operators(model).count("copy") == 1) == (key_axis == value_axis == 2)


@pytest.mark.parametrize("edits", [{}, GUARD, ROW_GUARD])
@pytest.mark.parametrize("fill", [LOWEST, -np.inf, np.nan])
def test_wholly_masked_rows(edits, fill):
    bias = np.where(normal(6, 6) > 0, 0, LOWEST).astype(np.float32)
    bias[2] = fill
    check_attention(*attention_case(edits, bias=bias), is_fused=True)


def test_half_precision_with_a_float32_softmax():
    widened = "a = Cast<to=1>(masked) b = Softmax(a) weights = Cast<to=10>(b)"
    edits = {"weights = Softmax(masked)": widened}
    bias = np.zeros((6, 6), np.float16)
    bias[2] = np.finfo(np.float16).min
    check_attention(*attention_case(edits, np.float16, bias=bias), is_fused=True)


def test_scale_from_shapes_with_changing_sizes():
    model = parse(
        """(float[b,h,n,d] q, float[b,h,m,d] k, float[b,h,m,d] v, float[b,1,1,m] bias) => (y) {
            size = Shape<start=-1>(q) real = Cast<to=1>(size) root = Sqrt(real)
            kt = Transpose<perm=[0,1,3,2]>(k) product = MatMul(q, kt) scaled = Div(product, root)
            masked = Add(scaled, bias) weights = Softmax(masked) y = MatMul(weights, v) }""",
        opset=17,
    )
    assert "attention" in planned_operators(model)
    for batch, queries, keys, size in [(2, 20, 9, 4), (1, 1, 200, 15)]:
        feeds = {name: normal(batch, 3, keys, size, seed=i) for i, name in enumerate("kv")}
        feeds |= {"q": normal(batch, 3, queries, size), "bias": normal(batch, 1, 1, keys)}
        check(model, feeds, run_onnxruntime)


def test_windows_whose_count_is_computed_and_whose_heads_are_inferred():
    text = """(float[1, n, 8] x) => (y) {
        windows = Reshape(x, window)
        count = Shape<end = 1>(windows)
        heads = Concat<axis = 0>(count, rest)
        split = Reshape(windows, heads)
        q = Transpose<perm = [0, 2, 1, 3]>(split)
        k = Transpose<perm = [0, 2, 3, 1]>(split)
        scores = MatMul(q, k)
        biased = Add(scores, bias)
        weights = Softmax(biased)
        y = MatMul(weights, q)
    }"""
    model = parse(text, window=i64([-1, 7, 8]), rest=i64([7, -1, 4]), bias=normal(1, 2, 7, 7))
    assert "attention" in planned_operators(model)
    check(model, {"x": normal(1, 21, 8)})
