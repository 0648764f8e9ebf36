"""The modules in which ONNX Runtime defines its classes."""

import sys

from . import onnxruntime_pybind11_state

_pybind_state = onnxruntime_inference_collection = onnxruntime_pybind11_state
for _name in ("_pybind_state", "onnxruntime_inference_collection"):
    sys.modules[f"{__name__}.{_name}"] = onnxruntime_pybind11_state
