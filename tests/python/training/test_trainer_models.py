"""What a trainer makes of a model: its weights, its layers' modes, adapters, and the export."""

import numpy as np
import onnx
import pytest
import support
from training_support import (
    LABELS,
    X,
    assert_equal,
    exported,
    initializers,
    linear,
    parameters,
    perceptron,
    regularised,
    trainer_of,
    weight,
)

import azolla
from azolla.training import SGD, AdamW, LoRA


def train(trainer, steps=5, x=X, labels=LABELS):
    losses = [trainer.train_step(x, labels) for _ in range(steps)]
    assert trainer.eval_step(x, labels) < losses[0]
    return trainer


def check_export(trainer, folder, x=X, tolerance=None):
    model = exported(trainer, folder)
    support.assert_same(support.run_onnxruntime(model, {"x": x}), trainer.predict(x), tolerance)
    return model


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, ["w1", "b1", "w2", "b2"]),
        ({"trainable": "*2"}, ["w2", "b2"]),
        ({"trainable": ["b?", "w1"]}, ["w1", "b1", "b2"]),
        ({"frozen": "w*"}, ["b1", "b2"]),
    ],
)
def test_only_the_chosen_weights_change(options, names, tmp_path):
    trainer = train(trainer_of(perceptron(), **options))
    assert trainer.trainable_names == names
    before, after = initializers(perceptron()), initializers(check_export(trainer, tmp_path))
    assert [name for name in before if (before[name] != after[name]).any()] == names


def test_settings_scalars_and_masks_are_not_weights():
    text = """(float[n, 2, 2, 2] x) => (y) {
        large = Resize(x, , scales)
        scaled = Mul(large, factor)
        shifted = Add(scaled, w)
        masked = Add(shifted, mask)
        y = Clip(masked, low)
    }"""
    model = support.parse(
        text,
        scales=support.f32([1, 1, 2, 2]),
        factor=support.f32(2),
        w=weight(4),
        mask=support.f32([0, 0, 0, -np.inf]),
        low=support.f32([0]),
        unused=weight(2),
        steps=support.i64([1]),
    )
    assert trainer_of(model, loss="output").trainable_names == ["w"]
    assert trainer_of(model, "factor", "output").trainable_names == ["factor"]
    with pytest.raises(azolla.InvalidArgument, match=r'no weight matches "v\*"; the model has "w"'):
        trainer_of(model, "v*", "output")
    with pytest.raises(azolla.InvalidArgument, match=r'"steps" is int64\[1\]'):
        trainer_of(model, "steps", "output")


def test_an_operator_with_no_gradient_is_refused_by_name():
    text = """(float[n, 5] x) => (y) {
        h = MatMul(x, u)
        [scorer] s = ai.onnx.ml.SVMRegressor
            <coefficients = [1.0], support_vectors = [1.0, 2.0], rho = [0.0], n_supports = 1,
             kernel_type = "RBF", kernel_params = [1.0, 0.0, 1.0]>(h)
        y = Mul(s, v)
    }"""
    model = support.parse(text, u=weight(5, 2), v=weight(1))
    with pytest.raises(azolla.NotImplemented, match='SVMRegressor "scorer"'):
        trainer_of(model, loss="mse")
    train(trainer_of(model, "v", "mse"), labels=np.ones(12))


def test_weights_in_constant_nodes(tmp_path):
    model = perceptron()
    for tensor in model.graph.initializer:
        model.graph.node.insert(
            0, onnx.helper.make_node("Constant", [], [tensor.name], value=tensor)
        )
    del model.graph.initializer[:]
    trainer = train(trainer_of(model))
    assert_equal(parameters(trainer), parameters(train(trainer_of(perceptron()))), 1e-6)
    check_export(trainer, tmp_path)


