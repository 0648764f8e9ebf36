"""Epilogues and merged siblings: what is fused, and what nearly matches and must not be."""

import numpy as np
import pytest
from support import check, f32, i64, normal, parse, planned_operators

CONSTANTS = {
    "w": normal(8, 6),
    "w2": normal(8, 6, seed=1),
    "w3": normal(8, 20),
    "bias": normal(6),
    "bias3": normal(20),
    "scale": normal(1, 1, 6),
    "two": f32(2),
    "by_row": normal(6, 1),
    "infinite": f32([np.inf] * 6),
    "flat": i64([-1, 8]),
    "nested": i64([-1, 6, 6]),
    "halved": i64([-1, 12, 3]),
    "bias_of_three": normal(3),
}
FEEDS = {"x": normal(2, 6, 8), "skip": normal(2, 6, 6)}


def checked_plan(body, outputs="y"):
    results = ", ".join(f"float[?,?,?] {name}" for name in outputs.split())
    model = parse(f"(float[2,6,8] x, float[2,6,6] skip) => ({results}) {{ {body} }}", **CONSTANTS)
    check(model, FEEDS)
    return [name for name in planned_operators(model) if name not in ("input", "constant")]


def computing(plan):
    return [name for name in plan if name not in ("reshape", "slice", "view")]


@pytest.mark.parametrize(
    "rest",
    [
        "y = Add(bias, p)",
        "y = Sub(p, two)",
        "q = Add(p, bias) r = Add(skip, q) y = Relu(r)",
        "q = Add(p, skip) r = Add(q, bias) s = Add(r, two) y = Gelu(s)",
        "q = HardSwish(p) r = Mul(q, scale) s = Add(r, bias) y = Mul(two, s)",
        "q = Sigmoid(p) y = Add(q, bias)",
    ],
)
def test_the_epilogue_takes(rest):
    assert computing(checked_plan("p = MatMul(x, w) " + rest)) == ["fused_matmul"]


def test_the_epilogue_reaches_through_a_reshape():
    plan = checked_plan(
        """rows = Reshape(x, flat) p = Gemm(rows, w, bias) q = Reshape(p, nested)
        r = Add(q, skip) y = Tanh(r)"""
    )
    assert computing(plan) == ["fused_matmul"]


@pytest.mark.parametrize(
    "rest",
    [
        "y = Add(p, by_row)",
        "y = Sub(bias, p)",
        "y = Sub(p, skip)",
        "y = Mul(p, skip)",
        "y = Add(p, p)",
        "y = Mul(p, infinite)",
        "q = Relu(p) y = Add(q, skip)",
        "q = Relu(p) y = Tanh(q)",
        "q = Mul(p, scale) y = Relu(q)",
        "q = Mul(p, scale) y = Add(q, skip)",
        "q = Add(p, skip) y = Add(q, skip)",
        "q = Reshape(p, halved) y = Add(q, bias_of_three)",
    ],
)
def test_the_epilogue_leaves(rest):
    plan = computing(checked_plan("p = MatMul(x, w) " + rest))
    assert plan.count("fused_matmul") == 1
    assert len(plan) > 1


def test_a_product_that_is_an_output_is_kept():
    plan = checked_plan("p = MatMul(x, w) y = Relu(p)", outputs="p y")
    assert plan.count("fused_matmul") == 1


def test_an_addend_that_broadcasts_the_product_is_left():
    model = parse(
        "(float[N,8] x, float[M,6] z) => (float[?,6] y) { p = MatMul(x, w) y = Add(p, z) }",
        w=CONSTANTS["w"],
    )
    for rows, other_rows in [(1, 3), (3, 1), (3, 3)]:
        check(model, {"x": normal(rows, 8), "z": normal(other_rows, 6)})


def test_float16_products_have_epilogues():
    model = parse(
        """(float16[N,8] x, float16[N,6] z) => (float16[N,6] y) {
            p = Gemm(x, w, bias) q = Add(p, z) y = Relu(q)
        }""",
        w=normal(8, 6, dtype=np.float16),
        bias=normal(6, dtype=np.float16),
    )
    check(model, {"x": normal(20, 8, dtype=np.float16), "z": normal(20, 6, dtype=np.float16)})


def test_weights_cast_from_float16():
    model = parse(
        "(float[N,8] x) => (float[N,70] y) { wide = Cast<to=1>(w) y = MatMul(x, wide) }",
        w=normal(8, 70, dtype=np.float16),
    )
    check(model, {"x": normal(3, 8)})


@pytest.mark.parametrize(
    "body",
    [
        "p = MatMul(x, w) a = Add(p, bias) b = MatMul(x, w2) q = MatMul(x, w3) c = Add(q, bias3)",
        "p = MatMul(x, w) a = Relu(p) q = MatMul(x, w2) b = Relu(q) r = MatMul(x, w3) c = Relu(r)",
        "p = MatMul(x, w) a = Tanh(p) q = MatMul(x, w2) b = Mul(a, q) c = MatMul(x, w3)",
    ],
)
def test_siblings_merge(body):
    assert checked_plan(body, outputs="a b c").count("fused_matmul") == 1


@pytest.mark.parametrize(
    "body",
    [
        "a = MatMul(x, w) other = Neg(x) b = MatMul(other, w2)",
        "a = MatMul(x, w) p = MatMul(x, w2) b = Add(p, a)",
        "a = MatMul(x, w) turned = Transpose<perm=[0,2,1]>(x) b = MatMul(x, turned)",
    ],
)
def test_other_products_stay_apart(body):
    assert checked_plan(body, outputs="a b").count("fused_matmul") == 2
