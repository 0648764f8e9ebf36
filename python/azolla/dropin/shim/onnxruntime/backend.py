"""azolla.backend, under ONNX Runtime's name."""

import sys

import azolla.backend

sys.modules[__name__] = azolla.backend
