"""The calls that each kind of model is checked and timed with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bench import cache, samples
from bench.calls import Call
from bench.samples import Array


class Scenario(Protocol):
    def checked(self, name: str) -> list[Call]:
        """Calls whose shapes change from one to the next, for the model called `name`."""

    def timed(self, name: str, batch: int) -> list[Call]:
        """The call to time, preceded by any calls that build up its state."""


@dataclass(frozen=True)
class OneInput:
    """A model of one float tensor. The first shape is the timed one."""

    input: str
    sample: Callable[..., Array]
    shapes: Sequence[tuple[int, ...]]

    def checked(self, name: str) -> list[Call]:
        return [self._call(*shape) for shape in self.shapes]

    def timed(self, name: str, batch: int) -> list[Call]:
        rows, *rest = self.shapes[0]
        return [self._call(rows * batch, *rest)]

    def _call(self, *shape: int) -> Call:
        tensor = self.sample(*shape)
        return Call("x".join(map(str, tensor.shape)), {self.input: tensor})


@dataclass(frozen=True)
class TextEncoder:
    """`shapes` are the batch sizes and lengths to check."""

    shapes: Sequence[tuple[int, int]]

    def checked(self, name: str) -> list[Call]:
        return [self._call(name, batch, length, padded=True) for batch, length in self.shapes]

    def timed(self, name: str, batch: int) -> list[Call]:
        return [self._call(name, batch, 128, padded=False)]

    @staticmethod
    def _call(name: str, batch: int, length: int, padded: bool) -> Call:
        lengths = length - (5 if padded else 0) * np.arange(batch)
        mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
        feeds = {
            "input_ids": _tokens(name, batch, length) * mask,
            "attention_mask": mask,
            "token_type_ids": np.zeros_like(mask),
        }
        return Call(f"{batch}x{length} tokens", feeds)


@dataclass(frozen=True)
class Decoder:
    layers: int
    heads: int
    head_size: int

    def checked(self, name: str) -> list[Call]:
        return [
            *self._generate(name, 1, [9, 1, 1, 4, 1]),
            *self._generate(name, 2, [35, 1, 1], masked=True),
            *self._generate(name, 1, [1, 1]),
        ]

    def timed(self, name: str, batch: int) -> list[Call]:
        return self._generate(name, batch, [256, 1])

    def _generate(
        self, name: str, batch: int, steps: list[int], masked: bool = False
    ) -> list[Call]:
        """Starts from an empty past, and feeds `steps[i]` new tokens in the i-th call."""
        tokens = _tokens(name, batch, sum(steps))
        mask = np.ones_like(tokens)
        if masked:
            mask[-1, 3:8] = 0
        positions = mask.cumsum(axis=1) - 1
        carried = {
            f"past_key_values.{layer}.{part}": f"present.{layer}.{part}"
            for layer in range(self.layers)
            for part in ("key", "value")
        }
        empty = np.zeros((batch, self.heads, 0, self.head_size), dtype=np.float32)
        calls = []
        past = 0
        for new in steps:
            label = f"{batch}x{new} tokens after {past}"
            feeds = {
                "input_ids": tokens[:, past : past + new].copy(),
                "attention_mask": mask[:, : past + new].copy(),
                "position_ids": positions[:, past : past + new].copy(),
            }
            if past == 0:
                calls.append(Call(label, feeds | dict.fromkeys(carried, empty)))
            else:
                calls.append(Call(label, feeds, carried))
            past += new
        return calls


class VoiceDetector:
    def checked(self, name: str) -> list[Call]:
        return [*self._stream(1, 16000), *self._stream(1, 8000), *self._stream(3, 16000)]

    def timed(self, name: str, batch: int) -> list[Call]:
        return self._stream(batch, 16000)

    @staticmethod
    def _stream(batch: int, rate: int) -> list[Call]:
        """Six chunks of 32 ms, each with the 4 ms before it, as Silero's own wrapper feeds them."""
        chunks, chunk, context = 6, 32 * rate // 1000, 4 * rate // 1000
        sound = samples.speech(batch, context + chunks * chunk, rate)
        calls = []
        for index in range(chunks):
            label = f"{batch}x{context + chunk} at {rate // 1000} kHz, chunk {index + 1}"
            window = sound[:, index * chunk : context + (index + 1) * chunk].copy()
            feeds = {"input": window, "sr": np.array(rate, dtype=np.int64)}
            if index == 0:
                calls.append(Call(label, feeds | {"state": np.zeros((2, batch, 128), np.float32)}))
            else:
                calls.append(Call(label, feeds, {"state": "stateN"}))
        return calls


class Voice:
    def checked(self, name: str) -> list[Call]:
        return [self._call(name, *shape) for shape in [(1, 64), (1, 15), (2, 27)]]

    def timed(self, name: str, batch: int) -> list[Call]:
        return [self._call(name, batch, 64)]

    @staticmethod
    def _call(name: str, batch: int, length: int) -> Call:
        feeds = {
            "input": _tokens(name, batch, length),
            "input_lengths": np.full(batch, length, dtype=np.int64),
            # Noise, length and duration noise. Without noise, engines can be compared.
            "scales": np.array([0, 1, 0], dtype=np.float32),
        }
        return Call(f"{batch}x{length} phoneme ids", feeds)


def _tokens(name: str, batch: int, length: int) -> Array:
    """Consecutive stretches of the model's sample text, which repeats as often as needed."""
    text = np.load(cache.model_path(name).with_name(cache.TOKENS_FILE))
    return np.resize(text, (batch, length))
