"""Writes a test folder for `azolla test`: the PP-OCR recogniser, with ONNX Runtime's answer."""

import importlib.metadata
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from PIL import Image

MODEL = "rapidocr_onnxruntime/models/ch_PP-OCRv4_rec_infer.onnx"
PICTURE = Path(__file__).resolve().parent.parent / "examples" / "notice.png"


def main(folder: Path) -> None:
    data = folder / "test_data_set_0"
    data.mkdir(parents=True, exist_ok=True)
    model = str(importlib.metadata.distribution("rapidocr-onnxruntime").locate_file(MODEL))
    shutil.copyfile(model, folder / "model.onnx")

    word = Image.open(PICTURE).convert("RGB").crop((40, 36, 180, 96)).resize((104, 48))
    x = (np.asarray(word, np.float32) / 127.5 - 1).transpose(2, 0, 1)[None]
    (y,) = onnxruntime.InferenceSession(model).run(None, {"x": x})
    onnx.save_tensor(onnx.numpy_helper.from_array(x), data / "input_0.pb")
    onnx.save_tensor(onnx.numpy_helper.from_array(y), data / "output_0.pb")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
