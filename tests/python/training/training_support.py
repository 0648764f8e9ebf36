"""Small models to train, and plain NumPy to compare a trainer with."""

import numpy as np
import onnx
import support

import azolla
from azolla.training import Trainer

X = support.normal(12, 5)
LABELS = np.arange(12) % 3


def weight(*shape, dtype=np.float32, seed=0):
    return support.normal(*shape, dtype=dtype, seed=seed) * dtype(0.5)


def linear(dtype=np.float32):
    name = {np.float16: "float16", np.float32: "float", np.float64: "double"}[dtype]
    text = f"({name}[n, 5] x) => ({name}[n, 3] y) {{ y = Gemm(x, w, b) }}"
    return support.parse(text, w=weight(5, 3, dtype=dtype), b=weight(3, dtype=dtype))


def perceptron(seed=0, activation="Tanh"):
    text = f"""(float[n, 5] x) => (float[n, 3] y) {{
        [first] h = Gemm<transB = 1>(x, w1, b1)
        a = {activation}(h)
        [second] p = MatMul(a, w2)
        y = Add(p, b2)
    }}"""
    shapes = {"w1": (7, 5), "b1": (7,), "w2": (7, 3), "b2": (3,)}
    return support.parse(text, **{k: weight(*shape, seed=seed) for k, shape in shapes.items()})


def regularised():
    """With BatchNormalization and Dropout, as exported for inference."""
    text = """(float[n, 5] x) => (float[n, 3] y) {
        h = MatMul(x, w1)
        normal = BatchNormalization(h, scale, bias, mean, variance)
        a = Tanh(normal)
        kept = Dropout(a, ratio)
        y = MatMul(kept, w2)
    }"""
    return support.parse(
        text,
        w1=weight(5, 7),
        scale=weight(7, seed=1) + 1,
        bias=weight(7, seed=2),
        mean=weight(7, seed=3),
        variance=np.abs(weight(7, seed=4)) + 1,
        ratio=support.f32(0.25),
        w2=weight(7, 3),
    )


def trainer_of(model, *arguments, threads=2, optimize=True, **keywords):
    options = azolla.SessionOptions()
    options.intra_op_num_threads = threads
    if not optimize:
        options.graph_optimization_level = azolla.GraphOptimizationLevel.ORT_DISABLE_ALL
    providers = support.PROVIDERS or None
    return Trainer(model, *arguments, sess_options=options, providers=providers, **keywords)


def initializers(model):
    model = model if isinstance(model, onnx.ModelProto) else onnx.load(model)
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def parameters(trainer):
    return {name: trainer.get_parameter(name) for name in trainer.trainable_names}


def assert_equal(got, expected, tolerance=0):
    """Compares dicts of arrays."""
    assert got.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_allclose(got[name], array, tolerance, tolerance, err_msg=name)


def exported(trainer, folder, **keywords):
    trainer.export_model(folder / "exported.onnx", **keywords)
    model = onnx.load(folder / "exported.onnx")
    onnx.checker.check_model(model)
    return model


def log_softmax(scores, axis=-1):
    shifted = scores - scores.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def linear_gradients(values, x, labels):
    """Of the cross-entropy of `linear`."""
    error = np.exp(log_softmax(x @ values["w"] + values["b"])) - np.eye(3)[labels]
    return {"w": x.T @ error / len(x), "b": error.mean(0)}
