"""Norms, attention and rotary embedding."""

import numpy as np
import pytest
from gradient_support import (
    assert_close,
    assert_matches_differences,
    check,
    forward_model,
    gradient_model,
    gradients,
    normal,
    seeds_for,
    uniform,
)
from support import f32, i64, planned_operators


@pytest.mark.parametrize("shape", [(2, 3, 5), (130, 300), (0, 4)])
@pytest.mark.parametrize("sources", [None, ["x"]])
def test_layer_and_rms_norms(shape, sources):
    nodes = "y = LayerNormalization(x, gain, bias) y1 = RMSNormalization(x, gain)"
    check(nodes, sources=sources, x=normal(*shape), gain=normal(shape[-1]), bias=normal(shape[-1]))


@pytest.mark.parametrize(
    "nodes",
    [
        "y = InstanceNormalization(x, gain, bias)",
        "y = GroupNormalization<num_groups=2>(x, gain, bias)",
        "y = BatchNormalization(x, gain, bias, mean, variance)",
        "y, y1, y2 = BatchNormalization<training_mode=1>(x, gain, bias, mean, variance)",
        "y = MeanVarianceNormalization(x)",
    ],
)
def test_norms_of_images(nodes):
    vectors = {"gain": normal(4), "bias": normal(4, seed=1), "mean": normal(4, seed=2)}
    check(nodes, x=normal(3, 4, 2, 5), variance=uniform(1, 2, 4), **vectors)


@pytest.mark.parametrize("activation", ["Identity", "Relu", "HardSwish", "Gelu", "LeakyRelu"])
@pytest.mark.parametrize("shape", [(5, 3), (3, 21, 20, 20)])
def test_batch_norm_in_training(activation, shape):
    nodes = f"""n, m, v = BatchNormalization<training_mode=1>(x, gain, bias, gain, gain)
        y = {activation}(n)"""
    check(nodes, x=normal(*shape) + 3, gain=normal(shape[1]), bias=normal(shape[1], seed=1))


def test_batch_norm_with_a_user_beside_its_activation():
    nodes = "y, m, v = BatchNormalization<training_mode=1>(x, g, g, g, g) y1 = Relu(y)"
    check(nodes, x=normal(7, 3), g=normal(3))


def heads(queries=5, keys=6, query_heads=2, key_heads=2):
    return {
        "q": normal(2, query_heads, queries, 4),
        "k": normal(2, key_heads, keys, 4, seed=1),
        "v": normal(2, key_heads, keys, 3),
    }


@pytest.mark.parametrize("attributes", ["scale=0.3", "is_causal=1", "softcap=1.5"])
@pytest.mark.parametrize("sizes", [(5, 6, 2, 2), (3, 3, 4, 2), (110, 120, 2, 1)])
def test_attention(attributes, sizes):
    check(f"y = Attention<{attributes}>(q, k, v)", **heads(*sizes))


def test_attention_with_masks():
    nodes = "y = Attention(q, k, v, mask)"
    check(nodes, mask=normal(2, 5, 6), **heads())
    check(nodes, sources=["q", "k", "v"], mask=normal(2, 1, 1, 6), **heads())
    kept = normal(5, 6) > -0.5
    kept[2] = False
    check(nodes, mask=kept, **heads())


def test_a_row_that_is_all_masked_passes_nothing_on():
    mask = normal(5, 6)
    mask[2] = -np.inf
    check(
        "m = Add(bias, mask) y = Attention(q, k, v, m)", {"mask": mask}, bias=normal(6), **heads()
    )


def test_attention_with_a_cache():
    nodes = "y, y1, y2 = Attention<is_causal=1>(q, k, v, , past_k, past_v)"
    check(nodes, past_k=normal(2, 2, 3, 4), past_v=normal(2, 2, 3, 3), **heads(2, 2))
    nodes = "y = Attention<is_causal=1>(q, k, v, , , , used)"
    check(nodes, opset=24, used=i64([4, 6]), **heads(2, 6))


def test_self_attention_of_one_value():
    check("y = Attention<q_num_heads=2, kv_num_heads=2>(x, x, x)", x=normal(2, 3, 8))


SPELLED_OUT = """
    t = Transpose<perm=[0, 1, 3, 2]>(k) p = MatMul(q, t) s = Div(p, two)
    m = Where(kept, s, low) w = Softmax(m) y = MatMul(w, v)"""


def test_spelled_out_attention_with_a_finite_fill():
    kept = normal(5, 6) > -0.5
    kept[2] = False
    check(SPELLED_OUT, {"two": 2.0, "low": -1e4}, kept=kept, **heads())


def test_attention_is_recognised_before_it_is_differentiated():
    inputs = {name: f32(x) for name, x in heads().items()} | {"kept": normal(5, 6) > 0}
    forward = forward_model(SPELLED_OUT, inputs, {"two": f32(2), "low": f32(-1e4)})
    model = gradient_model(forward, ["q", "k", "v"], seeds_for([f32(normal(2, 2, 5, 3))]))
    assert "attention_gradient" in planned_operators(model)


@pytest.mark.parametrize("attributes", ["interleaved=0", "interleaved=1, rotary_embedding_dim=4"])
@pytest.mark.parametrize("sources", [None, ["x"]])
def test_rotary_embedding(attributes, sources):
    half = 2 if "dim" in attributes else 3
    tables = {"cos": normal(2, 3, half), "sin": normal(2, 3, half, seed=1)}
    check(
        f"y = RotaryEmbedding<{attributes}>(x, cos, sin)",
        None,
        sources,
        x=normal(2, 2, 3, 6),
        **tables,
    )


def test_group_query_attention_with_a_window():
    nodes = """y, y1, y2 = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2,
        local_window_size=2>(q, k, v, , , last, length)"""
    inputs = {"q": normal(1, 5, 32), "k": normal(1, 5, 16), "v": normal(1, 5, 16, seed=1)}
    fixed = {"last": np.array([4], np.int32), "length": np.array(5, np.int32)}
    check(nodes, fixed, symbolic=False, **inputs)


@pytest.mark.parametrize("rule", ["linear", "gated_delta"])
def test_linear_attention(rule):
    """It always computes in float32, so the differences are coarse."""
    inputs = {name: f32(normal(2, 3, 8, seed=i) / 2) for i, name in enumerate("qkv")}
    gates = ""
    if rule == "gated_delta":
        inputs |= {"decay": f32(uniform(-1, 0, 2, 3, 8)), "rate": f32(uniform(0, 1, 2, 3, 2))}
        gates = ", , decay, rate"
    nodes = f"""y, y1 = LinearAttention<q_num_heads=2, kv_num_heads=2, update_rule="{rule}">
        (q, k, v{gates})"""
    found, seeds = gradients(nodes, inputs, opset=27)
    forward = forward_model(nodes, inputs, opset=27)
    assert_matches_differences(forward, inputs, seeds, found, step=3e-3, tolerance=1e-3)
    assert_close(gradients(nodes, inputs, opset=27, symbolic=True)[0], found, 1e-5)
