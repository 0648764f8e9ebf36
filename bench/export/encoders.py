"""Transformer encoders for text and speech."""

from pathlib import Path

import torch
import transformers

from bench.export.pytorch import Input, export
from bench.export.tokens import save_tokens

_TOKENS = {0: "batch", 1: "sequence"}


def bert(path: Path) -> str:
    name = "google-bert/bert-base-uncased"
    model = transformers.BertModel.from_pretrained(name, add_pooling_layer=False)

    def encode(ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor) -> torch.Tensor:
        return model(input_ids=ids, attention_mask=mask, token_type_ids=types).last_hidden_state

    mask = torch.ones(2, 8, dtype=torch.int64)
    mask[1, -2:] = 0  # Tracing would drop a mask that hides nothing.
    inputs = {
        "input_ids": Input(torch.full_like(mask, 1000), _TOKENS),
        "attention_mask": Input(mask, _TOKENS),
        "token_type_ids": Input(torch.zeros_like(mask), _TOKENS),
    }
    save_tokens(path, name)
    outputs = {"last_hidden_state": _TOKENS}
    return f"{name}; {export(path, 'TorchScript', model, inputs, outputs, encode)}"


def whisper(path: Path) -> str:
    name = "openai/whisper-tiny"
    model = transformers.WhisperModel.from_pretrained(name).encoder

    def encode(features: torch.Tensor) -> torch.Tensor:
        return model(features).last_hidden_state

    inputs = {"input_features": Input(torch.zeros(2, 80, 3000), {0: "batch"})}
    outputs = {"last_hidden_state": {0: "batch"}}
    return f"{name}; {export(path, 'TorchScript', model, inputs, outputs, encode)}"
