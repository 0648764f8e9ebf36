"""Under a State, GroupQueryAttention's cache gives what feeding it back by hand gives."""

import numpy as np
import pytest
from support import assert_same, i64, load, normal, parse

import azolla

NAMES = ["past_key", "past_value"]


def decoder(more=""):
    """Its last node fails, after the caches have grown, if `pick` is out of range."""
    text = f"""(float[batch, new, 32] q, float[batch, new, 16] k, float[batch, new, 16] v,
        float[batch, 2, old, 8] past_key, float[batch, 2, old, 8] past_value,
        int32[batch] last, int32 total, int64[1] pick) => (y, present_key, present_value) {{
        mixed, present_key, present_value = com.microsoft.GroupQueryAttention
            <num_heads = 4, kv_num_heads = 2>(q, k, v, past_key, past_value, last, total)
        {more or "result = Identity(mixed)"}
        y = Gather<axis = 1>(result, pick)
    }}"""
    return load(parse(text))


def step(count, lengths, seed):
    batch = len(lengths)
    return {
        "q": normal(batch, count, 32, seed=seed),
        "k": normal(batch, count, 16, seed=seed),
        "v": normal(batch, count, 16, seed=seed + 1000),
        "last": np.array(lengths, np.int32) - 1,
        "total": np.array(max(lengths), np.int32),
        "pick": i64([0]),
    }


def follow(session, steps, capacity=0, fails=False):
    state = session.create_state()
    kept = dict.fromkeys(NAMES, np.zeros((len(steps[0][1]), 2, capacity, 8), np.float32))
    first = kept if capacity else {}
    for seed, (count, lengths) in enumerate(steps):
        if fails and seed > 0:
            with pytest.raises(azolla.AzollaError, match="Gather"):
                state.run(None, step(count, lengths, seed + 500) | {"pick": i64([99])})
        y, *present = session.run(None, step(count, lengths, seed) | kept)
        kept = dict(zip(NAMES, present, strict=True))
        assert_same(state.run(None, step(count, lengths, seed) | first), [y], 0)
        assert_same([state[name] for name in NAMES], present, 0)
        first = {}


EVEN = [(3, [3, 3]), *((1, [n, n]) for n in range(4, 30))]
PADDED = [(5, [5, 2]), *((1, [n + 3, n]) for n in range(3, 27))]
REWOUND = [(6, [6]), (1, [7]), (1, [4]), (1, [5]), (3, [8]), (1, [9])]


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("capacity", [0, 40])
@pytest.mark.parametrize("steps", [EVEN, PADDED, REWOUND])
def test_steps(steps, capacity, fails):
    follow(decoder(), steps, capacity, fails)


def test_a_past_that_is_read_again_is_not_written():
    follow(decoder("sum = ReduceSum<keepdims = 0>(past_key) result = Add(mixed, sum)"), EVEN, 40)


def test_more_kept_rows_than_there_are_is_an_error():
    state = decoder().create_state()
    state.run(None, step(2, [2], 0))
    with pytest.raises(azolla.AzollaError, match="cannot keep 4 of 2 past rows"):
        state.run(None, step(1, [5], 0))
