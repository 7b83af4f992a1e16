"""The report's plots, as inline SVG that takes its colours from the page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

WIDTH = 640
BAR_PITCH = 30
BAR_LEFT, BAR_RIGHT = 130, 570
CURVE_HEIGHT = 320
CURVE_LEFT, CURVE_RIGHT, CURVE_TOP, CURVE_BOTTOM = 70, 600, 24, 270


@dataclass(frozen=True)
class Point:
    """A bar (`y` is its length) or a point of a curve. `error` is the noise of `y`."""

    label: str
    y: float
    x: float = 0.0
    error: float = 0.0
    chosen: bool = False


class Axis:
    """Maps values to pixels, between round numbers that enclose them."""

    def __init__(self, values: Sequence[float], start: float, end: float) -> None:
        low = min(values)
        high = max(*values, low + 1e-3)
        rough = (high - low) / 5
        unit = 10 ** math.floor(math.log10(rough))
        step = next(unit * multiple for multiple in (1, 2, 5, 10) if unit * multiple >= rough * 0.999)
        self.ticks = [index * step for index in range(math.floor(low / step), math.ceil(high / step) + 1)]
        self._start, self._end = start, end

    def __call__(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return self._start + share * (self._end - self._start)


def bar_plot(description: str, bars: Sequence[Point]) -> str:
    x = Axis([0, *(bar.y + bar.error for bar in bars)], BAR_LEFT, BAR_RIGHT)
    shapes = []
    for row, bar in enumerate(bars):
        middle = (row + 0.5) * BAR_PITCH
        shapes += [
            _text(BAR_LEFT - 10, middle + 4, bar.label, "end"),
            f'<rect class="{_tone(bar)}" x="{BAR_LEFT}" y="{middle - 9}" width="{x(bar.y) - BAR_LEFT:.1f}" '
            'height="18" rx="3"/>',
            _line("noise", x(max(bar.y - bar.error, 0)), middle, x(bar.y + bar.error), middle),
            _text(x(bar.y + bar.error) + 8, middle + 4, f"{bar.y:.3f}", "start"),
        ]
    return _svg(description, len(bars) * BAR_PITCH, shapes)


def curve_plot(x_title: str, y_title: str, points: Sequence[Point]) -> str:
    x = Axis([point.x for point in points], CURVE_LEFT, CURVE_RIGHT)
    y = Axis([max(point.y + side * point.error, 0) for point in points for side in (-1, 1)], CURVE_BOTTOM, CURVE_TOP)
    shapes = [_text(x(tick), CURVE_BOTTOM + 20, f"{tick:g}") for tick in x.ticks]
    for tick in y.ticks:
        shapes += [
            _line("grid", CURVE_LEFT, y(tick), CURVE_RIGHT, y(tick)),
            _text(CURVE_LEFT - 10, y(tick) + 4, f"{tick:g}", "end"),
        ]
    path = " ".join(f"{x(point.x):.1f},{y(point.y):.1f}" for point in points)
    shapes += [
        _text((CURVE_LEFT + CURVE_RIGHT) / 2, CURVE_HEIGHT - 6, x_title),
        f'<g transform="rotate(-90)">{_text(-(CURVE_TOP + CURVE_BOTTOM) / 2, 14, y_title)}</g>',
        f'<polyline class="curve" points="{path}"/>',
    ]
    for point in sorted(points, key=lambda point: point.chosen):
        shapes += [
            _line("noise", x(point.x), y(max(point.y - point.error, 0)), x(point.x), y(point.y + point.error)),
            f'<circle class="{_tone(point)}" cx="{x(point.x):.1f}" cy="{y(point.y):.1f}" '
            f'r="{7 if point.chosen else 4}"><title>{escape(point.label)}</title></circle>',
        ]
        if point.chosen:
            shapes.append(_text(x(point.x), y(point.y + point.error) - 10, point.label))
    return _svg(f"{y_title} against {x_title}", CURVE_HEIGHT, shapes)


def _tone(point: Point) -> str:
    return "chosen" if point.chosen else "other"


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _line(kind: str, x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<line class="{kind}" x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"/>'


def _svg(description: str, height: int, shapes: Sequence[str]) -> str:
    return f'<svg viewBox="0 0 {WIDTH} {height}" role="img" aria-label="{escape(description)}">{"".join(shapes)}</svg>'
