"""Language models with past keys and values, named as Hugging Face's Optimum names them."""

from pathlib import Path

import torch
import transformers

from bench.export.pytorch import Exporter, Input, export
from bench.export.tokens import save_tokens


def decoder(path: Path, name: str, exporter: Exporter) -> str:
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)

    def step(
        ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache(config=model.config)
        for layer, keys, values in zip(cache.layers, past[::2], past[1::2], strict=True):
            # Assigned, since update() would leave a concatenation with nothing in the graph.
            layer.lazy_initialization(keys, values)
            layer.keys, layer.values = keys, values
        result = model(
            input_ids=ids, attention_mask=mask, position_ids=positions, past_key_values=cache
        )
        present = (tensor for layer in cache.layers for tensor in (layer.keys, layer.values))
        return (result.logits, *present)

    inputs, outputs = _signature(model.config)
    save_tokens(path, name)
    return f"{name}; {export(path, exporter, model, inputs, outputs, step)}"


def _signature(
    config: transformers.PretrainedConfig,
) -> tuple[dict[str, Input], dict[str, dict[int, str]]]:
    batch, new, past = 2, 4, 7
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    head_size = config.hidden_size // config.num_attention_heads
    tokens = {0: "batch", 1: "sequence"}
    mask = torch.ones(batch, past + new, dtype=torch.int64)
    mask[1, 0] = 0  # Tracing would drop a mask that hides nothing.
    inputs = {
        "input_ids": Input(torch.full((batch, new), 1000), tokens),
        "attention_mask": Input(mask, {0: "batch", 1: "total"}),
        "position_ids": Input(torch.arange(past, past + new).repeat(batch, 1), tokens),
    }
    outputs = {"logits": tokens}
    for layer in range(config.num_hidden_layers):
        for part in ("key", "value"):
            example = torch.zeros(batch, heads, past, head_size)
            inputs[f"past_key_values.{layer}.{part}"] = Input(example, {0: "batch", 2: "past"})
            outputs[f"present.{layer}.{part}"] = {0: "batch", 2: "total"}
    return inputs, outputs
