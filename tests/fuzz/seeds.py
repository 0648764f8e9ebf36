"""Writes the fuzzer's first inputs into a folder: `python tests/fuzz/seeds.py FOLDER`."""

import hashlib
import io
import sys
from pathlib import Path

import backend_cases
import numpy as np
import onnx
from onnx import numpy_helper
from random_graphs.graphs import generate

MOST_BYTES = 6000
RANDOM_GRAPHS = 400


def variants(case):
    """The model as it is; then with symbolic sizes and its parameters as constants."""
    yield case.model
    model = onnx.ModelProto.FromString(case.model)
    graph = model.graph
    for declared, value in list(zip(graph.input, case.data_sets[0][0], strict=False))[1:]:
        if isinstance(value, np.ndarray | np.generic) and value.size <= 64:
            graph.initializer.append(numpy_helper.from_array(np.asarray(value), declared.name))
            graph.input.remove(declared)
    yield model.SerializeToString()
    for declared in graph.input:
        for dimension in declared.type.tensor_type.shape.dim:
            dimension.dim_param = f"n{dimension.dim_value}"
    yield model.SerializeToString()


def data_files():
    for dtype in ["<f4", ">f8", "<i8", "?", "<U3", "S2", "V2", "<c8"]:
        for version in [(1, 0), (2, 0), (3, 0)]:
            file = io.BytesIO()
            np.lib.format.write_array(file, np.zeros((2, 3), dtype, "CF"[version[0] % 2]), version)
            yield file.getvalue()
    array = np.ones((2, 3), np.float32)
    yield numpy_helper.from_array(array).SerializeToString()
    yield numpy_helper.from_list([array, array]).SerializeToString()
    yield numpy_helper.from_dict({np.int64(1): array}).SerializeToString()
    yield numpy_helper.from_optional([array]).SerializeToString()


def seeds():
    yield from data_files()
    for name in backend_cases.names():
        yield from variants(backend_cases.load(name))
    with np.errstate(all="ignore"):
        for seed in range(RANDOM_GRAPHS):
            yield generate(seed).model.SerializeToString()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for contents in seeds():
        if len(contents) <= MOST_BYTES:
            (folder / hashlib.sha1(contents).hexdigest()).write_bytes(contents)
