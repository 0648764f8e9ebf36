"""Reads the text in a picture with the PP-OCRv4 models: python read_text.py [picture]

The models come from the rapidocr-onnxruntime wheel. Lines are assumed to be roughly level.
"""

import argparse
import importlib.metadata
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

import azolla

Box = tuple[int, int, int, int]  # left, top, right, bottom

LONGEST_SIDE = 960
LINE_HEIGHT = 48


def load(name: str) -> azolla.InferenceSession:
    wheel = importlib.metadata.distribution("rapidocr-onnxruntime")
    return azolla.InferenceSession(str(wheel.locate_file(f"rapidocr_onnxruntime/models/{name}")))


def as_input(image: Image.Image, width: int, height: int) -> NDArray[np.float32]:
    """[1, 3, height, width], blue first, in [-1, 1]."""
    pixels = np.asarray(image.resize((width, height)), np.float32)[:, :, ::-1]
    return (pixels / 127.5 - 1).transpose(2, 0, 1)[None]


def runs(flags: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The start and end of each stretch of True."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def blobs(mask: NDArray[np.bool_], left: int = 0, top: int = 0) -> Iterator[Box]:
    """Cuts along empty rows and columns until nothing more comes apart."""
    for y0, y1 in runs(np.any(mask, axis=1)):
        for x0, x1 in runs(np.any(mask[y0:y1], axis=0)):
            if (y1 - y0, x1 - x0) == mask.shape:
                yield left, top, left + x1, top + y1
            else:
                yield from blobs(mask[y0:y1, x0:x1], left + x0, top + y0)


def find_lines(detector: azolla.InferenceSession, image: Image.Image) -> Iterator[Image.Image]:
    scale = min(1, LONGEST_SIDE / max(image.size))
    width, height = (max(1, round(side * scale / 32)) * 32 for side in image.size)
    (scores,) = detector.run(None, {"x": as_input(image, width, height)})
    across, down = image.width / width, image.height / height
    for left, top, right, bottom in blobs(scores[0, 0] > 0.3):
        margin = 0.7 * (bottom - top)  # The detector marks only the core of a line.
        if margin > 2:
            yield image.crop(
                (
                    max(0, (left - margin) * across),
                    max(0, (top - margin) * down),
                    min(width, right + margin) * across,
                    min(height, bottom + margin) * down,
                )
            )


def read_line(recognizer: azolla.InferenceSession, alphabet: list[str], line: Image.Image) -> str:
    width = max(16, round(line.width * LINE_HEIGHT / line.height))
    (scores,) = recognizer.run(None, {"x": as_input(line, width, LINE_HEIGHT)})
    best = scores[0].argmax(axis=1)
    return "".join(alphabet[index] for index in best[np.diff(best, prepend=0) != 0])


def main() -> None:
    parser = argparse.ArgumentParser(description="Reads the text in a picture.")
    parser.add_argument("picture", nargs="?", default=Path(__file__).with_name("notice.png"))
    picture = parser.parse_args().picture
    try:
        image = ImageOps.exif_transpose(Image.open(picture)).convert("RGB")
    except OSError as error:
        parser.error(str(error))

    start = time.perf_counter()
    detector = load("ch_PP-OCRv4_det_infer.onnx")
    recognizer = load("ch_PP-OCRv4_rec_infer.onnx")
    characters = recognizer.get_modelmeta().custom_metadata_map["character"].splitlines()
    alphabet = ["", *characters, " "]
    loaded = time.perf_counter()
    lines = [read_line(recognizer, alphabet, line) for line in find_lines(detector, image)]
    done = time.perf_counter()

    print(f"Text in {picture}:\n")
    print("\n".join(f"    {line.strip()}" for line in lines) or "    (none found)")
    print(f"\nLoaded both models in {1000 * (loaded - start):.0f} ms", end="; ")
    print(f"found and read {len(lines)} lines in {1000 * (done - loaded):.0f} ms.")


if __name__ == "__main__":
    main()
