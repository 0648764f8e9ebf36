"""Uses each library as its documentation does. Nothing here knows which engine runs.

Each function loads a library's model and returns the work to time, which gives named arrays.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import cache

Answer = dict[str, NDArray[Any]]
Work = Callable[[], Answer]

_PAGE = Path(__file__).resolve().parents[2] / "examples" / "notice.png"
_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
_SENTENCES = [
    "Azolla is a small fern that floats on still water.",
    "It doubles its weight in less than a week.",
    "Farmers have grown it in rice fields for over a thousand years, because it feeds the soil.",
    "Ducks eat it.",
]


def rapidocr() -> Work:
    """Reads a printed page with the three models that RapidOCR ships."""
    from rapidocr import RapidOCR

    engine = RapidOCR(params={"Global.log_level": "error"})

    def work() -> Answer:
        page: Any = engine(_PAGE)
        return {"text": np.array(page.txts), "boxes": page.boxes, "scores": np.array(page.scores)}

    return work


def fastembed() -> Work:
    """Embeds 64 passages with MiniLM."""
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from huggingface_hub import hf_hub_download

    name = "Xenova/all-MiniLM-L6-v2"
    texts = ["config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]
    paths = [hf_hub_download(name, file) for file in [*texts, "onnx/model.onnx"]]
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), dim=384)
    model = TextEmbedding(name, specific_model_path=str(Path(paths[0]).parent))
    passages = [" ".join((_SENTENCES * 3)[i % 4 : i % 4 + 1 + i // 8]) for i in range(64)]
    return lambda: {"embeddings": np.stack(list(model.embed(passages)))}


def _speak() -> tuple[Callable[[], list[NDArray[np.float32]]], int]:
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    paths = [hf_hub_download("rhasspy/piper-voices", _VOICE + end) for end in ("", ".json")]
    voice = PiperVoice.load(*paths)
    # The engines draw different random numbers.
    settings = SynthesisConfig(noise_scale=0, noise_w_scale=0)

    def speak() -> list[NDArray[np.float32]]:
        return [part.audio_float_array for part in voice.synthesize(" ".join(_SENTENCES), settings)]

    return speak, voice.config.sample_rate


def piper() -> Work:
    """Speaks four sentences."""
    speak, _ = _speak()
    return lambda: {"audio": np.concatenate(speak())}


def _speech(rate: int) -> NDArray[np.float32]:
    """Piper's sentences, each followed by a second of silence."""
    path = cache.root() / "libraries" / f"speech-{rate}.npy"
    if not path.exists():
        speak, spoken_rate = _speak()
        audio = np.concatenate([np.pad(sentence, (0, spoken_rate)) for sentence in speak()])
        moments = np.arange(0, len(audio), spoken_rate / rate)
        with cache.staged(path) as partial:
            np.save(partial, np.interp(moments, np.arange(len(audio)), audio).astype(np.float32))
    speech: NDArray[np.float32] = np.load(path)
    return speech


def silero_vad() -> Work:
    """Finds where the speech is in a recording."""
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    audio = torch.from_numpy(_speech(16000))
    model = load_silero_vad(onnx=True)

    def work() -> Answer:
        spans = get_speech_timestamps(audio, model)
        return {"spans": np.array([[span["start"], span["end"]] for span in spans])}

    return work


def optimum() -> Work:
    """Generates 32 tokens with DistilGPT-2, greedily."""
    from optimum.onnxruntime import ORTModelForCausalLM
    from transformers import AutoTokenizer

    name = "distilbert/distilgpt2"
    folder = cache.root() / "libraries" / "distilgpt2"
    if not folder.exists():
        with cache.staged(folder) as partial:
            ORTModelForCausalLM.from_pretrained(name, export=True).save_pretrained(partial)
    model = ORTModelForCausalLM.from_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(name)
    prompt = tokenizer(_SENTENCES[0], return_tensors="pt")
    settings = {"min_new_tokens": 32, "max_new_tokens": 32, "pad_token_id": tokenizer.eos_token_id}
    return lambda: {"tokens": model.generate(**prompt, do_sample=False, **settings).numpy()}


PROGRAMS: dict[str, Callable[[], Work]] = {
    "rapidocr": rapidocr,
    "fastembed": fastembed,
    "silero-vad": silero_vad,
    "piper-tts": piper,
    "optimum-onnx": optimum,
}
