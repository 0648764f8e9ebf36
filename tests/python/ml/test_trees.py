"""Tree ensembles."""

import numpy as np
import pytest
import support
from ml_models import check_against_onnxruntime, features, ml_node, numbered_forest, stump, tensor

import azolla

TESTS = [np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal]
MEMBER = 6


def regressor(rows, **changes):
    forest = numbered_forest("target", lambda tree: [0])
    return ml_node("TreeEnsembleRegressor", features(rows), **{"n_targets": 1, **forest, **changes})


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize(
    ("targets", "base_values"),
    [(lambda t: [0], None), (lambda t: [t % 3], [0.5, -1.0, 2.0]), (lambda t: [2, 0], None)],
)
def test_regressor(aggregate, targets, base_values):
    check_against_onnxruntime(
        "TreeEnsembleRegressor",
        features(43),
        n_targets=3,
        aggregate_function=aggregate,
        base_values=base_values,
        **numbered_forest("target", targets),
    )


def test_a_target_with_no_votes_gets_its_base_value():
    (y,) = support.run(*regressor(3, n_targets=2, aggregate_function="MAX", base_values=[0.0, 4.0]))
    assert y[:, 1].tolist() == [4, 4, 4]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
@pytest.mark.parametrize("transform", ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"])
def test_classifier(dtype, transform):
    check_against_onnxruntime(
        "TreeEnsembleClassifier",
        features(20, dtype),
        classlabels_strings=["a", "b", "c", "never"],
        post_transform=transform,
        **numbered_forest("class", lambda tree: [tree % 3], lowest_weight=0),
    )


@pytest.mark.parametrize(
    ("transform", "lowest_weight", "trees", "base_values"),
    [("NONE", 0, 1, None), ("NONE", -1, 9, [0.25]), ("LOGISTIC", -1, 9, [0.25])],
)
def test_two_classes_with_one_score(transform, lowest_weight, trees, base_values):
    check_against_onnxruntime(
        "TreeEnsembleClassifier",
        features(30),
        classlabels_int64s=[5, 7],
        post_transform=transform,
        base_values=base_values,
        **numbered_forest("class", lambda tree: [0], trees=trees, lowest_weight=lowest_weight),
    )


@pytest.mark.parametrize(("targets", "transform"), [([0, 1], "NONE"), ([0], "LOGISTIC")])
def test_the_label_is_that_of_the_best_score(targets, transform):
    forest = numbered_forest("class", lambda tree: targets, trees=1, lowest_weight=0)
    model, feeds = ml_node(
        "TreeEnsembleClassifier",
        features(30),
        classlabels_int64s=[5, 7],
        post_transform=transform,
        **forest,
    )
    labels, scores = support.run(model, feeds)
    support.assert_same(labels, support.i64([5, 7])[scores.argmax(1)])


def test_bits_depend_on_neither_threads_nor_batch():
    forest = numbered_forest("target", lambda tree: [0], trees=19, depth=9)
    model, feeds = ml_node("TreeEnsembleRegressor", features(1003), n_targets=1, **forest)
    session = support.load(model, threads=3)
    whole = session.run(None, feeds)
    support.assert_same(whole, support.run_onnxruntime(model, feeds))
    support.assert_same(support.load(model, threads=1).run(None, feeds), whole, tolerance=0)
    for rows in (0, 1, 7, 9):
        part = session.run(None, {"x0": feeds["x0"][:rows]})
        support.assert_same(part, [whole[0][:rows]], tolerance=0)


def test_nodes_may_be_listed_in_any_order():
    forest = numbered_forest("target", lambda tree: [0])
    reversed_lists = {name: values[::-1] for name, values in forest.items()}
    support.check(*regressor(20, **reversed_lists), support.run(*regressor(20)))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("mode", range(len(TESTS)))
def test_comparisons_are_exact(dtype, mode):
    """The thresholds are float64, and most are not values of the input's type."""
    for split in [0.1, -0.0, 1e-300, 1e300, -np.inf, np.nan]:
        with np.errstate(over="ignore"):
            near = dtype(split)
        x = [near, np.nextafter(near, dtype(-1)), np.nextafter(near, dtype(1)), 0, -0.0]
        x = np.array([*x, np.inf, -np.inf, np.nan], dtype)[:, None]
        for tracks in (0, 1):
            expected = TESTS[mode](x.astype(np.float64), split) | (np.isnan(x) & bool(tracks))
            attributes = stump(mode, split, np.float64, nodes_missing_value_tracks_true=[tracks])
            got = support.run(*ml_node("TreeEnsemble", x, **attributes))
            support.assert_same(got, [expected.astype(dtype)])


@pytest.mark.parametrize("members", [[], [0], [7, -1, 3, 3, 0, 4, np.inf]])
@pytest.mark.parametrize("tracks", [0, 1])
def test_membership(members, tracks):
    x = support.f32([*np.arange(-2, 9, 0.5), np.inf, np.nan])[:, None]
    attributes = stump(
        MEMBER,
        0,
        membership_values=tensor([*members, np.nan], np.float32),
        nodes_missing_value_tracks_true=[tracks],
    )
    expected = np.isin(x, members) | (np.isnan(x) & bool(tracks))
    support.check(*ml_node("TreeEnsemble", x, **attributes), [support.f32(expected)])


def chain(length, shared):
    """Branch i leads to leaf i if x <= i, or with `shared` to branch i + 1 either way."""
    steps = list(range(length))
    onward = [step + 1 for step in steps]
    is_last = [step == length - 1 for step in steps]
    return stump(
        0,
        0,
        nodes_modes=tensor([0] * length, np.uint8),
        nodes_featureids=[0] * length,
        nodes_splits=tensor(steps, np.float32),
        nodes_truenodeids=onward if shared else steps,
        nodes_trueleafs=is_last if shared else [1] * length,
        nodes_falsenodeids=onward,
        nodes_falseleafs=is_last,
        leaf_targetids=[0] * (length + 1),
        leaf_weights=tensor(range(length + 1), np.float32),
    )


def test_very_deep_and_shared_branches():
    x = support.f32([*range(17), 19_999, 20_000])[:, None]
    support.check(*ml_node("TreeEnsemble", x, **chain(20_000, shared=False)), [x])
    support.check(*ml_node("TreeEnsemble", x, **chain(200, shared=True)), [np.full_like(x, 200)])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes_trueleafs": [0], "nodes_truenodeids": [0]}, "cycle"),
        ({"nodes_truenodeids": [2]}, "no leaf 2"),
        ({"tree_roots": [-1]}, "no branch -1"),
        ({"nodes_featureids": [-1]}, "feature -1"),
        ({"nodes_featureids": [5]}, "need 6 features"),
        ({"leaf_targetids": [0, 1]}, "target 1"),
        ({"nodes_falseleafs": [1, 1]}, "nodes_falseleafs"),
        ({"nodes_modes": tensor([MEMBER], np.uint8)}, "membership_values"),
        ({"aggregate_function": 4}, "aggregate_function"),
    ],
)
def test_malformed_ensemble(changes, message):
    with pytest.raises(azolla.AzollaError, match=f'TreeEnsemble "node".*{message}'):
        support.run(*ml_node("TreeEnsemble", features(2), **stump(0, 0, **changes)))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("nodes_truenodeids", 999, "no node numbered 999"),
        ("nodes_truenodeids", 0, "cycle"),
        ("nodes_nodeids", 0, "two nodes numbered 0"),
        ("nodes_modes", "BRANCH", "unknown"),
    ],
)
def test_malformed_regressor(name, value, message):
    length = len(numbered_forest("target", lambda tree: [0])[name])
    with pytest.raises(azolla.AzollaError, match=message):
        support.run(*regressor(2, **{name: [value] * length}))
