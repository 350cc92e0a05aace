"""Pictures: charts of lines and dots as self-contained SVG, and the network for Graphviz."""

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from dido_mine.formatting import quoted, value_words
from dido_mine.metrics.summary import Point, Summary
from dido_mine.rules.printing import condition_words, terms_of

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


def ticks(high: float, low: float = 0.0, *, least_step: float = 1e-6) -> list[float]:
    """Over 0, `low` and `high`, in about five steps of 1, 2 or 5 times a power of ten."""
    low, high = min(low, 0), max(high, 0) or float(low >= 0)
    rough = max((high - low) / 5, least_step)
    unit = 10 ** math.floor(math.log10(rough))
    step = next(factor * unit for factor in (1, 2, 5, 10) if factor * unit >= rough * (1 - 1e-9))
    first = math.floor(low / step + 1e-9)
    return [step * n for n in range(first, max(first + 1, math.ceil(high / step - 1e-9)) + 1)]


def range_axis(summary: Summary) -> Axis:
    """One axis for all the rules' 95% ranges, which ends early for a rare outcome."""
    judged = [rule.judged for rule in summary.rules if rule.judged.rows]
    ends = [0.0, *(each.SCALE * end for each in judged for end in each.interval)]
    return Axis("", ticks(max(ends), min(ends)), summary.rules[0].judged.UNIT)


def plot(x: Axis, y: Axis, lines: Sequence[Series], dots: Sequence[Dot] = ()) -> str:
    """One chart to set in a page. It is drawn at a phone's width, so its text only ever grows."""
    left, right, top, bottom = 44, 336, 30, 204

    def at(point: Point) -> Point:
        return x.place(point[0], left, right), y.place(point[1], bottom, top)

    name = escape(f"{y.title} against {x.title.lower()}")
    parts = [
        f'<svg viewBox="0 0 360 244" font-size="11" fill="{GREY}" role="img" aria-label="{name}">',
        svg_text(y.title, 2, top - 16, ""),
        svg_text(x.title, (left + right) / 2, 239, _CENTRED),
        *(svg_text(x.label(tick), at((tick, 0))[0], bottom + 17, _CENTRED) for tick in x.ticks),
    ]
    for tick in y.ticks:
        _, level = at((0, tick))
        parts.append(_line([(left, level), (right, level)], _GRID))
        parts.append(svg_text(y.label(tick), left - 8, level + 4, 'text-anchor="end"'))
    parts += (_line(list(map(at, line.points)), line.style) for line in lines)
    labelled: list[Point] = []
    for dot in dots:
        (across, down), paint = at(dot.point), f'fill="{dot.colour}"'
        shape = f'cx="{across}" cy="{down}" r="{dot.radius:.1f}"'
        parts.append(f'<circle {shape} {paint} opacity=".8"/>')
        # Close labels would overprint each other.
        if dot.label and all(math.dist((across, down), other) > 15 for other in labelled):
            labelled.append((across, down))
            parts.append(svg_text(dot.label, across, down - dot.radius - 4, f"{_CENTRED} {paint}"))
    return "".join([*parts, "</svg>"])


def side_by_side(title: str, plots: Sequence[str]) -> str:
    """A file of several charts."""
    size = f'width="{360 * len(plots)}" height="280"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">',
        f'<rect {size} fill="white"/>',
        svg_text(title, 8, 22, 'font-size="15" font-weight="bold"'),
        *(
            f'<svg x="{360 * n}" y="32" width="360" height="244">{p}</svg>'
            for n, p in enumerate(plots)
        ),
    ]
    return "\n".join([*parts, "</svg>", ""])


def _line(points: Sequence[Point], style: str) -> str:
    return f'<polyline points="{" ".join(f"{x},{y}" for x, y in points)}" fill="none" {style}/>'


def svg_text(words: str, x: float, y: float, style: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {style}>{escape(words)}</text>'


def as_dot(summary: Summary) -> str:
    schema = summary.schema
    caption = [
        f"Rules for {quoted(schema.target.name)}. A row follows the first arrow whose box it fits.",
        f"Figures are for the {summary.judged_on} rows that go no further.",
    ]
    lines = [
        f'graph [rankdir=LR, ordering=out, fontname="Helvetica", label={_label(caption)}]',
        'node [shape=box, style=rounded, fontname="Helvetica"]',
        'edge [fontname="Helvetica"]',
    ]
    for rule, its in zip(summary.root.walk(), summary.rules, strict=True):
        tests = [condition_words(test, schema.levels) for test in terms_of(rule.conditions)]
        box = [f"{'AND' if n else 'IF'} {test}" for n, test in enumerate(tests)] or ["All rows"]
        box.append(f"[{its.number}] predicts {value_words(its.prediction)}")
        if its.judged.rows:
            cells, name = its.cells(), quoted(schema.target.name)
            words = f"{name} = {value_words(its.subject)} in {cells['value']} of {cells['rows']}"
            mean = f"{summary.headings['value']} {cells['value']} in {cells['rows']} rows"
            box.append(mean if schema.is_averaged else words)
        lines.append(f"{its.number} [label={_label(box)}]")
        target = its.number - rule.n_rules
        for turn, exception in enumerate(rule.exceptions, start=1):
            target += exception.n_rules
            lines.append(f'{its.number} -> {target} [label="{turn}"]')
    return "\n  ".join(["digraph rules {", *lines]) + "\n}"


def _label(lines: list[str]) -> str:
    """Lines flush left. Graphviz reads entities and backslash codes even in plain labels."""
    escapes = {ord("\\"): "\\\\", ord('"'): '\\"', ord("&"): "&amp;"}
    return '"' + "".join(f"{line.translate(escapes)}\\l" for line in lines) + '"'
