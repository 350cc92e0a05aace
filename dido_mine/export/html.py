"""The report, which is one page with no scripts or requests, and the table for a notebook."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
lazy from jinja2 import Environment, PackageLoader, StrictUndefined

from dido_mine.export.pictures import (
    BLUE,
    FAINT,
    GUIDE,
    ORANGE,
    Axis,
    Dot,
    Series,
    plot,
    range_axis,
    ticks,
)
from dido_mine.export.sql import as_sql
from dido_mine.formatting import (
    TERMINAL_CONTROL,
    amount,
    percent,
    plural,
    printable,
    quoted,
    value_words,
)
from dido_mine.metrics.summary import Curve, Point, RuleSummary, Summary
from dido_mine.rules.network import Condition, IsMissing, Rule
from dido_mine.rules.printing import Term, condition_words, definition_words, with_ranges
from dido_mine.rules.simplify import definitions

MAX_SQL_NUMBERS = 12_000
"""The SQL lists the numbers of each rule's prediction. Many more would swell the page."""
MAX_MARKS = 24
"""The most dots in a chart that are labelled or drawn apart."""
_BLUE_HUE, _GOLDEN_ANGLE = 255, 137.5
"""Steps of this many degrees keep any number of hues apart. The first step gives orange."""


class Figure(NamedTuple):
    title: str
    caption: str
    svg: str


class Section(NamedTuple):
    title: str
    sentences: Sequence[str]
    table: Sequence[Sequence[str]] = ()
    """Its headings, and then its rows."""
    words: int = 1
    """The place of the column that has words and not figures."""


class Box(NamedTuple):
    """In the picture of the network: a rule that decides, or a premise over further boxes."""

    keyword: str
    conditions: tuple[Condition, ...]
    rows: float
    rule: RuleSummary | None = None
    branches: tuple[Box, ...] = ()


def as_html(summary: Summary, dialect: str, table: str) -> str:
    has_sql = summary.predictions.numbers.size <= MAX_SQL_NUMBERS
    return _page(
        "report.html",
        summary,
        definitions=definitions(summary.schema, summary.root),
        ranked=sorted(summary.rules, key=lambda rule: -rule.rank),
        fixed={n for n, rule in enumerate(summary.root.walk(), start=1) if rule.then is not None},
        tree=_box(summary.root, "Start", iter(summary.rules)),
        axis=range_axis(summary),
        checks=list(_checks(summary)),
        curves=list(map(_curve, summary.curves)),
        sql=as_sql(summary, dialect, table) if has_sql else "",
        dialect=dialect,
    )


def as_page(title: str, finding: str, is_alarm: bool, sections: Sequence[Section]) -> str:
    """A page of sentences and tables, in the report's style."""
    return _rendered(
        "page.html", title=title, finding=finding, is_alarm=is_alarm, sections=sections
    )


def as_notebook_table(summary: Summary) -> str:
    return _page("notebook.html", summary, words=definition_words(summary.schema, summary.root))


def _page(template: str, summary: Summary, **context: Any) -> str:
    @cache
    def phrase(condition: Term) -> tuple[str, bool]:
        """The page writes "or missing" as a mark."""
        or_missing = not isinstance(condition, IsMissing) and condition.or_missing
        bare = condition.replace(or_missing=False) if or_missing else condition
        return condition_words(bare, summary.schema.levels), or_missing

    return _rendered(template, **vars(summary) | context, heading=summary.heading, phrase=phrase)


def _rendered(template: str, **context: Any) -> str:
    page = _environment().get_template(template).render(context)
    # The SQL may hold a name's control characters, which would act on a terminal.
    return TERMINAL_CONTROL.sub(lambda found: f"&#{ord(found[0])};", page)


@cache
def _environment() -> Any:
    environment = Environment(
        loader=PackageLoader("dido_mine.export"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters: Any = (amount, percent, plural, printable, quoted, value_words, hue)
    filters += (with_ranges,)
    environment.filters |= {function.__name__: function for function in filters}
    return environment


def hue(colour: int) -> int:
    return round(_BLUE_HUE + _GOLDEN_ANGLE * colour) % 360


def _box(rule: Rule, keyword: str, remaining: Iterator[RuleSummary]) -> Box:
    if not rule.exceptions:
        its = next(remaining)
        return Box(keyword, rule.conditions, its.record["rows"], its)
    boxes = [_box(e, "else if" if n else "if", remaining) for n, e in enumerate(rule.exceptions)]
    boxes.append(_box(Rule(), "else", remaining))
    return Box(keyword, rule.conditions, sum(box.rows for box in boxes), None, tuple(boxes))


def _checks(summary: Summary) -> Iterator[Figure]:
    judged = [rule for rule in summary.rules if rule.judged.rows]
    is_compared = summary.judged_on == "held-out" and not summary.history.teaching
    if summary.root.exceptions and is_compared and judged:
        yield _agreement(judged, summary.headings["value"])
    if summary.root.exceptions and summary.gains:
        yield _gains(summary.gains)


def _agreement(rules: Sequence[RuleSummary], name: str) -> Figure:
    most_rows, kind = max(rule.judged.rows for rule in rules), rules[0].judged
    dots = [
        Dot(
            (kind.SCALE * (rule.learned.value or 0), kind.SCALE * (rule.judged.value or 0)),
            str(rule.number) if len(rules) <= MAX_MARKS else "",
            ORANGE if rule.is_weaker else BLUE,
            1.5 + 4.5 * sqrt(rule.judged.rows / most_rows),
        )
        for rule in rules
    ]
    marks = ticks(max(max(dot.point) for dot in dots), min(min(dot.point) for dot in dots))
    x, y = (Axis(f"{name.title()} on {s} rows", marks, kind.UNIT) for s in ("learning", "held-out"))
    return Figure(
        f"Learning against held-out {name}s",
        "Each dot is a rule, sized by its rows. On the dashed line, it did the same on both.",
        plot(x, y, [Series([(marks[0], marks[0]), (marks[-1], marks[-1])], GUIDE)], dots),
    )


def _gains(gains: Mapping[str, Sequence[Point]]) -> Figure:
    curves = {name: [(0, 0), *(100 * np.array(points)).tolist()] for name, points in gains.items()}
    hardest = min(curves, key=lambda name: np.trapezoid(*np.array(curves[name]).T[::-1]))
    bold = curves.pop(hardest)
    lines = [Series([(0, 0), (100, 100)], GUIDE), *(Series(c, FAINT) for c in curves.values())]
    dots = [Dot(point, radius=2.5) for point in bold[1:]] if len(bold) <= MAX_MARKS else []
    titles = "Rows taken, likeliest rules first", "Cases found"
    x, y = (Axis(title, (0, 25, 50, 75, 100), "%") for title in titles)
    subject = (
        f"A line for each of {len(gains)} outcomes. The hardest to find, {hardest}, is bold."
        if curves
        else f"The share of {hardest} that is found by working down the ranking."
    )
    svg = plot(x, y, [*lines, Series(bold)], dots)
    return Figure("Gains", f"{subject} The dashed line is chance.", svg)


def _curve(curve: Curve) -> Figure:
    points = curve.points
    x = Axis(curve.x, ticks(max(x for x, _ in points), least_step=1))
    y = Axis(curve.y, ticks(max(y for _, y in points)), curve.unit)
    dots = [Dot(point) for point in points]
    if curve.chosen is not None:
        dots[curve.chosen] = Dot(points[curve.chosen], "chosen", ORANGE, 5)
    return Figure(curve.title, curve.caption, plot(x, y, [Series(points)], dots))
