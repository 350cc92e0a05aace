"""The course of a run, measured as in figure 4 of the 1993 paper."""

import math
from statistics import fmean

from dido_mine.exploration.theory import Theory
from dido_mine.exploration.worlds import World
from dido_mine.export import chart

WINDOW = 20
"""The error rate is that of the latest so many experiments."""


class Curves:
    def __init__(self, world: World) -> None:
        self._world = world
        self._scores: list[float] = []
        self._uncertainties: list[float] = []
        self._errors: list[bool] = []
        self._previous: Theory | None = None

    def add(self, theory: Theory) -> None:
        """Measure the theory that follows one more experiment."""
        if self._previous:
            operation, row, outcome = theory.record[-1]
            (expected,) = self._previous.predict(operation, self._world.domain.objects.iloc[[row]])
            self._errors.append(expected != outcome)
        self._scores.append(self._world.exam(theory))
        self._uncertainties.append(theory.uncertainty)
        self._previous = theory

    def svg(self, title: str) -> str:
        errors, bits = self._errors, self._uncertainties
        rates = [100 * fmean(errors[:n][-WINDOW:] or [0]) for n in range(len(errors) + 1)]
        panels = [
            chart.Panel("Exam score (of 100 random questions)", self._scores, 100),
            chart.Panel("Mean uncertainty of the rules (bits)", bits, math.ceil(max(*bits, 1))),
            chart.Panel(f"Error rate on the latest {WINDOW} experiments (%)", rates, 100),
        ]
        return chart.render(title, "Experiments", panels)
