"""Draws each engine's speed relative to ONNX Runtime as an SVG bar chart."""

import math
from html import escape

from bench.engines import BASELINE, TITLES
from bench.results import Results

_COLOURS = ["#1b7f4b", "#9aa5b1"]
_LABELS_WIDTH = 210
_PLOT_WIDTH = 520
_BAR = 11
_TOP = 56
# The axis is logarithmic, so that twice as fast and half as fast are bars of one length.
_TICKS = [0.25, 0.5, 1, 2, 4, 8, 16]


def svg(results: Results) -> str:
    engines = [engine for engine in results.engines if engine != BASELINE]
    row_height = _BAR * len(engines) + 10
    bottom = _TOP + row_height * len(results.rows)
    parts = [_text(8, 20, "ONNX Runtime's time over each engine's (further right is faster)")]
    for tick in _TICKS:
        colour = "#333" if tick == 1 else "#e2e5e9"
        parts.append(f'<path d="M{_position(tick):.0f} {_TOP - 4}V{bottom}" stroke="{colour}"/>')
        parts.append(_text(_position(tick), bottom + 16, f"{tick:g}", "middle"))
    for index, row in enumerate(results.rows):
        parts.append(_text(_LABELS_WIDTH - 8, _TOP + index * row_height + 15, row.title, "end"))
    for lane, (engine, colour) in enumerate(zip(engines, _COLOURS, strict=False)):
        parts.append(_box(_LABELS_WIDTH + 110 * lane, 31, _BAR, colour))
        parts.append(_text(_LABELS_WIDTH + 110 * lane + 16, 41, TITLES[engine]))
        for index, row in enumerate(results.rows):
            if gain := row.gain(engine, "latency"):
                parts += _bar(_TOP + index * row_height + lane * _BAR, gain, colour)
    size = f'width="{_LABELS_WIDTH + _PLOT_WIDTH + 40}" height="{bottom + 26}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])


def _position(ratio: float) -> float:
    share = math.log(ratio / _TICKS[0]) / math.log(_TICKS[-1] / _TICKS[0])
    return _LABELS_WIDTH + _PLOT_WIDTH * min(max(share, 0), 1)


def _bar(y: float, gain: float, colour: str) -> list[str]:
    left, right = sorted([_position(1), _position(gain)])
    return [_box(left, y, right - left, colour), _text(right + 4, y + _BAR - 1, f"{gain:.2f}")]


def _box(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y}" width="{width:.0f}" height="{_BAR - 1}" fill="{colour}"/>'


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'