def test_weights_inside_branches(tmp_path):
    text = """(float[n, 5] x, bool first) => (float[n, 3] y) {
        y = If(first) <
            then_branch = one () => (float[n, 3] a) { a = MatMul(x, u) },
            else_branch = other () => (float[n, 3] b) { h = MatMul(x, v) b = Pow(h, power) }
        >
    }"""
    model = support.parse(text)
    values = [{"u": weight(5, 3)}, {"v": weight(5, 3, seed=1), "power": support.f32([2])}]
    for branch, own in zip(model.graph.node[0].attribute, values, strict=True):
        branch.g.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in own.items())
    trainer = trainer_of(model, optimizer=SGD(0.1))
    assert trainer.trainable_names == ["u", "v"]
    feeds = {"x": X, "first": np.array(False)}
    train(trainer, x=feeds)
    np.testing.assert_array_equal(trainer.get_parameter("u"), values[0]["u"])
    expected = trainer.predict(feeds)
    support.assert_same(support.run_onnxruntime(exported(trainer, tmp_path), feeds), expected)


@pytest.mark.parametrize("ir_version", [3, 8])
def test_initializers_that_are_inputs_too(ir_version, tmp_path):
    model = support.parse(
        "(float[n, 5] x, float[5, 3] w, float[3] b) => (float[n, 3] y) { y = Gemm(x, w, b) }",
        opset=8,
        **initializers(linear()),
    )
    model.ir_version = ir_version
    check_export(train(trainer_of(model, lora=LoRA("w"), trainable="b")), tmp_path)


@pytest.mark.parametrize("trainable", [None, "u", "?"])
@pytest.mark.parametrize("barrier", ["ArgMax<axis = 1>", "Round", "Cast<to = 7>"])
def test_a_weight_that_no_gradient_reaches_is_refused(barrier, trainable):
    text = f"""(float[n, 5] x) => (y) {{
        h = MatMul(x, u)
        [cut] whole = {barrier}(h)
        s = Cast<to = 1>(whole)
        y = Mul(s, v)
    }}"""
    model = support.parse(text, u=weight(5, 1), v=weight(1))
    with pytest.raises(azolla.NotImplemented, match=r'"cut" has no gradient, so none reaches "u"'):
        trainer_of(model, trainable, "mse")
    assert trainer_of(model, loss="mse", frozen="u").trainable_names == ["v"]


def test_what_only_makes_sizes_and_conditions_is_no_weight():
    text = """(float[n, 1, 2, 2] x) => (y) {
        scales = Concat<axis = 0>(kept, doubled)
        large = Resize(x, , scales)
        sizes = Cast<to = 7>(lengths)
        flat = Reshape(large, sizes)
        row = Squeeze(table)
        is_open = Equal(row, one)
        scaled = Mul(flat, w)
        is_large = Greater(w, one)
        is_kept = Or(is_open, is_large)
        y = Where(is_kept, scaled, one)
    }"""
    tables = {"kept": [1, 1], "doubled": [2, 2], "lengths": [-1, 16], "table": [[0, 1] * 8]}
    tables = {name: support.f32(values) for name, values in tables.items()}
    model = support.parse(text, w=weight(16), one=support.f32(1), **tables)
    assert trainer_of(model, loss="output").trainable_names == ["w"]


@pytest.mark.parametrize(
    ("second", "names"),
    [
        ("/fc/fc.0_1/MatMul", ["onnx::MatMul_1"]),
        ("/fc/fc.1/MatMul", ["onnx::MatMul_1", "onnx::MatMul_2"]),
    ],
)
def test_a_module_that_pytorch_calls_twice_stays_one(second, names, tmp_path):
    text = """(float[n, 5] x) => (float[n, 5] y) {
        "onnx::MatMul_2" = Identity("onnx::MatMul_1")
        h = MatMul(x, "onnx::MatMul_1")
        y = MatMul(h, "onnx::MatMul_2")
    }"""
    model = support.parse(text, **{"onnx::MatMul_1": weight(5, 5)})
    model.producer_name = "pytorch"
    model.graph.node[1].name = "/fc/fc.0/MatMul"
    model.graph.node[2].name = second
    trainer = train(trainer_of(model))
    assert trainer.trainable_names == names
    assert list(initializers(check_export(trainer, tmp_path))) == names


