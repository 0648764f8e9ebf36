"""Softmax and the norms, against NumPy in double precision."""

import ml_dtypes
import numpy as np
import pytest
from support import check, f32, normal, parse, planned_operators, run, single_node

FLOATS = [np.float32, np.float64, np.float16, ml_dtypes.bfloat16]


def softmax(x, axis):
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def standardize(x, axes, epsilon=1e-5, centre=True):
    x = x.astype(np.float64)
    centred = x - x.mean(axes, keepdims=True) if centre else x
    return centred / np.sqrt((centred**2).mean(axes, keepdims=True) + np.float32(epsilon))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("shape", [(3, 5, 70), (2, 77, 3), (2, 65, 9)])
def test_softmax_along_any_axis(dtype, axis, shape):
    x = normal(*shape, dtype=dtype)
    expected = softmax(x.astype(np.float64), axis)
    check(*single_node("Softmax", [x], axis=axis, dynamic=True), [expected.astype(dtype)])
    check(*single_node("LogSoftmax", [x], axis=axis), [np.log(expected).astype(dtype)])


@pytest.mark.parametrize(("opset", "axis"), [(6, 1), (11, 0), (11, -2), (12, 2)])
def test_old_softmax_takes_all_later_axes(opset, axis):
    x = normal(2, 3, 5)
    expected = softmax(x, tuple(range(axis % 3, 3)))
    check(*single_node("Softmax", [x], axis=axis, opset=opset), [expected])


@pytest.mark.parametrize("dtype", FLOATS[:2])
def test_softmax_of_special_values(dtype):
    x = np.array([[-np.inf, 0], [-np.inf, -np.inf], [np.nan, 0], [np.inf, 0], [1e30, -1e30]], dtype)
    expected = np.array([[0, 1], [np.nan] * 2, [np.nan] * 2, [np.nan] * 2, [1, 0]], dtype)
    check(*single_node("Softmax", [x]), [expected])
    check(*single_node("Softmax", [x.T.copy()], axis=0), [expected.T])


@pytest.mark.parametrize("dtype", FLOATS[:2])
@pytest.mark.parametrize("axis", [0, 1])
def test_log_softmax_of_a_near_certainty_keeps_its_digits(dtype, axis):
    (y,) = run(*single_node("LogSoftmax", [np.array([[0, -50], [-50, 0]], dtype)], axis=axis))
    np.testing.assert_allclose(y.diagonal(), -np.exp(-50), rtol=1e-5)


@pytest.mark.parametrize("shape", [(0, 4), (3, 0)])
def test_empty_inputs(shape):
    x = np.zeros(shape, np.float32)
    check(*single_node("Softmax", [x], dynamic=True), [x])
    check(*single_node("LayerNormalization", [x, normal(shape[1])], dynamic=True), [x])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("axis", "factor_shape"), [(-1, (20,)), (1, (3, 20)), (1, (20,)), (2, (2, 1, 20)), (0, ())]
)
def test_layer_and_rms_normalization(dtype, axis, factor_shape):
    x = normal(2, 3, 20, dtype=dtype)
    gain = normal(*factor_shape, dtype=dtype, seed=1)
    bias = normal(*factor_shape, dtype=dtype, seed=2)
    axes = tuple(range(axis % 3, 3))
    expected = standardize(x, axes) * gain.astype(np.float64) + bias.astype(np.float64)
    model, feeds = single_node("LayerNormalization", [x, gain, bias], axis=axis, constants=[1])
    check(model, feeds, [expected.astype(dtype)])
    expected = standardize(x, axes, centre=False) * gain.astype(np.float64)
    model, feeds = single_node("RMSNormalization", [x, gain], axis=axis, dynamic=True)
    check(model, feeds, [expected.astype(dtype)])


def test_layer_normalization_statistics_with_a_large_mean():
    x = 8192 + f32([range(8), [3] * 8])
    mean = x.mean(-1, keepdims=True)
    inverse = 1 / np.sqrt(((x - mean) ** 2).mean(-1, keepdims=True) + f32(1e-5))
    model, feeds = single_node("LayerNormalization", [x, f32([1] * 8)], outputs=3, opset=11)
    check(model, feeds, [(x - mean) * inverse, mean, inverse])


