"""Builds small ONNX models, runs them on Azolla, and compares the results."""

import hashlib
import os
import re
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnx.reference
import onnxruntime

import azolla

OPSET = 23
OTHER_OPSETS = {"ai.onnx.ml": 3, "com.microsoft": 1}

# The provider that the tests put ahead of the CPU, if any.
PROVIDER = os.environ.get("AZOLLA_TEST_PROVIDER")
GPU_KINDS = {
    "CUDAExecutionProvider": "cuda",
    "ROCMExecutionProvider": "rocm",
    "OpenCLExecutionProvider": "opencl",
}
PROVIDER_OPTIONS = {"take_small_parts": "1"} if PROVIDER in GPU_KINDS else {}
PROVIDERS = [(PROVIDER, PROVIDER_OPTIONS)] if PROVIDER else []

# Relative and absolute tolerance by result type. Every other type must match exactly.
TOLERANCE = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 1e-4, "float64": 1e-10}


def normal(*shape, dtype=np.float32, seed=0):
    """Standard-normal values that depend on the shape and the seed."""
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def i64(values):
    return np.array(values, np.int64)


def f32(values):
    return np.array(values, np.float32)


def _finish(model, opset, opsets, initializers):
    del model.opset_import[:]
    for domain, version in {"": opset, **OTHER_OPSETS, **(opsets or {})}.items():
        model.opset_import.append(onnx.helper.make_opsetid(domain, version))
    model.ir_version = onnx.helper.find_min_ir_version_for(
        [onnx.helper.make_opsetid("", max(opset, 15))]
    )
    for name, value in initializers.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return model


def parse(text, opset=OPSET, opsets=None, **initializers):
    """A model from `(inputs) => (outputs) { nodes }` in ONNX's text syntax."""
    return _finish(onnx.parser.parse_model("main " + text), opset, opsets, initializers)


def single_node(
    op_type, inputs, *, outputs=1, constants=(), dynamic=False, opset=OPSET, domain="", **attributes
):
    """A model of one node, and its feeds.

    `inputs` are arrays, or None for omitted ones. Those whose positions are in `constants` become
    initializers. With `dynamic`, the others have symbolic sizes.
    """
    names = ["" if array is None else f"x{i}" for i, array in enumerate(inputs)]
    given = {name: np.asarray(array) for name, array in zip(names, inputs, strict=True) if name}
    fixed = {names[i]: given[names[i]] for i in constants if names[i]}
    feeds = {name: array for name, array in given.items() if name not in fixed}
    declared = [
        onnx.helper.make_tensor_value_info(
            name,
            onnx.helper.np_dtype_to_tensor_dtype(array.dtype),
            [None] * array.ndim if dynamic else array.shape,
        )
        for name, array in feeds.items()
    ]
    results = [onnx.helper.make_empty_tensor_value_info(f"y{i}") for i in range(outputs)]
    node = onnx.helper.make_node(
        op_type, names, [result.name for result in results], "node", domain=domain, **attributes
    )
    model = onnx.helper.make_model(onnx.helper.make_graph([node], "main", declared, results))
    return _finish(model, opset, None, fixed), feeds


def _save_as_seed(model):
    """The tests' models lead the fuzzer to operators that the backend suite lacks."""
    folder = os.environ.get("AZOLLA_SEED_FOLDER")
    if folder and model.ByteSize() <= 6000:
        contents = model.SerializeToString()
        Path(folder, hashlib.sha1(contents).hexdigest()).write_bytes(contents)


def load(model, optimize=True, threads=2, providers=PROVIDERS):
    _save_as_seed(model)
    options = azolla.SessionOptions()
    options.intra_op_num_threads = threads
    if not optimize:
        options.graph_optimization_level = azolla.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = azolla.InferenceSession(model.SerializeToString(), options, providers or None)
    names = {entry if isinstance(entry, str) else entry[0] for entry in providers}
    assert len(session.get_providers()) == len({*names, "CPUExecutionProvider"})
    return session


def run(model, feeds, optimize=True):
    return load(model, optimize).run(None, feeds)


def run_reference(model, feeds):
    return onnx.reference.ReferenceEvaluator(model).run(None, feeds)


def run_onnxruntime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def planned_operators(model):
    """The names of the core operators that the CPU runs for `model`, in order."""
    plan = load(model, providers=[]).get_plan()
    return re.findall(r"^(?:%[\d, %]+ = )?(\w+)\(", plan, re.MULTILINE)


def assert_same(got, expected, tolerance=None):
    """Compares arrays, or lists of them, in type, shape and values."""
    if isinstance(expected, list | tuple):
        assert len(got) == len(expected)
        for got_item, expected_item in zip(got, expected, strict=True):
            assert_same(got_item, expected_item, tolerance)
        return
    expected = np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    tolerance = TOLERANCE.get(expected.dtype.name) if tolerance is None else tolerance
    if "float" in expected.dtype.name:
        got, expected = got.astype(np.float64), expected.astype(np.float64)
    if tolerance:
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(got, expected)


def check(model, feeds, expected=run_reference, tolerance=None):
    """Runs with optimisation on and off. `expected` is a list of arrays or an oracle."""
    if callable(expected):
        expected = expected(model, feeds)
    for optimize in (True, False):
        assert_same(run(model, feeds, optimize), expected, tolerance)