@pytest.mark.parametrize(("second_scale", "count"), [("scale", 1), ("other", 2)])
def test_only_one_layer_shares_statistics(second_scale, count):
    text = f"""(float[n, 5] x) => (float[n, 5] y) {{
        h = BatchNormalization(x, scale, bias, mean, variance)
        y = BatchNormalization(h, {second_scale}, bias, mean, variance)
    }}"""
    names = ("scale", "other", "bias", "mean", "variance")
    trainer = trainer_of(support.parse(text, **{name: np.ones(5, "f") for name in names}))
    assert sum(key.startswith("statistics/") for key in trainer.snapshot().tensors) == 2 * count


def test_batch_norm_of_a_lone_sample_uses_its_running_statistics():
    model = regularised()
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    trainer = trainer_of(model)
    trainer.train_step(X[:1], LABELS[:1])
    assert trainer.get_gradient("w1").any()
    support.assert_same(trainer.get_parameter("variance"), initializers(model)["variance"])


def test_weights_that_pytorch_stored_once_are_separate(tmp_path):
    text = """(float[n, 5] x) => (float[n, 3] y) {
        mean = Identity(bias)
        variance = Identity(scale)
        last = Identity(bias)
        h = MatMul(x, w)
        normal = BatchNormalization(h, scale, bias, mean, variance)
        a = Tanh(normal)
        y = Add(a, last)
    }"""
    model = support.parse(text, w=weight(5, 3), scale=np.ones(3, "f"), bias=np.zeros(3, "f"))
    model.producer_name = "pytorch"
    trainer = train(trainer_of(model, optimizer=SGD(0.1)), 40)
    assert trainer.trainable_names == ["w", "scale", "bias", "last"]
    values = initializers(check_export(trainer, tmp_path))
    assert len({values[name].tobytes() for name in ("bias", "mean", "last")}) == 3


def test_statistics_that_share_an_initializer_with_a_weight(tmp_path):
    text = """(float[n, 5] x) => (float[n, 5] y) {
        [norm] y = BatchNormalization<momentum = 0.0>(x, ones, zeros, zeros, ones)
    }"""
    trainer = trainer_of(support.parse(text, ones=np.ones(5, "f"), zeros=np.zeros(5, "f")))
    trainer.train_step(X, LABELS)
    support.assert_same(trainer.get_parameter("norm.running_mean"), X.mean(0))
    check_export(trainer, tmp_path)


def test_half_precision_weights_are_kept_in_float32(tmp_path):
    x = X.astype(np.float16)
    trainer = trainer_of(linear(np.float16), optimizer=SGD(1e-5))
    before = trainer.get_parameter("w")
    trainer.train_step(x, LABELS)
    assert before.dtype == np.float32
    assert (trainer.get_parameter("w") != before).mean() > 0.9
    assert initializers(check_export(trainer, tmp_path, x))["w"].dtype == np.float16


def test_inputs_of_unknown_rank():
    model = linear()
    model.graph.input[0].type.tensor_type.ClearField("shape")
    trainer, twin = trainer_of(model), trainer_of(linear())
    for size in (12, 1, 5):
        assert trainer.train_step(X[:size], LABELS[:size]) == pytest.approx(
            twin.train_step(X[:size], LABELS[:size])
        )


def test_setting_parameters():
    trainer = trainer_of(linear(), "b")
    trainer.set_parameter("b", [1.0, 2.0, 3.0])
    trainer.set_parameter("w", np.zeros((5, 3)))
    support.assert_same(trainer.predict(X[:1]), [support.f32([[1, 2, 3]])])
    with pytest.raises(azolla.InvalidArgument, match=r'"b" is float32\[3\]'):
        trainer.set_parameter("b", np.zeros(4))
    with pytest.raises(azolla.InvalidArgument, match="not trained"):
        trainer.get_gradient("w")
    with pytest.raises(azolla.InvalidArgument, match='no parameter matches "c"'):
        trainer.get_parameter("c")


