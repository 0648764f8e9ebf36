"""The models of the training benchmark. `python -m bench.export.training NAME THREADS` trains one.

Neither has dropout, whose masks no two engines would draw alike.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import timm
import torch
import transformers
from transformers import BertForSequenceClassification

from bench import samples, steps

_MOBILENET = "mobilenetv3_large_100"
_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_BATCHES = 4
_BATCH = 8
_TOKENS = 64


class _TextClassifier(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.model = BertForSequenceClassification.from_pretrained(
            _MINILM, num_labels=2, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0
        )

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=input_ids, attention_mask=attention_mask).logits


_MODELS: dict[str, Callable[[], torch.nn.Module]] = {
    "mobilenetv3-training": lambda: timm.create_model(_MOBILENET),
    "minilm-training": _TextClassifier,
}


def mobilenet(path: Path) -> str:
    images = np.stack([samples.photos(_BATCH, 224, 224, seed) for seed in range(_BATCHES)])
    _write(path, "mobilenetv3-training", {"image": images}, classes=1000)
    return f"the architecture of timm/{_MOBILENET} with seeded random weights"


def minilm(path: Path) -> str:
    random = np.random.default_rng(0)
    text = np.array(transformers.AutoTokenizer.from_pretrained(_MINILM)(samples.PROSE).input_ids)
    starts = random.integers(0, len(text), (_BATCHES, _BATCH, 1))
    lengths = random.integers(_TOKENS // 2, _TOKENS + 1, (_BATCHES, _BATCH, 1))
    mask = (np.arange(_TOKENS) < lengths).astype(np.int64)
    ids = text[(starts + np.arange(_TOKENS)) % len(text)] * mask
    _write(path, "minilm-training", {"input_ids": ids, "attention_mask": mask}, classes=2)
    return f"{_MINILM} with a seeded classifier"


def _create(name: str) -> torch.nn.Module:
    torch.manual_seed(0)
    return _MODELS[name]().train()


def _write(path: Path, name: str, inputs: dict[str, steps.Array], classes: int) -> None:
    """In training mode and without folding, the exporter keeps every parameter as it is."""
    labels = np.random.default_rng(1).integers(0, classes, (_BATCHES, _BATCH))
    arrays = {**inputs, "labels": labels}
    np.savez(path.with_name(steps.BATCHES_FILE), allow_pickle=False, **arrays)
    torch.onnx.export(
        _create(name),
        tuple(torch.from_numpy(batches[0]) for batches in inputs.values()),
        str(path),
        input_names=list(inputs),
        output_names=["logits"],
        dynamic_axes={key: {0: "batch"} for key in [*inputs, "logits"]},
        opset_version=17,
        dynamo=False,
        training=torch.onnx.TrainingMode.TRAINING,
        do_constant_folding=False,
    )


def _load(name: str, threads: int) -> steps.Step:
    torch.set_num_threads(threads)
    model = _create(name)
    optimizer = torch.optim.AdamW(model.parameters(), lr=steps.LEARNING_RATE)

    def step(inputs: dict[str, steps.Array], labels: steps.Array) -> float:
        logits = model(*map(torch.from_numpy, inputs.values()))
        loss = torch.nn.functional.cross_entropy(logits, torch.from_numpy(labels))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return float(loss.item())

    return step


if __name__ == "__main__":
    steps.serve(sys.argv[1], lambda: _load(sys.argv[1], int(sys.argv[2])))
