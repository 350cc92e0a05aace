"""The report's charts, each with the words that say how to read it."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import sqrt
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from dido_mine.export.chart import BLUE, FAINT, GUIDE, ORANGE, Axis, Dot, Line, Point, plot, ticks
from dido_mine.export.html.rules import Entry
from dido_mine.export.measures.figures import gains, judged_counts, reported_outcome
from dido_mine.formatting import value_words
from dido_mine.rules.network import History, Network, Standing

_MAX_MARKS, _MAX_CURVES = 24, 30
_PERCENT = (0, 25, 50, 75, 100)
_BITS = "Uncertainty (bits)"


class Figure(NamedTuple):
    title: str
    caption: str
    svg: Markup


def checks(network: Network, rules: Sequence[Entry]) -> Iterator[Figure]:
    if not network.root.exceptions:
        return
    if network.held_out.any():
        yield _agreement(rules)
    reported, totals = reported_outcome(network), judged_counts(network).sum(axis=0)
    drawn = np.argsort(-totals)[:_MAX_CURVES].tolist() if reported is None else [reported]
    if drawn := [outcome for outcome in drawn if totals[outcome]]:
        yield _gains(network, drawn)


def sizes(network: Network, history: History) -> list[Figure]:
    if len(history.ladder) < 2:
        return []
    # Wording can shorten the final rules, so their rung is the nearest rather than an equal one.
    size = network.root.n_conditions
    chosen = min(history.ladder, key=lambda rung: abs(rung.n_conditions - size))
    rungs = [_without_rules(network), *(rung for rung in history.ladder if rung.n_conditions)]
    own = next((n for n, rung in enumerate(rungs) if rung is chosen), 0)
    errors = [(rung.n_conditions, 100 * (1 - rung.accuracy)) for rung in rungs]
    bits = [(rung.n_conditions, rung.uncertainty) for rung in rungs]
    return [
        Figure(
            "Error against size",
            "Where the line is flat, more conditions mend few predictions.",
            _course("Conditions", "Wrong predictions", errors, "%", own),
        ),
        Figure(
            "Uncertainty against size",
            "This also falls when a rule changes a rate but not a prediction.",
            _course("Conditions", _BITS, bits, "", own),
        ),
    ]


def rounds(history: History) -> list[Figure]:
    course = list(zip(accumulate(history.draws), history.rounds, strict=False))
    if len(course) < 2:
        return []
    bits = [(drawn, standing.uncertainty) for drawn, standing in course]
    scores = [(drawn, 100 * standing.accuracy) for drawn, standing in course]
    return [
        Figure(
            "Uncertainty against rows drawn",
            "How mixed the outcomes within a rule were after each round.",
            _course("Rows drawn", _BITS, bits),
        ),
        Figure(
            "Accuracy against rows drawn",
            "On the rows drawn so far, weighted back to the table. Early rounds flatter.",
            _course("Rows drawn", "Right predictions", scores, "%"),
        ),
    ]


def _agreement(rules: Sequence[Entry]) -> Figure:
    judged = [rule.figures for rule in rules if rule.figures.judged.rows]
    most_rows = max(rule.judged.rows for rule in judged)
    dots = [
        Dot(
            (100 * (rule.learned.rate or 0), 100 * (rule.judged.rate or 0)),
            str(rule.number) if len(judged) <= _MAX_MARKS else "",
            ORANGE if rule.is_weaker else BLUE,
            1.5 + 4.5 * sqrt(rule.judged.rows / most_rows),
        )
        for rule in judged
    ]
    marks = ticks(max(max(dot.point) for dot in dots))
    x, y = Axis("Rate on learning rows", marks, "%"), Axis("Rate on held-out rows", marks, "%")
    return Figure(
        "Learning against held-out rates",
        "Each dot is a rule, sized by its rows. On the dashed line, it did the same on both.",
        Markup(plot(x, y, [Line([(0, 0), (marks[-1], marks[-1])], GUIDE)], dots)),
    )


def _gains(network: Network, outcomes: Sequence[int]) -> Figure:
    curves = {
        outcome: [
            (0.0, 0.0),
            *((100 * top.rows, 100 * top.cases) for top in gains(network, outcome)),
        ]
        for outcome in outcomes
    }
    hardest = min(curves, key=lambda outcome: np.trapezoid(*np.array(curves[outcome]).T[::-1]))
    label, bold = value_words(network.outcomes[hardest]), curves.pop(hardest)
    lines = [Line([(0, 0), (100, 100)], GUIDE), *(Line(c, FAINT) for c in curves.values())]
    dots = [Dot(point, radius=2.5) for point in bold[1:]] if len(bold) <= _MAX_MARKS else []
    x = Axis("Rows taken, likeliest rules first", _PERCENT, "%")
    y = Axis("Cases found", _PERCENT, "%")
    subject = (
        f"A line for each of {len(outcomes)} outcomes. The hardest to find, {label}, is bold."
        if curves
        else f"The share of {label} found by working down the ranking."
    )
    svg = Markup(plot(x, y, [*lines, Line(bold)], dots))
    return Figure("Gains", f"{subject} The dashed line is chance.", svg)


def _course(
    across: str, up: str, points: Sequence[Point], unit: str = "", own: int | None = None
) -> Markup:
    x = Axis(across, ticks(max(x for x, _ in points), least_step=1))
    y = Axis(up, ticks(max(y for _, y in points)), unit)
    dots = [Dot(p, "chosen", ORANGE, 5) if n == own else Dot(p) for n, p in enumerate(points)]
    return Markup(plot(x, y, [Line(points)], dots))


def _without_rules(network: Network) -> Standing:
    rates = network.learned.sum(axis=0) / network.learned.sum()
    rates = rates[rates > 0]
    return Standing(0, 1, float(rates.max()), float(-rates @ np.log2(rates)))
