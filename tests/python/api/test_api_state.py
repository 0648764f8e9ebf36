"""A State gives the same bits as feeding the outputs back by hand."""

import gc
import weakref

import numpy as np
import pytest
import support

import azolla

SIGNATURE = """(float[batch, 2, new, 16] x, int64[1] pick, float[batch, 2, old, 16] past_key,
    float[batch, 2, old, 16] past_value) => (present_key, y, present_value)"""

# Each ends with a node that fails, after the caches have grown, if `pick` is out of range.
DECODERS = {
    "concat": """
        present_key = Concat<axis = 2>(past_key, x)
        value = Neg(x)
        present_value = Concat<axis = -2>(past_value, value)
        keys = Transpose<perm = [0, 1, 3, 2]>(present_key)
        scores = MatMul(x, keys)
        weights = Softmax(scores)
        mixed = MatMul(weights, present_value)""",
    "attention": """
        value = Neg(x)
        mixed, present_key, present_value = Attention(x, x, value, , past_key, past_value)""",
    "prepend and past read twice": """
        present_key = Concat<axis = 2>(x, past_key)
        present_value = Concat<axis = 2>(past_value, x, x)
        keys = ReduceSum(present_key)
        earlier = ReduceSum(past_value)
        mixed = Sum(x, keys, earlier)""",
}
LINKS = {"present_key": "past_key", "present_value": "past_value"}


def decoder(kind="concat", optimize=True):
    body = DECODERS[kind] + "\n y = Gather<axis = 1>(mixed, pick)"
    return support.load(support.parse(f"{SIGNATURE} {{ {body} }}"), optimize)


def step(count, seed, batch=2):
    return {"x": support.normal(batch, 2, count, 16, seed=seed), "pick": support.i64([1])}


def past(length, batch=2):
    return {name: support.normal(batch, 2, length, 16, seed=len(name)) for name in LINKS.values()}


def follow(session, state, kept, counts, first=None, batch=2):
    """Runs both ways and returns what is kept. `first` is given to the state's first run."""
    for seed, count in enumerate(counts):
        feed = step(count, seed, batch)
        key, y, value = session.run(None, feed | kept)
        kept = {"past_key": key, "past_value": value}
        support.assert_same(state.run(None, feed | (first or {})), [y], 0)
        first = None
    support.assert_same([state["past_key"], state["present_value"]], list(kept.values()), 0)
    return kept


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("kind", DECODERS)
def test_growth_from_nothing(kind, optimize):
    session = decoder(kind, optimize)
    state = session.create_state()
    assert state.links == LINKS
    assert state["past_key"] is None
    follow(session, state, past(0), [5, *[1] * 80, 300, 1, 0, 1])
    state.reset()
    assert state["past_key"] is None
    follow(session, state, past(0, batch=3), [1, 1], batch=3)


@pytest.mark.parametrize("length", [0, 7])
@pytest.mark.parametrize("kind", DECODERS)
def test_a_given_past_replaces_what_is_kept(kind, length):
    session = decoder(kind)
    state = session.create_state()
    state.run(None, step(4, 0))
    given = past(length)
    follow(session, state, past(length), [1, 2, 1], first=given)
    support.assert_same(list(given.values()), list(past(length).values()), 0)


@pytest.mark.parametrize("kind", DECODERS)
def test_a_failed_run_changes_nothing(kind):
    session = decoder(kind)
    state = session.create_state()
    kept = follow(session, state, past(0), [3, 1])
    cancelled = azolla.RunOptions()
    cancelled.terminate = True
    out_of_range = {"pick": support.i64([9])}
    for arguments in [
        (None, step(1, 7) | out_of_range),
        (None, step(500, 7) | out_of_range),
        (None, step(1, 7) | out_of_range | past(2)),
        (None, step(1, 7, batch=3)),
        (None, {}),
        (["absent"], step(1, 7)),
        (None, step(1, 7), cancelled),
    ]:
        with pytest.raises(azolla.AzollaError):
            state.run(*arguments)
        kept = follow(session, state, kept, [1])


def test_states_and_their_copies_are_independent():
    session = decoder()
    first, second = session.create_state(), session.create_state(LINKS)
    kept = follow(session, first, past(0), [3])
    follow(session, second, past(0), [2, 2])
    first["past_key"][...] = 0
    kept = follow(session, first, kept, [1])
    (named,) = first.run(["present_key"], step(1, 0))
    support.assert_same(named, first["past_key"], 0)
    named[...] = 0
    support.assert_same(first["past_key"][:, :, :4], kept["past_key"], 0)


def test_recurrent_state():
    text = """(float[steps, batch, 4] x, float[1, batch, 8] h) => (y, next, same) {
        y, next = RNN<hidden_size = 8>(x, w, r, , , h)
        same = Identity(next)
    }"""
    session = support.load(
        support.parse(text, w=support.normal(1, 8, 4), r=support.normal(1, 8, 8))
    )
    state = session.create_state({"next": "h"})
    h = np.zeros((1, 3, 8), np.float32)
    for seed in range(3):
        x = support.normal(2, 3, 4, seed=seed)
        y, h, _ = session.run(None, {"x": x, "h": h})
        results = state.run(None, {"x": x})
        support.assert_same(results, [y, h], 0)
        results[1][...] = 0


def test_a_cache_behind_a_run_time_rank():
    """Nothing is inferred after the Squeeze, so only the declared names say what grows."""
    text = """(float[n] x, int64[k] axes, float[old] past) => (float[%s] present) {
        row = Squeeze(x, axes)
        present = Concat<axis = 0>(past, row)
    }"""
    feed = {"x": support.f32([1, 2]), "axes": support.i64([])}
    state = support.load(support.parse(text % "total")).create_state()
    assert state.run(["present"], feed)[0].tolist() == [1, 2]
    state = support.load(support.parse(text % "?")).create_state()
    with pytest.raises(azolla.InvalidArgument, match='"past".*first run'):
        state.run(None, feed)
    assert state.run(["present"], feed | {"past": [7]})[0].tolist() == [7, 1, 2]


def test_a_state_keeps_its_session_alive_and_no_longer():
    session = decoder()
    session.state = state = session.create_state()
    watched = weakref.ref(session)
    del session
    gc.collect()
    state.run(None, step(1, 0) | {"pick": [0]})
    del state
    gc.collect()
    assert watched() is None


def test_wrong_links():
    session = decoder()
    for links, message in [
        ({"absent": "past_key"}, 'no output "absent"'),
        ({"y": "absent"}, 'no input "absent"'),
        ({"y": "past_key", "present_key": "past_key"}, "twice"),
    ]:
        with pytest.raises(azolla.InvalidArgument, match=message):
            session.create_state(links)
    with pytest.raises(azolla.InvalidArgument, match='"y"'):
        session.create_state()["y"]
    with pytest.raises(azolla.InvalidArgument, match="name the links"):
        support.load(support.parse("(float x) => (y) { y = Neg(x) }")).create_state()
