"""The attention operators and norms of com.microsoft, against ONNX Runtime."""

import numpy as np
import pytest
from support import assert_same, check, f32, i64, normal, run, run_onnxruntime, single_node


def i32(values):
    return np.array(values, np.int32)


def node(op_type, inputs, **options):
    return single_node(op_type, inputs, domain="com.microsoft", opset=21, **options)


def compare(op_type, inputs, **options):
    for dynamic in (False, True):
        check(*node(op_type, inputs, dynamic=dynamic, **options), run_onnxruntime)


def padding_masks(queries, keys):
    return [None, i32([keys, 2]), i32(normal(2, keys) > -0.5), i32(normal(2, queries, keys) > -0.5)]


@pytest.mark.parametrize("mask", [*padding_masks(3, 7), i32([7, 5, 1, 2])])
@pytest.mark.parametrize("unidirectional", [0, 1])
def test_attention_with_a_past(mask, unidirectional):
    inputs = [normal(2, 3, 5), normal(5, 24), normal(24), mask, normal(2, 2, 2, 4, 4)]
    options = {"num_heads": 2, "unidirectional": unidirectional, "mask_filter_value": -50.0}
    compare("Attention", inputs, outputs=2, constants=[1, 2], **options)


def test_attention_in_a_shared_buffer():
    fresh, past = [normal(2, 3, 5), normal(5, 24), normal(24), None], normal(2, 2, 2, 9, 4)
    options = {"outputs": 2, "num_heads": 2, "unidirectional": 1}
    y, present = run_onnxruntime(*node("Attention", [*fresh, past[..., :4, :].copy()], **options))
    inputs = [*fresh, past, None, i32([4])]
    got = run(*node("Attention", inputs, past_present_share_buffer=1, **options))
    assert_same([got[0], got[1][..., :7, :]], [y, present])


def test_attention_with_a_mask_of_four_axes():
    fresh, past = [normal(2, 3, 5), normal(5, 24), normal(24)], normal(2, 2, 2, 4, 4)
    mask = i32(normal(2, 1, 9, 9) > -0.5)
    options = {"outputs": 2, "num_heads": 2}
    used = mask[:, 0, 4:7, :7].copy()
    expected = run_onnxruntime(*node("Attention", [*fresh, used, past], **options))
    check(*node("Attention", [*fresh, mask, past], **options), expected)


def test_attention_with_a_bias_and_unequal_sizes():
    inputs = [normal(2, 3, 5), normal(5, 22), normal(22), None, None, normal(1, 2, 3, 3)]
    compare("Attention", inputs, num_heads=2, qkv_hidden_sizes=[8, 8, 6], scale=0.1)


@pytest.mark.parametrize("mask", padding_masks(3, 5))
def test_multi_head_cross_attention(mask):
    inputs = [normal(2, 3, 8), normal(2, 5, 8), normal(2, 5, 6), normal(22), mask]
    compare("MultiHeadAttention", [*inputs, normal(2, 1, 3, 5)], num_heads=2)


@pytest.mark.parametrize("queries", [1, 3])
def test_multi_head_attention_with_a_past(queries):
    q, k, v = (normal(2, queries, 8, seed=seed) for seed in range(3))
    past = [normal(2, 2, 6, 4), normal(2, 2, 6, 4, seed=1)]
    inputs = [q, k, v, normal(24), None, None, *past]
    compare("MultiHeadAttention", inputs, outputs=3, num_heads=2, unidirectional=1)
    compare("MultiHeadAttention", [q, *past, normal(24)], num_heads=2)


def test_multi_head_attention_packed():
    packed = normal(2, 3, 2, 3, 4)
    q, k, v = (packed[:, :, :, i].reshape(2, 3, 8) for i in range(3))
    expected = run_onnxruntime(*node("MultiHeadAttention", [q, k, v, normal(24)], num_heads=2))
    for inputs in ([packed, None], [q, packed[:, :, :, 1:].copy()]):
        check(*node("MultiHeadAttention", [*inputs, None, normal(24)], num_heads=2), expected)


