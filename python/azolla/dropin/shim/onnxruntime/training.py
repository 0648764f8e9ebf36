"""azolla.training, under ONNX Runtime's name."""

import importlib
import sys

for _ending in (".api", ".artifacts", ".onnxblock", ".onnxblock.blocks", ".onnxblock.loss", ""):
    sys.modules[__name__ + _ending] = importlib.import_module("azolla.training" + _ending)
