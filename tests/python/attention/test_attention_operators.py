"""ONNX's attention operators, against the reference implementation."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from support import assert_same, check, i64, load, normal, parse, run, run_reference, single_node


def heads(queries=5, keys=7, dtype=np.float32):
    """Four query heads over two key heads, with values of another size than the keys."""
    return [
        normal(2, 4, queries, 8, dtype=dtype),
        normal(2, 2, keys, 8, dtype=dtype, seed=1),
        normal(2, 2, keys, 3, dtype=dtype, seed=2),
    ]


@pytest.mark.parametrize("queries", [1, 40])
@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"is_causal": 1, "scale": 0.5},
        {"softcap": 0.7},
        {"left_window_size": 2, "right_window_size": 1},
        {"left_window_size": 3, "is_causal": 1, "softmax_precision": 11},
    ],
)
def test_options_with_each_kind_of_cache(queries, attributes):
    past = [normal(2, 2, 90, 8), normal(2, 2, 90, 3)]
    for inputs, outputs in [
        (heads(queries), 1),
        ([*heads(queries), None, *past], 3),
        ([*heads(queries, 50), None, None, None, i64([50, 3])], 1),
    ]:
        check(*single_node("Attention", inputs, outputs=outputs, opset=25, **attributes))


@pytest.mark.parametrize("shape", [(7,), (5, 7), (2, 1, 1, 7), (4, 5, 7), (2, 4, 5, 7), (5, 4)])
@pytest.mark.parametrize("dynamic", [False, True])
def test_masks(shape, dynamic):
    for mask in (normal(*shape), normal(*shape) > 0, np.zeros(shape, bool)):
        check(*single_node("Attention", [*heads(), mask], opset=24, dynamic=dynamic))


@pytest.mark.parametrize("mode", range(4))
def test_scores_output(mode):
    mask = normal(5, 7) > 0
    mask[1] = False
    options = {"qk_matmul_output_mode": mode, "softcap": 2.0 if mode else 0.0}
    check(*single_node("Attention", [*heads(), mask], outputs=4, **options))


def test_three_axes():
    inputs = [normal(2, 5, 32), normal(2, 7, 16), normal(2, 7, 6)]
    check(*single_node("Attention", inputs, q_num_heads=4, kv_num_heads=2, dynamic=True))


@pytest.mark.parametrize("dtype", [np.float64, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("queries", [1, 20])
def test_types(dtype, queries):
    inputs = [*heads(queries, dtype=dtype), normal(queries, 7, dtype=dtype)]
    wide = [x.astype(np.float64) for x in inputs]
    (expected,) = run_reference(*single_node("Attention", wide))
    check(*single_node("Attention", inputs), [expected.astype(dtype)])


@pytest.mark.parametrize(("queries", "keys"), [(0, 3), (3, 0)])
def test_no_queries_or_no_keys(queries, keys):
    expected = np.zeros((2, 4, queries, 3), np.float32)
    check(*single_node("Attention", heads(queries, keys), dynamic=True), [expected])


@pytest.mark.parametrize("queries", [1, 100])
def test_bits_do_not_depend_on_the_threads(queries):
    model, feeds = single_node("Attention", heads(queries, 2000))
    assert_same(*(load(model, threads=count).run(None, feeds) for count in (1, 3)), tolerance=0)


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("rotated", [0, 4])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_rotary_embedding(interleaved, rotated, dtype):
    def tables(*leading):
        return [normal(*leading, rotated // 2 or 5, dtype=dtype, seed=seed) for seed in (1, 2)]

    options = {"interleaved": interleaved, "rotary_embedding_dim": rotated}
    inputs = [normal(2, 3, 4, 10, dtype=dtype), *tables(9), i64([[0, 8, 2, 2], [4, 5, 6, 7]])]
    check(*single_node("RotaryEmbedding", inputs, dynamic=True, **options))
    inputs = [normal(2, 4, 30, dtype=dtype), *tables(2, 4)]
    check(*single_node("RotaryEmbedding", inputs, num_heads=3, **options))


@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
@pytest.mark.parametrize("tokens", [0, 4])
@pytest.mark.parametrize(("query_heads", "value_heads"), [(4, 0), (2, 6)])
def test_linear_attention(rule, tokens, query_heads, value_heads):
    states = value_heads or 2
    inputs = [
        normal(2, tokens, query_heads * 3),
        normal(2, tokens, 2 * 3, seed=1) / 2,
        normal(2, tokens, states * 70),
        normal(2, states, 3, 70) if value_heads else None,
        -abs(normal(2, tokens, states * (3 if value_heads else 1))) if "gated" in rule else None,
        normal(2, tokens, value_heads or 1) if "delta" in rule else None,
    ]
    counts = {"q_num_heads": query_heads, "kv_num_heads": 2, "v_num_heads": value_heads}
    check(*single_node("LinearAttention", inputs, outputs=3, opset=29, update_rule=rule, **counts))


@pytest.mark.parametrize("modifier", [None, "score_mod", "prob_mod"])
def test_flex_attention(modifier):
    model = parse(
        """(float[2,4,5,8] q, float[2,2,7,8] k, float[2,2,7,3] v) => (float[2,4,5,3] y) {
            y = ai.onnx.preview.FlexAttention(q, k, v) }""",
        opset=26,
        opsets={"ai.onnx.preview": 1},
    )
    if modifier:
        body = onnx.parser.parse_graph("g (float[2,4,5,7] s) => (float[2,4,5,7] t) { t = Sin(s) }")
        model.graph.node[0].attribute.append(onnx.helper.make_attribute(modifier, body))
    check(model, dict(zip("qkv", heads(), strict=True)))


@pytest.mark.parametrize(
    ("inputs", "attributes", "message"),
    [
        ([normal(1, 3, 2, 4), normal(1, 2, 2, 4), normal(1, 2, 2, 4)], {}, "do not go together"),
        ([normal(1, 2, 2, 4), normal(1, 2, 2, 5), normal(1, 2, 2, 4)], {}, "do not go together"),
        ([normal(1, 2, 4)] * 3, {"q_num_heads": 0, "kv_num_heads": 1}, "0 heads"),
        ([normal(1, 2, 4)] * 3, {"q_num_heads": 3, "kv_num_heads": 1}, "3 heads"),
        ([*heads(), normal(5, 8)], {}, "longer than"),
        ([*heads(), None, None, None, i64([1, 2, 3])], {}, "3"),
        (heads(), {"left_window_size": -2}, "at least -1"),
    ],
)
@pytest.mark.parametrize("dynamic", [False, True])
def test_bad_attention_is_refused(inputs, attributes, message, dynamic):
    with pytest.raises(Exception, match=message):
        run(*single_node("Attention", inputs, opset=25, dynamic=dynamic, **attributes))