def test_multi_head_attention_in_a_shared_buffer():
    fresh = [*(normal(2, 1, 8, seed=seed) for seed in range(3)), None, None, None]
    past = [normal(2, 2, 3, 4), normal(2, 2, 3, 4, seed=1)]
    y, *present = run_onnxruntime(*node("MultiHeadAttention", fresh + past, outputs=3, num_heads=2))

    def padded(caches):
        return [np.pad(x, [(0, 0), (0, 0), (0, 6 - x.shape[2]), (0, 0)]) for x in caches]

    inputs = [*fresh, *padded(past), i32([3])]
    for dynamic in (False, True):
        model, feeds = node("MultiHeadAttention", inputs, outputs=3, num_heads=2, dynamic=dynamic)
        check(model, feeds, [y, *padded(present)])


def grouped_inputs(tokens, capacity, lengths):
    """Four heads over two, of size 16."""
    return [
        normal(len(lengths), tokens, 64),
        *(normal(len(lengths), tokens, 32, seed=seed) for seed in (1, 2)),
        *(normal(len(lengths), 2, capacity, 16, seed=seed) for seed in (3, 4)),
        i32(lengths) - 1,
        i32(max(lengths)),
    ]


@pytest.mark.parametrize(
    ("tokens", "capacity", "lengths"),
    [(20, 0, [20, 20]), (1, 9, [10, 10]), (1, 12, [7, 3]), (3, 5, [8])],
)
@pytest.mark.parametrize(
    "options",
    [
        {"softcap": 2.0, "scale": 0.5},
        {"local_window_size": 3, "smooth_softmax": 1},
        {"do_rotary": 1},
        {"do_rotary": 1, "rotary_interleaved": 1},
    ],
)
def test_group_query_attention(tokens, capacity, lengths, options):
    inputs = grouped_inputs(tokens, capacity, lengths)
    if "do_rotary" in options:
        inputs += [normal(30, 8), normal(30, 8, seed=1)]
    compare("GroupQueryAttention", inputs, outputs=3, num_heads=4, kv_num_heads=2, **options)


def test_group_query_attention_packed_with_positions_bias_and_sinks():
    q, k, v, *cache = grouped_inputs(1, 5, [6, 6])
    inputs = [np.concatenate([q, k, v], -1), None, None, *cache, normal(30, 8)]
    inputs += [normal(30, 8, seed=1), i64([[9], [2]]), normal(2, 1, 1, 6), normal(4)]
    compare("GroupQueryAttention", inputs, outputs=3, num_heads=4, kv_num_heads=2, do_rotary=1)


@pytest.mark.parametrize("stage", [1, 2])
def test_group_query_attention_scores(stage):
    inputs = [*grouped_inputs(3, 5, [8]), None, None, None, normal(1, 4, 3, 8)]
    options = {"num_heads": 4, "kv_num_heads": 2, "qk_output": stage, "softcap": 2.0}
    compare("GroupQueryAttention", inputs, outputs=4, **options)


def test_group_query_attention_ignores_right_padding():
    inputs = grouped_inputs(5, 0, [5, 3])
    model, feeds = node("GroupQueryAttention", inputs, outputs=3, num_heads=4, kv_num_heads=2)
    got, expected = run(model, feeds)[0], run_onnxruntime(model, feeds)[0]
    np.testing.assert_allclose(got[0], expected[0], atol=1e-5)
    np.testing.assert_allclose(got[1, :3], expected[1, :3], atol=1e-5)


def test_group_query_attention_without_causality():
    inputs = grouped_inputs(3, 5, [8])
    compare("GroupQueryAttention", inputs, outputs=3, num_heads=4, kv_num_heads=2, causal=0)


def test_group_query_attention_on_padded_chunks():
    lengths, counts = [8, 5, 4], [3, 2, 0]
    inputs = [*grouped_inputs(3, 10, lengths), normal(30, 8), normal(30, 8, seed=1)]
    inputs += [*[None] * 7, i32(counts)]
    options = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}
    model, feeds = node("GroupQueryAttention", inputs, outputs=3, **options)

    def specified_rows(y, *caches):
        rows = [y[entry, :count] for entry, count in enumerate(counts)]
        return rows + [x[entry, :, :length] for x in caches for entry, length in enumerate(lengths)]

    assert_same(specified_rows(*run(model, feeds)), specified_rows(*run_onnxruntime(model, feeds)))


