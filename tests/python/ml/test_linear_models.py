"""Linear models and support vector machines."""

import numpy as np
import pytest
import support
from ml_models import check_against_onnxruntime, ml_node

import azolla

X = support.normal(9, 4)
KERNELS = ["LINEAR", "POLY", "RBF", "SIGMOID"]


def floats(count, seed=0):
    return support.normal(count, seed=seed).tolist()


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
@pytest.mark.parametrize("transform", ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"])
def test_linear_classifier(dtype, transform):
    check_against_onnxruntime(
        "LinearClassifier",
        (2 * X).astype(dtype),
        coefficients=floats(12),
        intercepts=floats(3),
        classlabels_ints=[4, 2, 9],
        post_transform=transform,
    )


@pytest.mark.parametrize("intercepts", [None, [0.0]])
def test_one_hyperplane_between_two_classes(intercepts):
    attributes = {"coefficients": floats(4), "classlabels_ints": [4, 2], "intercepts": intercepts}
    score = X @ support.f32(floats(4))
    expected = [np.where(score > 0, 2, 4), np.stack([-score, score], 1)]
    support.check(*ml_node("LinearClassifier", X, **attributes), expected)


@pytest.mark.parametrize("x", [X, X[0], X[:0]])
def test_linear_regressor(x):
    model, feeds = ml_node(
        "LinearRegressor", x, coefficients=floats(8), intercepts=floats(2), targets=2
    )
    weights = support.f32(floats(8)).reshape(2, 4)
    support.check(model, feeds, [x.reshape(-1, 4) @ weights.T + support.f32(floats(2))])


def test_probit():
    x = support.f32([[0.001], [0.2], [0.5], [0.7], [0.999]])
    check_against_onnxruntime("LinearRegressor", x, coefficients=[1.0], post_transform="PROBIT")


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("one_class", [0, 1])
def test_svm_regressor(kernel, one_class):
    check_against_onnxruntime(
        "SVMRegressor",
        X,
        kernel_type=kernel,
        kernel_params=[0.2, 0.5, 3.0],
        n_supports=39,
        support_vectors=floats(39 * 4),
        coefficients=floats(39),
        rho=[0.1],
        one_class=one_class,
    )


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("counts", [[3, 6], [2, 5, 1, 4]])
@pytest.mark.parametrize("probabilities", [False, True])
def test_svm_classifier(kernel, counts, probabilities):
    pairs = len(counts) * (len(counts) - 1) // 2
    check_against_onnxruntime(
        "SVMClassifier",
        X,
        kernel_type=kernel,
        kernel_params=[0.2, 0.5, 2.0],
        vectors_per_class=counts,
        support_vectors=floats(sum(counts) * 4),
        coefficients=floats(sum(counts) * (len(counts) - 1)),
        rho=floats(pairs),
        prob_a=floats(pairs, 1) if probabilities else None,
        prob_b=floats(pairs, 2) if probabilities else None,
        classlabels_strings=list("abcd")[: len(counts)],
    )


def test_svms_without_support_vectors():
    shared = {"rho": [0.5], "kernel_params": [0.0, 0.0, 0.0]}
    check_against_onnxruntime("SVMRegressor", X, coefficients=floats(4), **shared)
    check_against_onnxruntime(
        "SVMClassifier", X, coefficients=floats(12), classlabels_ints=[1, 2, 3], **shared
    )


def test_radial_kernel_far_from_zero():
    model, feeds = ml_node(
        "SVMRegressor",
        support.f32([[100_001]]),
        kernel_type="RBF",
        kernel_params=[1.0, 0.0, 0.0],
        n_supports=1,
        support_vectors=[100_000.0],
        coefficients=[1.0],
        rho=[0.0],
    )
    support.check(model, feeds, [support.f32([[np.exp(-1)]])])


SVC = {"classlabels_ints": [0, 1], "support_vectors": floats(8), "rho": [0.0]}


@pytest.mark.parametrize(
    ("op_type", "attributes", "message"),
    [
        ("LinearRegressor", {"coefficients": floats(3)}, "expected 3 features"),
        ("LinearRegressor", {"coefficients": floats(4), "targets": 0}, "0 rows"),
        ("LinearRegressor", {"coefficients": floats(4), "intercepts": floats(2)}, "intercepts"),
        ("LinearClassifier", {"coefficients": floats(4)}, "classlabels"),
        ("SVMClassifier", {**SVC, "vectors_per_class": [1, 1], "coefficients": [1.0]}, "coeffic"),
        ("SVMClassifier", {**SVC, "vectors_per_class": [3, -1]}, "negative"),
    ],
)
def test_malformed(op_type, attributes, message):
    with pytest.raises(azolla.AzollaError, match=message):
        support.run(*ml_node(op_type, X, **attributes))
