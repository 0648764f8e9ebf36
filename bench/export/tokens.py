"""Stores sample text beside a model as token ids, so that running it needs no tokenizer."""

from pathlib import Path

import numpy as np
import transformers

from bench import cache, samples


def save_tokens(model_path: Path, tokenizer_name: str) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_name)
    ids = np.array(tokenizer(samples.PROSE)["input_ids"], dtype=np.int64)
    np.save(model_path.with_name(cache.TOKENS_FILE), ids)
