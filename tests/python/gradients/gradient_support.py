"""Differentiates small graphs with the Gradient operator, and checks the results."""

import numpy as np
import onnx
import support
from onnx import helper

TRAINING = "ai.onnx.preview.training"
STEP = 1e-6


def normal(*shape, seed=0):
    return support.normal(*shape, dtype=np.float64, seed=seed)


def uniform(low, high, *shape):
    return np.random.default_rng(shape).uniform(low, high, shape)


def forward_model(nodes, inputs, fixed=None, symbolic=False, opset=support.OPSET):
    """A model of `nodes` in ONNX's text syntax. Its outputs are the values named y, y1, y2, ..."""
    model = support.parse(f"() => () {{ {nodes} }}", opset, {TRAINING: 1}, **(fixed or {}))
    for name, array in inputs.items():
        dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
        shape = [None] * array.ndim if symbolic else array.shape
        model.graph.input.append(helper.make_tensor_value_info(name, dtype, shape))
    for node in model.graph.node:
        for name in node.output:
            if name.rstrip("0123456789") == "y":
                model.graph.output.append(helper.make_empty_tensor_value_info(name))
    return model


def gradient_model(forward, sources, seeds):
    """Gives the gradient of the sum of each output times its seed, and takes the seeds too."""
    model = onnx.ModelProto()
    model.CopyFrom(forward)
    graph = model.graph
    for output, (name, seed) in zip(graph.output, seeds.items(), strict=True):
        dtype = helper.np_dtype_to_tensor_dtype(seed.dtype)
        graph.input.append(helper.make_tensor_value_info(name, dtype, [None] * seed.ndim))
        graph.node.append(helper.make_node("Mul", [output.name, name], [f"{name}_terms"]))
        graph.node.append(
            helper.make_node("ReduceSum", [f"{name}_terms"], [f"{name}_sum"], keepdims=0)
        )
    graph.node.append(helper.make_node("Sum", [f"{name}_sum" for name in seeds], ["total"]))
    others = [value.name for value in graph.input if value.name not in sources]
    results = [f"gradient_of_{name}" for name in sources]
    graph.node.append(
        helper.make_node(
            "Gradient", sources + others, results, domain=TRAINING, xs=sources, zs=others, y="total"
        )
    )
    del graph.output[:]
    graph.output.extend(helper.make_empty_tensor_value_info(name) for name in results)
    return model


def seeds_for(outputs):
    return {
        f"seed{i}": support.normal(*y.shape, dtype=y.dtype, seed=100 + i)
        for i, y in enumerate(outputs)
    }


def as_type(arrays, dtype):
    return {
        name: array.astype(dtype) if array.dtype == np.float64 else array
        for name, array in arrays.items()
    }


def gradients(nodes, inputs, sources=None, *, optimize=True, threads=2, **options):
    """The gradients of the float inputs, or of `sources`, and the seeds that were used."""
    forward = forward_model(nodes, inputs, **options)
    seeds = seeds_for(support.run(forward, inputs))
    sources = sources or [name for name, array in inputs.items() if array.dtype.kind == "f"]
    session = support.load(gradient_model(forward, sources, seeds), optimize, threads)
    return dict(zip(sources, session.run(None, inputs | seeds), strict=True)), seeds


def assert_matches_differences(forward, inputs, seeds, found, step=STEP, tolerance=1e-6):
    """Compares with central differences along random directions."""
    session = support.load(forward, optimize=False)

    def total(name, change):
        moved = np.asarray(inputs[name] + change, inputs[name].dtype)
        outputs = session.run(None, inputs | {name: moved})
        return np.concatenate(
            [(y * s).ravel() for y, s in zip(outputs, seeds.values(), strict=True)]
        )

    for name, gradient in found.items():
        assert (gradient.shape, gradient.dtype) == (inputs[name].shape, inputs[name].dtype)
        for seed in (1, 2, 3):
            direction = normal(*gradient.shape, seed=200 + seed)
            change = (total(name, step * direction) - total(name, -step * direction)).sum()
            bound = tolerance * max(1, np.linalg.norm(gradient))
            assert abs((gradient * direction).sum() - change / (2 * step)) <= bound, name


def assert_close(got, expected, tolerance):
    """Relative to the largest element of each gradient."""
    for name, gradient in expected.items():
        scale = max(1, np.abs(gradient).max(initial=0))
        np.testing.assert_allclose(
            got[name], gradient, rtol=0, atol=tolerance * scale, err_msg=name
        )


def check(nodes, fixed=None, sources=None, opset=support.OPSET, symbolic=True, **inputs):
    """Checks the float64 gradients against differences, and all other ways against those.

    The other ways are without optimisation, with symbolic sizes, and in float32, which has kernels
    of its own and must give the same bits on one thread as on two.
    """
    fixed = {name: np.asarray(value) for name, value in (fixed or {}).items()}
    options = {"fixed": fixed, "opset": opset}
    expected, seeds = gradients(nodes, inputs, sources, **options)
    assert_matches_differences(forward_model(nodes, inputs, **options), inputs, seeds, expected)
    assert_close(gradients(nodes, inputs, sources, optimize=False, **options)[0], expected, 1e-9)
    if symbolic:
        assert_close(gradients(nodes, inputs, sources, symbolic=True, **options)[0], expected, 1e-9)

    # Float32 constants, such as Resize's scales, stay as they are.
    narrow = as_type(inputs, np.float32)
    options["fixed"] = as_type(fixed, np.float32)
    single = gradients(nodes, narrow, sources, threads=1, **options)[0]
    assert_close(single, expected, 1e-4)
    assert_close(gradients(nodes, narrow, sources, **options)[0], single, 0)
    return expected
