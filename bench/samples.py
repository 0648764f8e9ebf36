"""Deterministic pictures, text and sound with the statistics of the real thing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Array = NDArray[Any]

_LINES = (
    "Azolla is a small floating fern",
    "It doubles its mass in 3 to 5 days",
    "Rice farmers have grown it since 540",
    "Invoice 2041: total due $187.50",
    "The quick brown fox jumps over it",
)

PROSE = (
    "Azolla is a small fern that floats on still water. Its leaves shelter bacteria which take "
    "nitrogen from the air, so the plant can double its mass in a few days without any soil. "
    "Farmers have long spread it over flooded rice fields, where it shades out the weeds and "
    "feeds the crop as it decays. Millions of years ago it covered much of the Arctic Ocean, "
    "and the carbon that sank with it may have helped to cool the whole planet."
)


def noise(*shape: int) -> Array:
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


def photos(batch: int, height: int, width: int, seed: int = 0) -> Array:
    """Normalised NCHW "dead leaves" images: overlapping shapes, whose edges and spectrum are
    like those of photographs."""
    random = np.random.default_rng([seed, batch, height, width])
    images = []
    for index in range(batch):
        image = Image.new("RGB", (width, height), "gray")
        draw = ImageDraw.Draw(image)
        # Each image has a look of its own, so that a classifier tells the rows of a batch apart.
        paint = (draw.ellipse, draw.rectangle, draw.line)[(seed + index) % 3]
        tint = random.uniform(60, 190, 3)
        for radius in np.geomspace(max(height, width) / 2, 2, 300):
            x, y = random.uniform(0, (width, height))
            colour = np.clip(tint + random.normal(0, 50) + random.normal(0, 20, 3), 0, 255)
            box = (x - radius, y - radius, x + radius, y + radius)
            paint(box, fill=tuple(int(channel) for channel in colour))
        images.append(image)
    return _to_nchw(images, mean=0.45, deviation=0.225)


def printed_text(batch: int, height: int, width: int) -> Array:
    """Normalised NCHW images of dark print on paper, with as many lines as fit."""
    line_height = 48
    font = ImageFont.load_default(size=30)
    images = []
    for index in range(batch):
        image = Image.new("RGB", (width, height), (245, 242, 235))
        draw = ImageDraw.Draw(image)
        for line in range(max(1, height // line_height)):
            text = _LINES[(index + line) % len(_LINES)]
            draw.text((8, line * line_height + 6), text, fill=(25, 25, 35), font=font)
        images.append(image)
    return _to_nchw(images, mean=0.5, deviation=0.5)


def speech(batch: int, length: int, rate: int) -> Array:
    """A sung vowel in room noise: harmonics of a gliding pitch, shaped by three formants."""
    time = np.arange(length) / rate
    pitch = 120 + 35 * np.arange(batch)[:, None] + 20 * np.sin(2 * np.pi * 3 * time)
    phase = 2 * np.pi * np.cumsum(pitch, axis=1) / rate
    voice = np.zeros((batch, length))
    for harmonic in range(1, 25):
        frequency = harmonic * pitch
        gain = sum(1 / (1 + ((frequency - formant) / 90) ** 2) for formant in (700, 1200, 2600))
        voice += gain * np.sin(harmonic * phase) / harmonic
    loudness = 0.3 * (1.1 - np.cos(2 * np.pi * 4 * time))
    sound: Array = (loudness * voice + 0.003 * noise(batch, length)).astype(np.float32)
    return sound


def log_mel(batch: int, bands: int, frames: int) -> Array:
    """The spectrogram of `speech`, scaled as Whisper's front end scales it."""
    rate, window, hop = 16000, 400, 160
    sound = speech(batch, frames * hop + window, rate)
    windows = np.lib.stride_tricks.sliding_window_view(sound, window, axis=1)[:, ::hop][:, :frames]
    power = np.abs(np.fft.rfft(windows * np.hanning(window))) ** 2
    mels = np.log1p(np.fft.rfftfreq(window, 1 / rate) / 700)
    centres, spacing = np.linspace(0, mels[-1], bands + 2, retstep=True)
    triangles = np.maximum(0, 1 - np.abs(mels - centres[1:-1, None]) / spacing)
    level = np.log10(np.maximum(np.einsum("mf,btf->bmt", triangles / 40, power), 1e-10))
    scaled: Array = (np.maximum(level, level.max() - 8) + 4) / 4
    return np.ascontiguousarray(scaled, dtype=np.float32)


def _to_nchw(images: list[Image.Image], mean: float, deviation: float) -> Array:
    pixels = np.stack([np.asarray(image) for image in images]).transpose(0, 3, 1, 2)
    return np.ascontiguousarray((pixels / 255 - mean) / deviation, dtype=np.float32)