@pytest.mark.parametrize(
    "epsilons",
    [
        {"q_norm_epsilon": 0.5, "qk_norm_epsilon": 2.0},
        {"qk_norm_epsilon": 0.5, "k_norm_epsilon": 2.0},
    ],
)
def test_group_query_attention_normalizes_queries_and_keys(epsilons):
    q, k, *rest = grouped_inputs(3, 5, [8])
    gains = [normal(16), normal(16, seed=1)]

    def normalized(x, gain, epsilon):
        heads = x.reshape(-1, 16)
        return (heads * gain / np.sqrt((heads**2).mean(1, keepdims=True) + epsilon)).reshape(
            x.shape
        )

    options = {"outputs": 3, "num_heads": 4, "kv_num_heads": 2}
    plain = [normalized(q, gains[0], 0.5), normalized(k, gains[1], 2.0), *rest]
    expected = run_onnxruntime(*node("GroupQueryAttention", plain, **options))
    inputs = [q, k, *rest, *[None] * 7, *gains]
    check(*node("GroupQueryAttention", inputs, **options, **epsilons), expected)


def test_group_query_attention_refuses_lengths_beyond_its_cache():
    inputs = grouped_inputs(1, 4, [5])
    inputs[5] = i32([100])
    with pytest.raises(Exception, match="cannot keep 100 of 4"):
        run(*node("GroupQueryAttention", inputs, outputs=3, num_heads=4, kv_num_heads=2))


@pytest.mark.parametrize("positions", [i64([4]), i64([[0, 5, 2], [1, 1, 8]])])
@pytest.mark.parametrize("shape", [(2, 3, 16), (2, 2, 3, 8)])
def test_rotary_embedding(positions, shape):
    compare("RotaryEmbedding", [normal(*shape), positions, normal(9, 4), normal(9, 4, seed=1)])
    inputs = [normal(*shape), positions, normal(9, 2), normal(9, 2, seed=1)]
    compare("RotaryEmbedding", inputs, interleaved=1, rotary_embedding_dim=4, num_heads=2)


@pytest.mark.parametrize("skip_shape", [(2, 3, 8), (3, 8)])
@pytest.mark.parametrize("outputs", [1, 4])
def test_skip_normalization(skip_shape, outputs):
    gain, shift, bias = (normal(8, seed=seed) for seed in range(3))
    inputs = [normal(2, 3, 8), normal(*skip_shape, seed=1), gain]
    compare("SkipLayerNormalization", [*inputs, shift, bias], outputs=outputs)
    compare("SkipSimplifiedLayerNormalization", [*inputs, bias], outputs=outputs, epsilon=0.1)


def test_embed_layer_normalization():
    words, segments = i32([[1, 8, 3], [0, 0, 5]]), i32([[0, 1, 1], [0, 0, 1]])
    tables, factors = [normal(9, 8), normal(5, 8)], [normal(8), normal(8, seed=1)]
    mask, positions = i32([[1, 1, 0], [1, 1, 1]]), i32([[4, 2, 0]])
    inputs = [words, segments, *tables, normal(2, 8), *factors, mask, positions]
    compare("EmbedLayerNormalization", inputs, outputs=3, constants=range(2, 7))
    inputs = [words, None, *tables, None, *factors]
    compare("EmbedLayerNormalization", inputs, outputs=2, constants=range(2, 7))


@pytest.mark.parametrize("channels_last", [0, 1])
def test_group_norm(channels_last):
    x, factors = normal(2, 6, 3, 4), [normal(6), normal(6, seed=1)]
    (y,) = run_onnxruntime(
        *single_node("GroupNormalization", [x, *factors], num_groups=2, opset=21)
    )
    order = (0, 2, 3, 1) if channels_last else (0, 1, 2, 3)
    options = {"groups": 2, "activation": 1, "channels_last": channels_last}
    expected = f32(y / (1 + np.exp(-y))).transpose(order)
    check(*node("GroupNorm", [x.transpose(order).copy(), *factors], **options), [expected])
