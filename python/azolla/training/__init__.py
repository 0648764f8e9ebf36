"""Trains and fine-tunes ONNX models.

`artifacts`, `api` and `onnxblock` offer ONNX Runtime's training interface, on the same trainer.
"""

from . import api, artifacts, onnxblock
from ._checkpoint import Checkpoint
from ._settings import SGD, AdamW, ConstantSchedule, CosineSchedule, LinearSchedule, LoRA
from ._trainer import Trainer

__all__ = [
    "SGD",
    "AdamW",
    "Checkpoint",
    "ConstantSchedule",
    "CosineSchedule",
    "LinearSchedule",
    "LoRA",
    "Trainer",
    "api",
    "artifacts",
    "onnxblock",
]
