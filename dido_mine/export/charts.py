"""Charts of lines and dots, as self-contained SVG."""

import math
from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from dido_mine.metrics.summary import Point

BLUE, ORANGE, GREY = "#1f5fa8", "#c2500f", "#5b6675"
BOLD = f'stroke="{BLUE}" stroke-width="1.8" stroke-linejoin="round"'
FAINT = f'stroke="{BLUE}" stroke-opacity=".3"'
GUIDE = f'stroke="{GREY}" stroke-dasharray="4 3"'
_GRID = 'stroke="#e1e5ea"'
_CENTRED = 'text-anchor="middle"'


class Axis(NamedTuple):
    title: str
    ticks: Sequence[float]
    """The first and the last are the ends of the axis."""
    unit: str = ""

    def place(self, value: float, start: float, end: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(start + (end - start) * share, 1)

    def label(self, tick: float) -> str:
        return f"{tick:,.10g}{self.unit}"


class Series(NamedTuple):
    points: Sequence[Point]
    style: str = BOLD


class Dot(NamedTuple):
    point: Point
    label: str = ""
    colour: str = BLUE
    radius: float = 3.5


class Panel(NamedTuple):
    title: str
    values: Sequence[float]
    """At 0, 1, 2 and so on. None is negative."""
    top: float


class _Frame(NamedTuple):
    x: Axis
    y: Axis
    left: float
    right: float
    top: float
    bottom: float

    def at(self, x: float, y: float) -> Point:
        return self.x.place(x, self.left, self.right), self.y.place(y, self.bottom, self.top)


def ticks(high: float, *, least_step: float = 1e-6) -> list[float]:
    """From 0 to at least `high`, in at most five steps of 1, 2 or 5 times a power of ten."""
    rough = max((high or 1) / 5, least_step)
    unit = 10 ** math.floor(math.log10(rough))
    step = next(factor * unit for factor in (1, 2, 5, 10) if factor * unit >= rough * (1 - 1e-9))
    return [step * n for n in range(max(1, math.ceil((high or 1) / step - 1e-9)) + 1)]


def plot(x: Axis, y: Axis, lines: Sequence[Series], dots: Sequence[Dot] = ()) -> str:
    """One chart to set in a page. It is drawn at a phone's width, so its text only ever grows."""
    frame = _Frame(x, y, left=44, right=336, top=30, bottom=204)
    name = escape(f"{y.title} against {x.title.lower()}")
    parts = [
        f'<svg viewBox="0 0 360 244" font-size="11" fill="{GREY}" role="img" aria-label="{name}">',
        *_drawn(frame, lines, dots),
        _text(x.title, (frame.left + frame.right) / 2, 239, _CENTRED),
    ]
    return "".join([*parts, "</svg>"])


def panels_svg(title: str, axis: str, panels: Sequence[Panel]) -> str:
    """A file of line charts over one horizontal axis."""
    width, left, right, height = 640, 50, 620, 64 + 170 * len(panels)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="12">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        _text(title, 8, 22, 'font-size="15" font-weight="bold"'),
    ]
    for place, panel in enumerate(panels):
        x = Axis(axis, ticks(len(panel.values) - 1, least_step=1))
        y = Axis(panel.title, (0, panel.top / 2, panel.top))
        top = 64 + 170 * place
        frame = _Frame(x, y, left, right, top, top + 115)
        parts += _drawn(frame, [Series(list(enumerate(panel.values)))])
    parts.append(_text(axis, (left + right) / 2, height - 16, _CENTRED))
    return "\n".join([*parts, "</svg>", ""])


def _drawn(frame: _Frame, lines: Sequence[Series], dots: Sequence[Dot] = ()) -> Iterator[str]:
    x, y = frame.x, frame.y
    yield _text(y.title, frame.left - 42, frame.top - 16, "")
    for tick in y.ticks:
        _, level = frame.at(0, tick)
        yield _line([(frame.left, level), (frame.right, level)], _GRID)
        yield _text(y.label(tick), frame.left - 8, level + 4, 'text-anchor="end"')
    for tick in x.ticks:
        yield _text(x.label(tick), frame.at(tick, 0)[0], frame.bottom + 17, _CENTRED)
    for line in lines:
        yield _line([frame.at(*point) for point in line.points], line.style)
    labelled: list[Point] = []
    for dot in dots:
        across, down = frame.at(*dot.point)
        paint = f'fill="{dot.colour}"'
        yield f'<circle cx="{across}" cy="{down}" r="{dot.radius:.1f}" {paint} opacity=".8"/>'
        # Close labels would overprint each other.
        if dot.label and all(math.dist((across, down), other) > 15 for other in labelled):
            labelled.append((across, down))
            yield _text(dot.label, across, down - dot.radius - 4, f"{_CENTRED} {paint}")


def _line(points: Sequence[Point], style: str) -> str:
    return f'<polyline points="{" ".join(f"{x},{y}" for x, y in points)}" fill="none" {style}/>'


def _text(words: str, x: float, y: float, style: str) -> str:
    return f'<text x="{x:g}" y="{y:g}" {style}>{escape(words)}</text>'
