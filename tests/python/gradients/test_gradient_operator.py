"""What ONNX's Gradient operator means, what it refuses, and the graphs that it leads to."""

import numpy as np
import pytest
import support
from gradient_support import TRAINING, forward_model, gradient_model, normal, seeds_for
from support import f32, i64

import azolla

GRADIENT = f"{TRAINING}.Gradient"


def run(nodes, fixed=None, **inputs):
    model = forward_model(nodes, inputs, fixed)
    plain = support.run(model, inputs, optimize=False)
    support.assert_same(support.run(model, inputs), plain)
    return plain


def test_it_is_evaluated_at_its_own_inputs():
    a, b, other = normal(3), normal(3, seed=1), normal(3, seed=2)
    nodes = f'y = Mul(a, b) y1 = {GRADIENT}<xs=["a"], zs=["b"], y="y">(a, other)'
    support.assert_same(run(nodes, a=a, b=b, other=other), [a * b, other])


def test_equal_inputs_stay_independent():
    a = normal(3)
    nodes = f's = Sin(b) c = Mul(a, s) y, y1 = {GRADIENT}<xs=["a", "b"], y="c">(a, a)'
    support.assert_same(run(nodes, a=a, b=a), [np.sin(a), a * np.cos(a)])


def test_with_respect_to_an_intermediate_that_a_fusion_would_skip():
    x = normal(4)
    nodes = f's = Sigmoid(x) c = Mul(x, s) y = {GRADIENT}<xs=["s"], zs=["x"], y="c">(s, x)'
    support.assert_same(run(nodes, x=x), [x])


def test_with_respect_to_an_initializer_and_to_an_unused_input():
    x = normal(2, 3)
    nodes = f'c = Mul(x, w) y, y1 = {GRADIENT}<xs=["w", "u"], zs=["x"], y="c">(w, u, x)'
    support.assert_same(run(nodes, {"w": normal(3)}, x=x, u=normal(2)), [x.sum(0), np.zeros(2)])


def test_input_of_unknown_rank():
    x, w = normal(2, 3), normal(3)
    model = forward_model(f'c = Mul(x, w) y = {GRADIENT}<xs=["x"], y="c">(x)', {"x": x}, {"w": w})
    model.graph.input[0].type.tensor_type.ClearField("shape")
    support.check(model, {"x": x}, [np.tile(w, (2, 1))])


def test_omitted_output():
    a, b = normal(3), normal(3, seed=1)
    nodes = f'c = Mul(a, b) "", y = {GRADIENT}<xs=["a", "b"], y="c">(a, b)'
    support.assert_same(run(nodes, a=a, b=b), [a])


def test_second_derivative():
    x, w = normal(4), normal(4, seed=1)
    nodes = f"""p = Mul(x, w) c = Sin(p) y = {GRADIENT}<xs=["x"], y="c">(x)
        y1 = {GRADIENT}<xs=["x"], y="y">(x)"""
    support.assert_same(run(nodes, {"w": w}, x=x), [w * np.cos(w * x), -w * w * np.sin(w * x)])


def test_inside_a_branch():
    x = normal(3)
    nodes = f"""y = If(c) <else_branch = b () => (q) {{ q = Neg(x) }},
        then_branch = a () => (p) {{ s = Sin(x) p = {GRADIENT}<xs=["x"], y="s">(x) }}>"""
    support.assert_same(run(nodes, c=np.array(True), x=x), [np.cos(x)])


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ('c = Neg(x) y = G<xs=["x"], y="nowhere">(x)', '"nowhere"'),
        ('c = Neg(x) y = G<xs=["x"], y="c">(x, n)', "it has 2 inputs, but xs and zs list 1"),
        ('c = Neg(x) y = G<xs=["x"], zs=["x"], y="c">(x, x)', '"x" is listed twice'),
        (
            'c = Cast<to=1>(n) y = G<xs=["n"], y="c">(n)',
            "cannot differentiate with respect to int64",
        ),
        ('c = ArgMax(x) y = G<xs=["x"], y="c">(x)', "only floats have gradients"),
        ('y = G<xs=["x"], y="y">(x)', "nest more than"),
        (
            """c = RoiAlign<mode="max">(x, boxes, n) y = G<xs=["x"], zs=["n"], y="c">(x, n)""",
            'RoiAlign "c": it has no gradient',
        ),
        (
            """f = Flatten(x) c = ai.onnx.ml.SVMRegressor<kernel_type="RBF", n_supports=1,
                kernel_params=[1.0, 0.0, 1.0], coefficients=[1.0], rho=[0.0],
                support_vectors=[1.0, 2.0, 3.0, 4.0]>(f) y = G<xs=["x"], y="c">(x)""",
            'SVMRegressor "c": it has no gradient',
        ),
    ],
)
def test_refusal(nodes, message):
    inputs = {"x": f32(normal(1, 1, 2, 2)), "n": i64([0])}
    model = forward_model(
        nodes.replace("G<", GRADIENT + "<"), inputs, {"boxes": f32([[0, 0, 1, 1]])}
    )
    with pytest.raises(azolla.AzollaError, match=message):
        support.load(model)


def test_an_operator_with_no_rule_may_feed_what_is_differentiated():
    nodes = f"""r = RoiAlign<mode="max">(x, boxes, n) y = Mul(r, w)
        y1 = {GRADIENT}<xs=["w"], zs=["x"], y="y">(w, x)"""
    fixed = {"boxes": f32([[0, 0, 1, 1]]), "n": i64([0])}
    y, gradient = run(nodes, fixed, x=f32(normal(1, 1, 2, 2)), w=f32([2]))
    support.assert_same(gradient, y.ravel() / 2)


NETWORK = """
    a = Conv<pads=[1, 1, 1, 1]>(x, w1) n, m, v = BatchNormalization<training_mode=1>(a, g, g, g, g)
    h = HardSwish(n) b = Conv<pads=[1, 1, 1, 1]>(h, w2) s = Add(b, h) r = Relu(s)
    y = GlobalAveragePool(r)"""


def network_operators(sources):
    shapes = {"x": (2, 3, 8, 8), "w1": (16, 3, 3, 3), "w2": (16, 16, 3, 3), "g": (16,)}
    forward = forward_model(NETWORK, {name: f32(normal(*shape)) for name, shape in shapes.items()})
    return support.planned_operators(
        gradient_model(forward, sources, seeds_for([f32(normal(2, 16, 1, 1))]))
    )


def test_transposes_cancel_and_activations_join_batch_norms():
    operators = network_operators(["w1", "w2", "g"])
    assert operators.count("conv_filter_gradient") == 2
    assert operators.count("batch_norm_gradient") == operators.count("activation_gradient") == 1
    assert operators.count("copy") == 1  # It spreads the gradient of the mean.


def test_the_result_of_a_batch_norm_is_computed_again_only_if_it_is_needed():
    assert network_operators(["w1", "w2"]).count("batch_norm") == 2
    assert network_operators(["w1"]).count("batch_norm") == 1


def test_a_result_whose_operand_is_not_kept_is_not_computed_again():
    """The norm's operand is needed only where a gradient passes through the norm."""
    assert network_operators(["w2"]).count("batch_norm") == 1


def test_what_is_frozen_costs_no_work():
    operators = network_operators(["w2"])
    assert operators.count("conv_filter_gradient") == 1
    assert "batch_norm_gradient" not in operators
