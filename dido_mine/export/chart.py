"""Line charts over one horizontal axis, as a self-contained SVG."""

import math
from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

WIDTH, LEFT, RIGHT = 640, 50, 620
MARGIN, PANEL, PLOT = 56, 170, 115


class Panel(NamedTuple):
    title: str
    values: Sequence[float]
    """At 0, 1, 2 and so on. None is negative."""
    top: float


def render(title: str, axis: str, panels: Sequence[Panel]) -> str:
    height = MARGIN + PANEL * len(panels)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="12">',
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        _text(title, LEFT, 22, 'font-size="15" font-weight="bold"'),
    ]
    for place, panel in enumerate(panels):
        parts += _panel(panel, bottom=MARGIN + PANEL * place + PLOT)
    parts.append(_text(axis, (LEFT + RIGHT) / 2, height - 16, 'text-anchor="middle"'))
    return "\n".join([*parts, "</svg>", ""])


def _panel(panel: Panel, bottom: float) -> Iterator[str]:
    last = max(len(panel.values) - 1, 1)

    def at(x: float, y: float) -> tuple[float, float]:
        return round(LEFT + (RIGHT - LEFT) * x / last, 1), round(bottom - PLOT * y / panel.top, 1)

    yield _text(panel.title, LEFT, bottom - PLOT - 9, 'font-weight="bold"')
    for level in (0, panel.top / 2, panel.top):
        yield _line([at(0, level), at(last, level)], 'stroke="#d5d5d5"')
        yield _text(f"{level:g}", LEFT - 8, at(0, level)[1] + 4, 'text-anchor="end"')
    for tick in range(0, last + 1, _round_step(last)):
        yield _text(f"{tick:,}", at(tick, 0)[0], bottom + 16, 'text-anchor="middle"')
    points = [at(x, y) for x, y in enumerate(panel.values)]
    yield _line(points, 'stroke="#1f5fa8" stroke-width="1.6" stroke-linejoin="round"')


def _round_step(span: int) -> int:
    """1, 2 or 5 times a power of ten, for at most ten steps."""
    unit = 10 ** max(0, math.floor(math.log10(span)) - 1)
    return next(factor * unit for factor in (1, 2, 5, 10) if span <= 10 * factor * unit)


def _line(points: Sequence[tuple[float, float]], style: str) -> str:
    return f'<polyline points="{" ".join(f"{x},{y}" for x, y in points)}" fill="none" {style}/>'


def _text(words: str, x: float, y: float, style: str) -> str:
    return f'<text x="{x:g}" y="{y:g}" {style}>{escape(words)}</text>'
