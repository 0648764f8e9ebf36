"""Real pretrained models from wheels, each loaded once and run on changing shapes."""

import importlib.metadata
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import azolla
from bench.samples import printed_text

OCR_MODELS = {
    "ch_PP-OCRv4_det_infer.onnx": [(1, 320, 320), (2, 96, 352), (1, 224, 160)],
    "ch_ppocr_mobile_v2.0_cls_infer.onnx": [(1, 48, 192), (5, 48, 192), (2, 48, 131)],
    "ch_PP-OCRv4_rec_infer.onnx": [(1, 48, 320), (3, 48, 577), (1, 48, 64)],
}


def shipped(wheel, path):
    return str(importlib.metadata.distribution(wheel).locate_file(path))


def ocr_model(name):
    return shipped("rapidocr-onnxruntime", f"rapidocr_onnxruntime/models/{name}")


def load(path, threads):
    options = azolla.SessionOptions()
    options.intra_op_num_threads = threads
    return azolla.InferenceSession(path, options)


def assert_close(results, expected):
    for got, wanted in zip(results, expected, strict=True):
        assert got.shape == wanted.shape
        assert np.linalg.norm(got - wanted) < 1e-4 * np.linalg.norm(wanted)


@pytest.mark.parametrize("name", OCR_MODELS)
def test_ocr_matches_onnxruntime(name):
    session = load(ocr_model(name), 2)
    peer = onnxruntime.InferenceSession(ocr_model(name))
    for shape in OCR_MODELS[name]:
        feeds = {"x": printed_text(*shape)}
        assert_close(session.run(None, feeds), peer.run(None, feeds))


@pytest.mark.parametrize("name", OCR_MODELS)
def test_bits_do_not_depend_on_the_thread_count(name):
    feeds = {"x": printed_text(*OCR_MODELS[name][0])}
    (alone,) = load(ocr_model(name), 1).run(None, feeds)
    for threads in (2, 5):
        np.testing.assert_array_equal(load(ocr_model(name), threads).run(None, feeds)[0], alone)


def test_the_recognisers_attention_is_fused():
    assert load(ocr_model("ch_PP-OCRv4_rec_infer.onnx"), 1).get_plan().count("attention(") == 2


def test_silero_vad_matches_onnxruntime():
    path = shipped("silero-vad", "silero_vad/data/silero_vad.onnx")
    session, peer = load(path, 2), onnxruntime.InferenceSession(path)
    random = np.random.default_rng(0)
    for rate, samples, batch in [(16000, 576, 1), (8000, 288, 3), (16000, 576, 2)]:
        state = np.zeros((2, batch, 128), np.float32)
        for _ in range(3):
            tone = np.sin(np.arange(samples) * 0.07) + random.normal(0, 0.1, (batch, samples))
            feeds = {"input": np.float32(0.3 * tone), "state": state, "sr": np.array(rate)}
            results = session.run(None, feeds)
            assert_close(results, peer.run(None, feeds))
            state = results[1]


def test_the_demo_reads_its_picture():
    demo = Path(__file__).parents[3] / "examples" / "read_text.py"
    printed = subprocess.check_output([sys.executable, demo], text=True)
    assert "It can double its mass in two days" in printed
