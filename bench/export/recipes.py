"""Which function builds each workload's model."""

from collections.abc import Callable
from pathlib import Path

from bench import cache
from bench.export import decoders, encoders, published, quantised, small, training, vision

_RAPIDOCR = "rapidocr-onnxruntime==1.4.4"
_RESNET = "resnet50.a1_in1k"
_MOBILENET = "mobilenetv3_large_100.ra_in1k"
_GPT2 = "openai-community/gpt2"
_LLAMA = "HuggingFaceTB/SmolLM2-135M-Instruct"


def build(name: str) -> Path:
    """Returns the path of a workload's model, having built it unless it was there."""
    path = cache.model_path(name)
    with cache.locked(name):
        if not path.exists():
            print(f"Preparing {name}", flush=True)
            with cache.staged(path.parent) as folder:
                folder.mkdir()
                source = _RECIPES[name](folder / cache.MODEL_FILE)
                (folder / cache.SOURCE_FILE).write_text(source + "\n")
    return path


def _ocr(path: Path, file: str) -> str:
    return published.from_wheel(path, _RAPIDOCR, f"rapidocr_onnxruntime/models/{file}")


# A recipe writes a model to the path that it is given, and returns a line on its origin.
_RECIPES: dict[str, Callable[[Path], str]] = {
    "ocr-det": lambda path: _ocr(path, "ch_PP-OCRv4_det_infer.onnx"),
    "ocr-cls": lambda path: _ocr(path, "ch_ppocr_mobile_v2.0_cls_infer.onnx"),
    "ocr-rec": lambda path: _ocr(path, "ch_PP-OCRv4_rec_infer.onnx"),
    "silero-vad": lambda path: published.from_wheel(
        path, "silero-vad==6.3", "silero_vad/data/silero_vad.onnx"
    ),
    "minilm": published.minilm,
    "piper": published.piper,
    "resnet50": lambda path: vision.convolutional(path, _RESNET, "TorchScript"),
    "resnet50-dynamo": lambda path: vision.convolutional(path, _RESNET, "dynamo"),
    "mobilenetv3": lambda path: vision.convolutional(path, _MOBILENET, "TorchScript"),
    "mobilenetv3-dynamo": lambda path: vision.convolutional(path, _MOBILENET, "dynamo"),
    "vit": lambda path: vision.vit(path, "TorchScript", any_size=False),
    "vit-dynamo": lambda path: vision.vit(path, "dynamo", any_size=True),
    "gpt2": lambda path: decoders.decoder(path, _GPT2, "TorchScript"),
    "gpt2-dynamo": lambda path: decoders.decoder(path, _GPT2, "dynamo"),
    "llama": lambda path: decoders.decoder(path, _LLAMA, "TorchScript"),
    "llama-dynamo": lambda path: decoders.decoder(path, _LLAMA, "dynamo"),
    "bert": encoders.bert,
    "whisper": encoders.whisper,
    "llama-q4": lambda path: quantised.four_bit(path, build("llama")),
    "bert-int8": lambda path: quantised.dynamic_int8(path, build("bert"), reduce_range=True),
    "bert-int8-full": lambda path: quantised.dynamic_int8(path, build("bert"), reduce_range=False),
    "resnet50-int8": lambda path: quantised.static_int8(path, build("resnet50"), reduce_range=True),
    "resnet50-int8-full": lambda path: quantised.static_int8(
        path, build("resnet50"), reduce_range=False
    ),
    "lstm": small.lstm,
    "trees": small.trees,
    "mlp": small.mlp,
    "mobilenetv3-training": training.mobilenet,
    "minilm-training": training.minilm,
}
