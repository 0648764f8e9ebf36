"""ONNX Runtime's blocks, to put together the `loss` of `artifacts.generate_artifacts`."""

from . import blocks, loss
from .blocks import Block

__all__ = ["Block", "blocks", "loss"]