@pytest.mark.parametrize("opset", [9, 15])
def test_batch_norm_learns_its_statistics(opset):
    text = "(float[n, 3, 2, 2] x) => (y) { y = BatchNormalization<momentum = 0.75>(x, s, b, m, v) }"
    values = {"s": weight(3), "b": weight(3, seed=1), "m": weight(3, seed=2), "v": np.ones(3, "f")}
    trainer = trainer_of(support.parse(text, opset, **values), loss="output", outputs="y")
    x = support.normal(4, 3, 2, 2) * 2 + 1
    mean, variance = x.mean((0, 2, 3)), x.var((0, 2, 3))

    def normalised(mean, variance):
        channels_last = (x.transpose(0, 2, 3, 1) - mean) / np.sqrt(variance + 1e-5)
        return (channels_last * values["s"] + values["b"]).transpose(0, 3, 1, 2)

    trainer.backward(x)
    support.assert_same(trainer.outputs["y"], normalised(mean, variance))
    running = [values["m"] * 0.75 + mean * 0.25, values["v"] * 0.75 + variance * 0.25]
    trainer.eval_step(x)
    support.assert_same(trainer.outputs["y"], normalised(*running))
    support.assert_same([trainer.get_parameter(name) for name in "mv"], running)


@pytest.mark.parametrize(
    ("options", "changes"),
    [
        ({}, True),
        ({"trainable": "w*"}, False),
        ({"trainable": "w*", "batch_norm": "training"}, True),
        ({"batch_norm": "inference"}, False),
        ({"batch_norm": "as_written"}, False),
    ],
)
def test_batch_norm_modes(options, changes):
    trainer = trainer_of(regularised(), **options)
    trainer.train_step(X, LABELS)
    assert (trainer.get_parameter("mean") != initializers(regularised())["mean"]).any() == changes


def test_a_model_exported_for_training_is_exported_for_inference(tmp_path):
    text = """(float[n, 5] x) => (float[n, 3] y) {
        h = MatMul(x, w1)
        normal, m, v = BatchNormalization<training_mode = 1>(h, scale, bias, mean, variance)
        kept, mask = Dropout(normal, ratio, on)
        y = MatMul(kept, w2)
    }"""
    model = support.parse(text, on=np.array(True), **initializers(regularised()))
    trainer = trainer_of(model, dropout="as_written", batch_norm="as_written")
    assert trainer.backward(X, LABELS) != trainer.backward(X, LABELS)
    assert len(check_export(trainer, tmp_path).graph.node) == 4


def test_layers_inside_functions(tmp_path):
    model = regularised()
    inputs = ["x", *initializers(model)]
    opsets = [onnx.helper.make_opsetid("", support.OPSET)]
    model.functions.append(
        onnx.helper.make_function("own", "Net", inputs, ["y"], model.graph.node, opsets)
    )
    model.opset_import.append(onnx.helper.make_opsetid("own", 1))
    del model.graph.node[:]
    model.graph.node.append(onnx.helper.make_node("Net", inputs, ["y"], domain="own"))
    trainer, twin = trainer_of(model), trainer_of(regularised())
    for _ in range(3):
        assert trainer.train_step(X, LABELS) == twin.train_step(X, LABELS)
    assert_equal(trainer.snapshot().tensors, twin.snapshot().tensors)
    check_export(trainer, tmp_path)


@pytest.mark.parametrize(
    ("opset", "dropout"), [(9, "Dropout<ratio = 0.25>(h)"), (13, "Dropout(h, r)")]
)
def test_dropout(opset, dropout):
    text = f"(float[n] x) => (a, b) {{ h = Mul(x, w) a = {dropout} b = {dropout} }}"
    model = support.parse(text, opset, w=np.ones(40_000, "f"), r=support.f32(0.25))
    x = np.ones(40_000, "f")

    def masks(**options):
        trainer = trainer_of(model, loss="output", outputs="*", **options)
        found = []
        for _ in range(2):
            trainer.reset_gradients()
            trainer.backward(x)
            support.assert_same(
                trainer.get_gradient("w") * np.float32(x.size), trainer.outputs["a"]
            )
            found += trainer.outputs.values()
        assert trainer.eval_step(x) == pytest.approx(1)
        return np.array(found)

    first = masks(seed=1)
    np.testing.assert_allclose(np.unique(first), [0, 4 / 3])
    np.testing.assert_allclose((first == 0).mean(1), 0.25, atol=0.01)
    np.testing.assert_array_equal(masks(seed=1, optimize=False), first)
    unrelated = np.concatenate([first, masks(seed=2), np.roll(first, 1, 1)])
    np.testing.assert_allclose(np.corrcoef(unrelated), np.eye(12), atol=0.025)
    assert (masks(dropout="inference") == 1).all()


