"""Generates text with a small language model, whose keys and values stay in place between steps.

    pip install huggingface_hub "tokenizers>=1"
    python generate.py "Why is the sky blue?" [MODEL]

MODEL is an export of SmolLM2 with past keys and values. Without it, the hub's is downloaded.
"""

import itertools
import sys

import numpy as np

import azolla

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
MOST_TOKENS = 120


def generate(session, prompt):
    """Yields the likeliest next token, without end."""
    state = session.create_state()
    names = {argument.name for argument in session.get_inputs()}
    tokens = np.array([prompt], np.int64)
    length = 0
    while True:
        start, length = length, length + tokens.shape[1]
        feed = {
            "input_ids": tokens,
            "attention_mask": np.ones((1, length), np.int64),
            "position_ids": np.arange(start, length, dtype=np.int64)[None],
        }
        (logits,) = state.run(["logits"], {name: feed[name] for name in names & set(feed)})
        tokens = logits[:, -1:].argmax(axis=-1)
        yield tokens.item()


def main(question="Why is the sky blue?", model=None):
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
    session = azolla.InferenceSession(model or hf_hub_download(REPOSITORY, "onnx/model.onnx"))
    chat = f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
    tokens = generate(session, tokenizer.encode(chat).ids)
    end = tokenizer.encode("<|im_end|>").ids[0]
    answer = itertools.takewhile(lambda token: token != end, itertools.islice(tokens, MOST_TOKENS))
    print(tokenizer.decode(list(answer)))


if __name__ == "__main__":
    main(*sys.argv[1:3])
