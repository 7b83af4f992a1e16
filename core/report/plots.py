"""The report's plots, as inline SVG. Horizontal positions are percentages, so text keeps its size at any width."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import pairwise

BAR_PITCH = 40
BAR_END = 84  # leaves room for the value
HEIGHT, TOP, BOTTOM = 250, 26, 204
MAX_LABELS = 6
COLOURS = 6


@dataclass(frozen=True)
class Point:
    """A bar (`y` is its length) or a point of a line. `error` is the noise of `y`."""

    label: str
    y: float
    x: float = 0.0
    error: float = 0.0
    chosen: bool = False


class Axis:
    """Maps values to positions, between round numbers that enclose them."""

    def __init__(self, values: Sequence[float], start: float, end: float) -> None:
        low = min(values)
        high = max(*values, low + 1e-3)
        rough = (high - low) / 4
        unit = 10 ** math.floor(math.log10(rough))
        step = next(unit * multiple for multiple in (1, 2, 5, 10) if unit * multiple >= rough * 0.999)
        self.ticks = [index * step for index in range(math.floor(low / step), math.ceil(high / step) + 1)]
        self._start, self._end = start, end

    def __call__(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return self._start + share * (self._end - self._start)


def bar_plot(description: str, bars: Sequence[Point]) -> str:
    scale = BAR_END / (max(bar.y + bar.error for bar in bars) or 1)
    shapes = []
    for row, bar in enumerate(bars):
        middle, end = row * BAR_PITCH + 25, (bar.y + bar.error) * scale
        shapes += [
            _text(0, middle - 12, bar.label, "start"),
            f'<rect class="{"series-0" if bar.chosen else "other"}" y="{middle - 7}" width="{bar.y * scale:.1f}%" '
            'height="14" rx="3"/>',
            _line("noise", max(bar.y - bar.error, 0) * scale, middle, end, middle),
            _text(end + 1.5, middle + 4, f"{bar.y:.3f}", "start"),
        ]
    return _svg("bars", description, len(bars) * BAR_PITCH, shapes)


def curve_plot(x_title: str, y_title: str, points: Sequence[Point]) -> str:
    """One line through the points, with the chosen one marked and named."""
    x = Axis([point.x for point in points], 0, 100)
    y = Axis([max(point.y + side * point.error, 0) for point in points for side in (-1, 1)], BOTTOM, TOP)
    shapes = [*_frame(x_title, y_title, y), *(_text(x(tick), BOTTOM + 18, f"{tick:g}") for tick in x.ticks)]
    shapes += _series("series-0", [(x(point.x), point) for point in points], y, joined=True)
    for point in points:
        if point.chosen:
            shapes += [
                f'<circle class="series-2" cx="{x(point.x):.1f}%" cy="{y(point.y):.1f}" r="7"/>',
                _text(x(point.x) + (2 if x(point.x) < 50 else -2), y(point.y) - 11, point.label, _away(x(point.x))),
            ]
    return _svg("lines", f"{y_title} against {x_title}", HEIGHT, shapes)


def group_plot(
    x_title: str, y_title: str, groups: Sequence[str], lines: Mapping[str, Sequence[Point]], joined: bool
) -> str:
    """A colour for each of the lines, whose points' `x` is the number of their group."""
    y = Axis([0, *(point.y for points in lines.values() for point in points)], BOTTOM, TOP)
    width, every = 100 / len(groups), math.ceil(len(groups) / MAX_LABELS)
    shapes = _frame(x_title, y_title, y)
    shapes += [_text((at + 0.5) * width, BOTTOM + 18, name) for at, name in enumerate(groups) if at % every == 0]
    legend = []
    for number, (name, points) in enumerate(lines.items()):
        colour, shift = f"series-{number % COLOURS}", 0.5 + 0.3 * (number / len(lines) - 0.4)  # keeps noise bars apart
        shapes += _series(colour, [((point.x + shift) * width, point) for point in points], y, joined)
        legend.append(f'<span class="{colour}">{escape(name)}</span>')
    return _svg("lines", f"{y_title} by {x_title}", HEIGHT, shapes) + f'<p class="legend">{" ".join(legend)}</p>'


def _frame(x_title: str, y_title: str, y: Axis) -> list[str]:
    shapes = [_text(50, HEIGHT - 8, x_title), _text(0, 12, y_title, "start")]
    for tick in y.ticks:
        shapes += [_line("grid", 0, y(tick), 100, y(tick)), _text(-1.5, y(tick) + 4, f"{tick:g}", "end")]
    return shapes


def _series(colour: str, placed: Sequence[tuple[float, Point]], y: Axis, joined: bool) -> list[str]:
    shapes = [_line(colour, x1, y(one.y), x2, y(other.y)) for (x1, one), (x2, other) in pairwise(placed) if joined]
    for x, point in placed:
        low, high = (min(max(y(point.y + side * point.error), TOP), BOTTOM) for side in (-1, 1))
        shapes += [
            _line(f"{colour} faint", x, low, x, high),
            f'<circle class="{colour}" cx="{x:.1f}%" cy="{y(point.y):.1f}" r="4">'
            f"<title>{escape(point.label)}: {point.y:.3f}</title></circle>",
        ]
    return shapes


def _away(x: float) -> str:
    """The anchor of a label that must not run over the nearer edge."""
    return "start" if x < 50 else "end"


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}%" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _line(kind: str, x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<line class="{kind}" x1="{x1:.1f}%" y1="{y1:.1f}" x2="{x2:.1f}%" y2="{y2:.1f}"/>'


def _svg(kind: str, description: str, height: int, shapes: Sequence[str]) -> str:
    return (
        f'<svg class="{kind}" height="{height}" role="img" aria-label="{escape(description)}">{"".join(shapes)}</svg>'
    )
