"""The rules as a picture: an outline of boxes, each deciding rule with its figure and range."""

from collections.abc import Iterator
from html import escape
from itertools import chain

from rich.cells import cell_len

from dido_mine.export.pictures import BLUE, GREY, ORANGE, range_axis, svg_text
from dido_mine.formatting import quoted, value_words
from dido_mine.metrics.summary import RuleSummary, Summary
from dido_mine.rules.printing import Line, nested_lines

LETTER, LINE, INDENT, MARGIN = 7.3, 17, 22, 12
"""In pixels. The font is monospaced, so that text can be measured."""
MAX_LETTERS = 64
FIGURES, PLOT = 190, 160


class Picture(str):
    """SVG text, which a notebook draws."""

    def _repr_svg_(self) -> str:
        return str(self)


def as_svg(summary: Summary) -> Picture:
    boxes, title = list(_boxes(summary)), f"Rules for {quoted(summary.schema.target.name)}"
    left = MARGIN + max(line.depth * INDENT + _width(texts) for line, texts, _ in boxes) + 16
    figures, top = _Figures(summary, left), 56.0
    parts = [svg_text(summary.question or title, MARGIN, 22, 'font-weight="bold" font-size="14"')]
    parts += figures.headings(top - 8)
    bottoms: dict[int, float] = {}
    for line, texts, rule in boxes:
        x, height = MARGIN + line.depth * INDENT, LINE * len(texts) + 8
        is_high = rule and rule.colour == 1 and not summary.names_predictions
        colour = GREY if rule is None else ORANGE if is_high else BLUE
        if line.depth:
            stem = f"M{x - INDENT / 2} {bottoms[line.depth - 1]}V{top + height / 2}H{x}"
            parts.append(_path(stem, GREY))
        shape = f'x="{x}" y="{top}" width="{_width(texts):.0f}" height="{height}" rx="5"'
        parts.append(f'<rect {shape} fill="{colour}" fill-opacity=".08" stroke="{colour}"/>')
        parts += (
            svg_text(text, x + 8, top + LINE * n - 1) for n, text in enumerate(texts, start=1)
        )
        parts += figures.of_rule(rule, top, height, colour) if rule else ()
        bottoms[line.depth] = top + height
        top += height + 6

    note = f"On {summary.judged_on} rows. Bars are 95% ranges, and dashes the overall figure."
    parts += [svg_text(note, MARGIN, top + 14, f'fill="{GREY}"')] * figures.has_ranges
    width = max(figures.right, _width([note]), 1.2 * _width([summary.question])) + MARGIN
    size = f'width="{width:.0f}" height="{top + 26:.0f}"'
    view = f'viewBox="0 0 {width:.0f} {top + 26:.0f}"'
    font = 'font-family="monospace" font-size="12" fill="#1b2430"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {view} {font} role="img">'
    ground = f'<title>{escape(title)}</title><rect {size} fill="white"/>'
    return Picture("\n".join([head, ground, *parts, "</svg>"]))


class _Figures:
    """What stands to the right of the boxes: a rule's number, two figures, and its range."""

    def __init__(self, summary: Summary, left: float) -> None:
        columns = summary.columns
        self.has_ranges = "range" in columns and any(rule.judged.rows for rule in summary.rules)
        has_both = self.has_ranges and {"rows", "value"} <= set(columns)
        self._keys = ("rows", "value") if has_both else (columns[0], columns[:3][-1])
        self._summary, self._axis, self._left = summary, range_axis(summary), left
        self.right = left + FIGURES + PLOT * self.has_ranges

    def headings(self, y: float) -> Iterator[str]:
        yield from self._cells(
            ["rule", *map(self._summary.headings.__getitem__, self._keys)], y, GREY
        )
        if self.has_ranges:
            low, *_, high = map(self._axis.label, self._axis.ticks)
            yield svg_text(low, self.right - PLOT, y, f'fill="{GREY}"')
            yield svg_text(high, self.right, y, f'fill="{GREY}" text-anchor="end"')

    def of_rule(self, rule: RuleSummary, top: float, height: float, colour: str) -> Iterator[str]:
        def across(value: float) -> float:
            return self._axis.place(rule.judged.SCALE * value, self.right - PLOT, self.right)

        middle, cells = top + height / 2, map(rule.cells().__getitem__, self._keys)
        yield from self._cells([f"[{rule.number}]", *cells], middle + 4, colour)
        if self.has_ranges and rule.judged.value is not None:
            low, high = map(across, rule.judged.interval)
            baseline = f"M{across(rule.baseline)} {top - 3}v{height + 6}"
            yield _path(baseline, GREY, 'stroke-dasharray="3"')
            yield _path(f"M{low} {middle}H{high}", colour, 'stroke-width="5" opacity=".35"')
            yield f'<circle cx="{across(rule.judged.value)}" cy="{middle}" r="4" fill="{colour}"/>'

    def _cells(self, cells: list[str], y: float, colour: str) -> Iterator[str]:
        for end, cell in zip((28, 104, 178), cells, strict=True):
            yield svg_text(cell, self._left + end, y, f'fill="{colour}" text-anchor="end"')


def _boxes(summary: Summary) -> Iterator[tuple[Line, list[str], RuleSummary | None]]:
    """Each line, its text in pieces that fit a box, and its rule unless it is a premise."""
    rules = zip(summary.root.walk(), summary.rules, strict=True)
    for line in nested_lines(summary.root):
        pieces, its = list(chain(*line.phrases(summary.schema.levels))), None
        if line.decides:
            rule, its = next(rules)
            if summary.names_predictions or rule.then is not None or its.prediction == its.subject:
                pieces.append(f"THEN {value_words(its.prediction)}")
        texts = pieces[:1]
        for piece in pieces[1:]:
            if cell_len(joined := f"{texts[-1]} {piece}") <= MAX_LETTERS:
                texts[-1] = joined
            else:
                texts.append(piece)
        yield line, texts, its


def _width(texts: list[str]) -> float:
    return LETTER * max(map(cell_len, texts)) + 16


def _path(steps: str, colour: str, style: str = "") -> str:
    return f'<path d="{steps}" fill="none" stroke="{colour}" {style}/>'