def test_random_operators_follow_the_seed():
    text = "(float[n, 5] x) => (y) { e = RandomNormalLike(x) h = Add(x, e) y = MatMul(h, w) }"
    model = support.parse(text, w=weight(5, 3))
    losses = [trainer_of(model, seed=seed).train_step(X, LABELS) for seed in (1, 1, 2)]
    assert losses[0] == losses[1] != losses[2]


def test_lora_is_merged(tmp_path):
    lora = LoRA(["first", "w2"], rank=2, alpha=6)
    trainer = trainer_of(perceptron(), lora=lora, optimizer=AdamW(0.05))
    assert trainer.trainable_names == ["w1.lora_A", "w1.lora_B", "w2.lora_A", "w2.lora_B"]
    support.assert_same(trainer.predict(X), support.run(perceptron(), {"x": X}))
    model = check_export(train(trainer), tmp_path)
    assert [node.op_type for node in model.graph.node] == ["Gemm", "Tanh", "MatMul", "Add"]
    values, expected = parameters(trainer), initializers(perceptron())
    expected["w1"] = expected["w1"] + 3 * values["w1.lora_B"] @ values["w1.lora_A"]
    expected["w2"] = expected["w2"] + 3 * (values["w2.lora_B"] @ values["w2.lora_A"]).T
    assert_equal(initializers(model), expected, 1e-6)


@pytest.mark.parametrize(
    "body",
    [
        "t = Transpose(x) y = Gemm<transA = 1, alpha = 0.5>(t, w)",
        "t = Transpose(v) y = MatMul(x, t)",
        "h = MatMul(x, w) k = Gemm<transB = 1>(h, w) y = MatMul(k, w)",
        "h = MatMul(x, w) s = ReduceSum<keepdims = 0>(w, axis) y = Mul(h, s)",
        "d = DequantizeLinear(q, step) y = MatMul(x, d)",
        "p = Pad(x, pads) y = com.microsoft.MatMulNBits<K=16, N=3, block_size=16>(p, c, steps)",
    ],
)
def test_lora_on_other_forms_of_product(body, tmp_path):
    model = support.parse(
        f"(float[n, 5] x) => (float[n, 3] y) {{ {body} }}",
        w=weight(5, 3),
        v=weight(3, 5),
        axis=support.i64([0]),
        q=(weight(5, 3) * 20).astype(np.int8),
        step=support.f32(0.05),
        pads=support.i64([0, 0, 0, 11]),
        c=np.arange(24, dtype=np.uint8).reshape(3, 1, 8) * 9,
        steps=support.f32([0.1, 0.2, 0.1]),
    )
    check_export(train(trainer_of(model, lora=LoRA("*"), optimizer=AdamW(0.01))), tmp_path)


def test_lora_needs_a_product():
    with pytest.raises(azolla.InvalidArgument, match='"b1"; the model has "first", "second"'):
        trainer_of(perceptron(), lora=LoRA("b1"))
    with pytest.raises(azolla.InvalidArgument, match="rank 0"):
        trainer_of(perceptron(), lora=LoRA("w1", rank=0))


def test_exporting_chosen_values(tmp_path):
    trainer = train(trainer_of(perceptron(), outputs="a"))
    model = exported(trainer, tmp_path, outputs=["a"])
    assert list(initializers(model)) == ["w1", "b1"]
    assert onnx.helper.printable_type(model.graph.output[0].type) == "FLOAT, nx7"
    support.assert_same(support.run_onnxruntime(model, {"x": X})[0], trainer.outputs["a"])


@pytest.mark.parametrize("external", [False, True])
def test_exporting_over_the_model(external, tmp_path):
    path = tmp_path / "model.onnx"
    model = perceptron()
    onnx.helper.set_model_props(model, {"labels": "a,b,c"})
    onnx.save(model, path, save_as_external_data=external, size_threshold=0, location="model.data")
    trainer = trainer_of(path, "w2")
    for _ in range(2):
        train(trainer).export_model(path)
        model = onnx.load(path)
        support.assert_same(support.run_onnxruntime(model, {"x": X}), trainer.predict(X))
    assert model.metadata_props[0].value == "a,b,c"
