"""The rules as a picture: an outline of boxes, each deciding rule with its figure and range."""

from collections.abc import Iterator
from html import escape
from itertools import chain

from rich.cells import cell_len

from dido_mine.export.pictures import BLUE, GREY, ORANGE, Axis, ticks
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
    boxes = list(_boxes(summary))
    left = MARGIN + max(line.depth * INDENT + _width(texts) for line, texts, _ in boxes) + 16
    judged = [
        rule.judged for rule in summary.rules if rule.judged.rows and "range" in summary.columns
    ]
    ends = [0.0, *(each.SCALE * end for each in judged for end in each.interval)]
    axis = Axis("", ticks(max(ends), min(ends)), summary.rules[0].judged.UNIT)
    keys = [key for key in ("rows", "value") if key in summary.columns] if judged else []
    keys = keys if keys[1:] else [summary.columns[0], summary.columns[:3][-1]]
    start, top = left + FIGURES, 56.0

    def across(value: float) -> float:
        return axis.place(summary.rules[0].judged.SCALE * value, start, start + PLOT)

    title = f"Rules for {quoted(summary.schema.target.name)}"
    parts = [_text(MARGIN, 22, summary.question or title, 'font-weight="bold" font-size="14"')]
    parts += _cells(left, top - 8, ["rule", *map(summary.headings.__getitem__, keys)], GREY)
    if judged:
        parts.append(_text(start, top - 8, axis.label(axis.ticks[0]), f'fill="{GREY}"'))
        parts.append(
            _text(
                start + PLOT,
                top - 8,
                axis.label(axis.ticks[-1]),
                f'fill="{GREY}" text-anchor="end"',
            )
        )
    bottoms: dict[int, float] = {}
    for line, texts, rule in boxes:
        x, height = MARGIN + line.depth * INDENT, LINE * len(texts) + 8
        middle, is_high = (
            top + height / 2,
            rule and rule.colour == 1 and not summary.names_predictions,
        )
        colour = GREY if rule is None else ORANGE if is_high else BLUE
        if line.depth:
            stem = x - INDENT / 2
            parts.append(_path(f"M{stem} {bottoms[line.depth - 1]}V{middle}H{x}", GREY))
        shape = f'x="{x}" y="{top}" width="{_width(texts):.0f}" height="{height}" rx="5"'
        parts.append(f'<rect {shape} fill="{colour}" fill-opacity=".08" stroke="{colour}"/>')
        parts += (_text(x + 8, top + LINE * n - 1, text) for n, text in enumerate(texts, start=1))
        if rule:
            cells = [f"[{rule.number}]", *map(rule.cells().__getitem__, keys)]
            parts += _cells(left, middle + 4, cells, colour)
        if rule and judged and rule.judged.value is not None:
            low, high = map(across, rule.judged.interval)
            parts += [
                _path(
                    f"M{across(rule.baseline)} {top - 3}v{height + 6}", GREY, 'stroke-dasharray="3"'
                ),
                _path(f"M{low} {middle}H{high}", colour, 'stroke-width="5" opacity=".35"'),
                f'<circle cx="{across(rule.judged.value)}" cy="{middle}" r="4" fill="{colour}"/>',
            ]
        bottoms[line.depth] = top + height
        top += height + 6
    note = f"On {summary.judged_on} rows. Bars are 95% ranges, and dashes the overall figure."
    parts += [_text(MARGIN, top + 14, note, f'fill="{GREY}"')] * bool(judged)
    width = (
        max(start + PLOT * bool(judged), _width([note]), 1.2 * _width([summary.question])) + MARGIN
    )
    size = f'width="{width:.0f}" height="{top + 26:.0f}"'
    view = f'viewBox="0 0 {width:.0f} {top + 26:.0f}"'
    font = 'font-family="monospace" font-size="12" fill="#1b2430"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {view} {font} role="img">'
    ground = f'<title>{escape(title)}</title><rect {size} fill="white"/>'
    return Picture("\n".join([head, ground, *parts, "</svg>"]))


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


def _cells(left: float, y: float, cells: list[str], colour: str) -> list[str]:
    style = f'fill="{colour}" text-anchor="end"'
    return [
        _text(left + end, y, cell, style) for end, cell in zip((28, 104, 178), cells, strict=True)
    ]


def _path(steps: str, colour: str, style: str = "") -> str:
    return f'<path d="{steps}" fill="none" stroke="{colour}" {style}/>'


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'