def test_rms_normalization_takes_the_type_of_its_gain():
    x, gain = normal(2, 8, dtype=np.float16), normal(8)
    expected = f32(standardize(x, -1, centre=False) * gain)
    check(*single_node("RMSNormalization", [x, gain]), [expected])
    check(*single_node("SimplifiedLayerNormalization", [x, gain], opset=14), [expected])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(2, 6, 7), (1, 6, 4, 5)])
def test_instance_and_group_normalization(dtype, shape):
    x = normal(*shape, dtype=dtype)
    gain, bias = normal(6, dtype=dtype), normal(6, dtype=dtype, seed=1)

    def expected(groups, gain, bias):
        unit = standardize(x.reshape(shape[0], groups, -1), -1).reshape(shape[0], 6, -1)
        y = unit * gain.astype(np.float64)[:, None] + bias.astype(np.float64)[:, None]
        return [y.reshape(shape).astype(dtype)]

    inputs = [x, gain, bias]
    check(*single_node("InstanceNormalization", inputs, dynamic=True), expected(6, gain, bias))
    check(*single_node("GroupNormalization", inputs, num_groups=2), expected(2, gain, bias))
    check(
        *single_node("GroupNormalization", [x, gain[:3], bias[:3]], num_groups=3, opset=18),
        expected(3, gain[:3].repeat(2), bias[:3].repeat(2)),
    )


def test_mean_variance_normalization():
    x = normal(2, 3, 4, 5) + 100
    check(*single_node("MeanVarianceNormalization", [x]), [f32(standardize(x, (0, 2, 3), 0))])
    check(*single_node("MeanVarianceNormalization", [x], axes=[-1]), [f32(standardize(x, -1, 0))])


@pytest.mark.parametrize("order", [1, 2])
def test_lp_normalization_neither_overflows_nor_divides_by_zero(order):
    x = f32([[3, -4], [0, 0], [3e30, 4e30], [3e-30, 4e-30]])
    length = np.linalg.norm(x.astype(np.float64), order, axis=1, keepdims=True)
    expected = f32(x / np.where(length == 0, 1, length))
    check(*single_node("LpNormalization", [x], p=order), [expected])


@pytest.mark.parametrize(
    ("nodes", "is_fused"),
    [
        ("y = LayerNormalization(sum, gain) z = Neg(x)", True),
        ("y = LayerNormalization(sum, gain) z = Add(sum, y)", True),
        ("y = LayerNormalization(sum, gain) z = Identity(sum)", True),
        ("z = Softmax(sum) y = LayerNormalization(sum, gain)", False),
    ],
)
@pytest.mark.parametrize("skip_shape", [(3, 20), (1, 20)])
def test_residual_addition_joins_the_norm(nodes, is_fused, skip_shape):
    model = parse(
        f"""(float[3,20] x, float{list(skip_shape)} skip) => (float[3,20] y, float[3,20] z) {{
            sum = Add(x, skip) {nodes} }}""",
        gain=normal(20),
    )
    check(model, {"x": normal(3, 20), "skip": normal(*skip_shape, seed=1)})
    assert ("residual_norm" in planned_operators(model)) == (is_fused and skip_shape == (3, 20))


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "message"),
    [
        ("Softmax", [normal(2, 3)], {"axis": 2}, "axis"),
        ("Softmax", [np.zeros(3, np.int32)], {}, "int32"),
        ("LayerNormalization", [normal(2, 3), normal(4)], {}, "4"),
        ("InstanceNormalization", [normal(1, 3, 2), normal(2), normal(3)], {}, "each channel"),
        (
            "GroupNormalization",
            [normal(1, 3, 2), normal(3), normal(3)],
            {"num_groups": 2},
            "groups",
        ),
        (
            "GroupNormalization",
            [normal(1, 3, 2), normal(3), normal(3)],
            {"num_groups": 0},
            "groups",
        ),
        ("LpNormalization", [normal(3)], {"p": 3}, "p is 3"),
    ],
)
def test_bad_nodes_are_refused(op_type, inputs, attributes, message):
    with pytest.raises(Exception, match=message):
        run(*single_node(op_type, inputs, **attributes))
