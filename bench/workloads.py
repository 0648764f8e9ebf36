"""The table of workloads. `export/recipes.py` says how each one's model is made."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bench import cache
from bench.samples import log_mel, noise, photos, printed_text
from bench.scenarios import Decoder, OneInput, Scenario, TextEncoder, Voice, VoiceDetector


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    scenario: Scenario
    # An "extra" is timed but left out of the geometric means; a "check" is never timed.
    role: Literal["headline", "extra", "check"] = "headline"
    # What `reference.exact` runs to measure the rounding of ONNX Runtime itself.
    precision: Literal["float", "4-bit", "int8"] = "float"
    # For int8, the workload that this one was quantised from.
    original: str = ""

    @property
    def path(self) -> Path:
        return cache.model_path(self.name)


_IMAGES = OneInput("image", photos, [(1, 224, 224), (3, 96, 160), (1, 131, 77), (2, 224, 224)])
_FIXED_IMAGES = OneInput("image", photos, [(1, 224, 224), (2, 224, 224)])
_PATCHED_IMAGES = OneInput("image", photos, [(1, 224, 224), (3, 96, 160), (1, 256, 192)])
_PAGES = OneInput("x", printed_text, [(1, 640, 640), (2, 96, 352), (1, 224, 160)])
_ANGLES = OneInput("x", printed_text, [(1, 48, 192), (5, 48, 192), (2, 48, 131)])
_LINES = OneInput("x", printed_text, [(1, 48, 320), (3, 48, 577), (1, 48, 64)])
_SPECTROGRAMS = OneInput("input_features", log_mel, [(1, 80, 3000), (2, 80, 3000)])
_SEQUENCES = OneInput("x", noise, [(1, 32, 128), (5, 7, 128), (1, 1, 128), (2, 100, 128)])
_ROWS = OneInput("x", noise, [(1000, 32), (1, 32), (37, 32)])
_ROW = OneInput("x", noise, [(1, 32), (37, 32), (1000, 32)])
_TEXT = TextEncoder([(1, 128), (3, 17), (1, 1), (2, 201), (1, 17)])
# On one token or on long texts, int8 BERT has noise enough to hide a mistake.
_PHRASES = TextEncoder([(1, 17), (3, 17), (2, 33), (1, 24)])
_GPT2 = Decoder(layers=12, heads=12, head_size=64)
_LLAMA = Decoder(layers=30, heads=3, head_size=64)

_TABLE = [
    Workload("resnet50", "ResNet-50", _IMAGES),
    Workload("mobilenetv3", "MobileNetV3-Large", _IMAGES),
    Workload("ocr-det", "PP-OCRv4 detection", _PAGES),
    Workload("ocr-cls", "PP-OCR angle", _ANGLES, "extra"),
    Workload("ocr-rec", "PP-OCRv4 recognition", _LINES),
    Workload("minilm", "MiniLM-L6", _TEXT),
    Workload("bert", "BERT-base", _TEXT),
    Workload("vit", "ViT-B/16", _FIXED_IMAGES),
    Workload("whisper", "Whisper-tiny encoder", _SPECTROGRAMS),
    Workload("gpt2", "GPT-2", _GPT2, "extra"),
    Workload("llama", "Llama 135M", _LLAMA),
    Workload("llama-q4", "Llama 135M, 4-bit", _LLAMA, "headline", "4-bit"),
    Workload("bert-int8", "BERT-base int8", _PHRASES, "headline", "int8", "bert"),
    Workload("bert-int8-full", "BERT-base int8, full range", _PHRASES, "extra", "int8", "bert"),
    Workload("resnet50-int8", "ResNet-50 int8", _IMAGES, "headline", "int8", "resnet50"),
    Workload(
        "resnet50-int8-full", "ResNet-50 int8, full range", _IMAGES, "extra", "int8", "resnet50"
    ),
    Workload("piper", "Piper VITS voice", Voice()),
    Workload("lstm", "Two-layer LSTM-128", _SEQUENCES),
    Workload("silero-vad", "Silero VAD", VoiceDetector()),
    Workload("trees", "100 trees of depth 10", _ROWS),
    Workload("mlp", "MLP 32-64-64-4", _ROW),
    Workload("resnet50-dynamo", "ResNet-50, dynamo", _IMAGES, "check"),
    Workload("mobilenetv3-dynamo", "MobileNetV3-Large, dynamo", _IMAGES, "check"),
    Workload("vit-dynamo", "ViT-B/16, dynamo", _PATCHED_IMAGES, "check"),
    Workload("gpt2-dynamo", "GPT-2, dynamo", _GPT2, "check"),
    Workload("llama-dynamo", "Llama 135M, dynamo", _LLAMA, "check"),
]

WORKLOADS = {workload.name: workload for workload in _TABLE}
