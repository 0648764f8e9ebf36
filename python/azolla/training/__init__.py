"""Trains and fine-tunes ONNX models.

`artifacts` and `api` offer ONNX Runtime's training interface on top of the same trainer.
"""

from . import api, artifacts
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
]
