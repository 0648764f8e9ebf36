"""Models as the onnx package writes them: every way to store a tensor of every type."""

import numpy as np
import onnx
import pytest
import support
from onnx import TensorProto, helper

import azolla

TYPES = [name for name in TensorProto.DataType.keys() if name != "UNDEFINED"]  # noqa: SIM118


def values_of(code):
    if code == TensorProto.STRING:
        return np.array(["", "é", "b", "c", "d"], object)
    values = [1, 2, 4, 0.5, 8] if code == TensorProto.FLOAT8E8M0 else [1, 0, -2, 3, -1]
    return np.array(values).astype(helper.tensor_dtype_to_np_dtype(code))


def constant_model(tensor):
    output = helper.make_tensor_value_info("y", tensor.data_type, tensor.dims)
    graph = helper.make_graph([helper.make_node("Identity", ["w"], ["y"])], "main", [], [output])
    graph.initializer.append(tensor)
    return helper.make_model(graph)


@pytest.mark.parametrize("name", TYPES)
def test_typed_raw_and_external_storage(name, tmp_path):
    code = TensorProto.DataType.Value(name)
    values = values_of(code)
    raw = constant_model(onnx.numpy_helper.from_array(values, "w"))
    for model in (constant_model(helper.make_tensor("w", code, [5], values)), raw):
        support.assert_same(support.run(model, {}), [values], tolerance=0)
    path = tmp_path / "un modèle.onnx"
    onnx.save(raw, path, save_as_external_data=True, location="données", size_threshold=0)
    support.assert_same(azolla.InferenceSession(path).run(None, {}), [values], tolerance=0)


def test_sparse_constant():
    values = onnx.numpy_helper.from_array(support.f32([5, 7]), "values")
    indices = onnx.numpy_helper.from_array(support.i64([[0, 1], [1, 0]]), "indices")
    sparse = helper.make_sparse_tensor(values, indices, [2, 2])
    model, feeds = support.single_node("Constant", [], sparse_value=sparse)
    support.check(model, feeds, [support.f32([[0, 5], [7, 0]])])


def test_a_small_model_may_be_saved_over_while_it_is_loaded(tmp_path):
    path, table = tmp_path / "model.onnx", support.normal(500, 8)
    text = "(int64[N] rows) => (float[N,8] y) { y = Gather(table, rows) }"
    onnx.save(support.parse(text, table=table), path)
    session = azolla.InferenceSession(path)
    path.write_bytes(b"")
    support.assert_same(session.run(None, {"rows": support.i64([499])}), [table[[499]]])
