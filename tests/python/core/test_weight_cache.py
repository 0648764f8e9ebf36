"""The folder of packed weights."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from support import assert_same, normal, parse

import azolla

X = normal(3, 64)


class Layers:
    """Two products with weights of one shape, saved to a file and loaded through a cache."""

    def __init__(self, folder):
        self.path = folder / "model.onnx"
        self.cache = folder / "a cache" / "é"
        self.save(seed=0)

    def save(self, seed, alpha=1.0, **options):
        first, second = normal(64, 64, seed=seed) / 8, normal(64, 64, seed=seed + 1) / 8
        text = f"""(float[N,64] x) => (float[N,64] y) {{
            hidden = Gemm<alpha={alpha}>(x, first)
            y = MatMul(hidden, second)
        }}"""
        (self.path.parent / "weights").unlink(missing_ok=True)
        onnx.save(parse(text, first=first, second=second), self.path, **options)
        self.expected = np.float32(alpha) * X @ first @ second

    def load(self, source=None):
        options = azolla.SessionOptions()
        options.cache_folder = self.cache
        session = azolla.InferenceSession(source or self.path, options)
        assert_same(session.run(None, {"x": X}), [self.expected])
        return session

    @property
    def file(self):
        (only,) = self.cache.iterdir()
        return only


@pytest.fixture
def layers(tmp_path):
    return Layers(tmp_path)


@pytest.mark.parametrize("from_bytes", [False, True])
def test_a_second_load_maps_the_file_and_leaves_it_alone(layers, from_bytes):
    source = layers.path.read_bytes() if from_bytes else None
    layers.load(source)
    written = layers.file.stat()
    session = layers.load(source)
    assert str(layers.file) in Path("/proc/self/maps").read_text()
    assert layers.file.stat().st_ino == written.st_ino
    del session


@pytest.mark.parametrize("options", [{}, {"save_as_external_data": True, "location": "weights"}])
def test_a_changed_model_replaces_its_file(layers, options):
    for seed, alpha in [(0, 1.0), (5, 1.0), (5, 2.0)]:
        layers.save(seed, alpha, **options)
        layers.load()
        assert layers.file.exists()


def test_changed_external_data_is_noticed(layers):
    layers.save(0, save_as_external_data=True, location="weights")
    layers.load()
    data = layers.path.parent / "weights"
    data.write_bytes((2 * np.fromfile(data, np.float32)).tobytes())
    layers.expected *= 4
    layers.load()


def test_a_damaged_file_is_rebuilt(layers):
    layers.load()
    whole = layers.file.read_bytes()
    flipped = [
        whole[:at] + bytes([whole[at] ^ 0x40]) + whole[at + 1 :]
        for at in (0, 9, 45, len(whole) - 9)
    ]
    for damaged in [b"", whole[:20], whole[:-1], *flipped]:
        layers.file.write_bytes(damaged)
        layers.load()
        assert layers.file.read_bytes() == whole


def test_a_folder_that_cannot_be_made_is_named(layers):
    layers.cache = layers.path / "inside a file"
    with pytest.raises(azolla.AzollaError, match="inside a file"):
        layers.load()
