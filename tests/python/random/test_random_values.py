"""The random operators, by their statistics and their use of seeds."""

import numpy as np
import pytest
from support import assert_same, check, f32, load, normal, parse, run, single_node

import azolla

COUNT = 100_001


def assert_near(got, expected):
    np.testing.assert_allclose(got, expected, atol=0.02)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_uniform_and_normal(dtype):
    like = [np.zeros((COUNT, 1), dtype)]
    (y,) = run(*single_node("RandomUniformLike", like, low=-1.0, high=2.0, seed=1.0))
    assert (y.dtype, y.shape) == (dtype, (COUNT, 1))
    assert_near(np.quantile(f32(y), [0, 0.25, 0.5, 1]), [-1, -0.25, 0.5, 2])
    (y,) = run(*single_node("RandomNormalLike", like, dynamic=True, mean=3.0, scale=0.5, seed=1.0))
    assert (y.dtype, y.shape) == (dtype, (COUNT, 1))
    assert_near(np.quantile(f32(y), [0.0228, 0.1587, 0.5, 0.9772]), [2, 2.5, 3, 4])
    assert_near(np.corrcoef(f32(y[: COUNT // 2, 0]), f32(y[COUNT // 2 + 1 :, 0]))[0, 1], 0)


@pytest.mark.parametrize("op_type", ["RandomUniform", "RandomNormal"])
def test_seed_fixes_the_sequence_of_runs(op_type):
    def two_runs(threads=2, **seed):
        session = load(single_node(op_type, [], shape=[COUNT], **seed)[0], threads=threads)
        return np.stack([session.run(None, {})[0] for _ in range(2)])

    seeded = two_runs(seed=5.0)
    assert_same(two_runs(threads=1, seed=5.0), seeded, tolerance=0)
    for a, b in [seeded, (seeded, two_runs(seed=5.5)), (two_runs(), two_runs())]:
        assert np.mean(a == b) < 0.01


def test_twin_nodes_are_not_merged():
    model = parse("""() => (float[99] y) {
        a = RandomUniform<shape=[99]>()
        b = RandomUniform<shape=[99]>()
        y = Sub(a, b)
    }""")
    assert run(model, {})[0].any()


def test_bernoulli():
    p = np.tile(f32([0, 0.3, 1]), (COUNT, 1))
    (y,) = run(*single_node("Bernoulli", [p], constants=[0], dtype=9, seed=2.0))
    assert (y.dtype, y[:, 0].any(), y[:, 2].all()) == (np.bool_, False, True)
    assert_near(y[:, 1].mean(), 0.3)


def test_multinomial():
    logits = f32([[1000, -np.inf, 1000 + np.log(3)], [0, 0, -np.inf]])
    (y,) = run(*single_node("Multinomial", [logits], sample_size=COUNT, seed=3.0))
    assert y.dtype == np.int32
    shares = np.array([np.bincount(row, minlength=3) for row in y]) / COUNT
    assert_near(shares, [[0.25, 0, 0.75], [0.5, 0.5, 0]])
    assert shares[0, 1] == shares[1, 2] == 0
    with pytest.raises(azolla.RuntimeException, match="NaN"):
        run(*single_node("Multinomial", [f32([[0, np.nan]])]))


def test_dropout_follows_its_training_input():
    x = normal(COUNT)
    model, feeds = single_node("Dropout", [x, f32(0.25), np.array(True)], outputs=2, seed=4)
    session = load(model)
    y, mask = session.run(None, feeds)
    assert_near(mask.mean(), 0.75)
    assert_same(y, x * mask / f32(0.75))
    assert_same(session.run(None, {**feeds, "x2": np.array(False)}), [x, np.ones(COUNT, bool)], 0)


@pytest.mark.parametrize(("opset", "mask_type"), [(7, np.float32), (10, bool), (22, bool)])
def test_dropout_outside_training(opset, mask_type):
    x = normal(2, 3)
    check(*single_node("Dropout", [x], outputs=2, opset=opset), [x, np.ones((2, 3), mask_type)])
