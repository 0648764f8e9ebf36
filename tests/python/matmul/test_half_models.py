"""Half-precision models keep their activations in float32, and their weights and casts narrow."""

import ml_dtypes
import numpy as np
import pytest
from support import assert_same, check, load, normal, parse, planned_operators, run

TYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}

BLOCK = """({0}[1, new, 80] x, {0}[1, 2, old, 40] past) => (y, present) {{
    normed = LayerNormalization(x, gain)
    projected = MatMul(normed, first)
    split = Reshape(projected, heads)
    q = Transpose<perm = [0, 2, 1, 3]>(split)
    present = Concat<axis = 2>(past, q)
    mixed = Attention(q, present, present)
    turned = Transpose<perm = [0, 2, 1, 3]>(mixed)
    joined = Reshape(turned, rows)
    gate = MatMul(joined, second)
    open = Sigmoid(gate)
    gated = Mul(open, joined)
    y = Add(gated, x)
}}"""


def block(name, narrow, dtype):
    weights = {
        "gain": normal(80),
        "first": normal(80, 80) / 9,
        "second": normal(80, 80, seed=1) / 9,
    }
    weights = {key: value.astype(narrow).astype(dtype) for key, value in weights.items()}
    return parse(BLOCK.format(name), heads=[1, -1, 2, 40], rows=[1, -1, 80], **weights)


@pytest.mark.parametrize("rows", [1, 20, 61])
@pytest.mark.parametrize(("name", "dtype"), TYPES.items())
def test_a_decoder_block_agrees_with_its_float32_twin(name, dtype, rows):
    feeds = {"x": normal(1, rows, 80, dtype=dtype), "past": normal(1, 2, 5, 40, dtype=dtype)}
    twin = run(block("float", dtype, np.float32), {k: x.astype("f") for k, x in feeds.items()})
    check(block(name, dtype, dtype), feeds, [y.astype(dtype) for y in twin])


@pytest.mark.parametrize(("name", "dtype"), TYPES.items())
def test_only_the_input_and_the_cache_are_converted(name, dtype):
    model = block(name, dtype, dtype)
    assert planned_operators(model).count("cast") == 2
    assert "float32[80,80]" not in load(model, providers=[]).get_plan()


@pytest.mark.parametrize(
    ("tail", "expected"),
    [
        ("y = Floor(product)", 2.0),
        ("narrow = Cast<to = 16>(product) y = Cast<to = 10>(narrow)", 2.0),
    ],
)
def test_steps_and_casts_see_rounded_values(tail, expected):
    weights = np.array([[2, 2], [-(2.0**-12), 0]], np.float16)
    model = parse(f"(float16[1, 2] x) => (y) {{ product = MatMul(x, w) {tail} }}", w=weights)
    assert_same(run(model, {"x": np.ones((1, 2), np.float16)}), [np.full((1, 2), expected, "e")], 0)
