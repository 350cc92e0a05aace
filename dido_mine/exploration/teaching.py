"""Rules for a whole pool, fitted to what the committee makes of it.

The answered rows will not do alone: they were chosen for lying on borders, so they show neither
how common each kind of row is, nor what is plain.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sqlglot import exp

from dido_mine.data.experiences import Experiences
from dido_mine.exploration.committee import Committee, CommitteeSettings, Features
from dido_mine.learn.loop import revised_fully
from dido_mine.learn.settings import Settings, Task
from dido_mine.metrics.means import Origin
from dido_mine.objectives.base import Bands, Objective
from dido_mine.objectives.classes import Classes
from dido_mine.objectives.means import Means
from dido_mine.options import FitOptions
from dido_mine.rules.network import Label, Network, Numbers, Rows, Rule

N_BANDS = 48
MIN_ANSWERS = 6
SHARPNESSES = np.geomspace(0.5, 4, 13)


@dataclass(frozen=True, eq=False)
class Teacher:
    """Some answers about a pool, and what follows from them."""

    pool: Experiences
    features: Features
    sample: Rows
    """Rows that were drawn evenly from the pool, in random order."""
    rows: Rows
    answers: Any
    """For each of `rows`, its number or the place of its outcome."""
    at_random: Rows
    """The places among those of the rows that were drawn, and not chosen."""
    outcomes: Sequence[Label]
    """Empty if the answers are numbers."""
    seed: int
    settings: CommitteeSettings

    @cached_property
    def _targets(self) -> Numbers:
        return np.eye(len(self.outcomes))[self.answers] if self.outcomes else self.answers[:, None]

    @cached_property
    def committee(self) -> Committee | None:
        """None until there are a few answers, and they differ."""
        if len(self.rows) < MIN_ANSWERS or not np.ptp(self.answers):
            return None
        return Committee(self.features, self.rows, self._targets, self.seed, self.settings)

    @cached_property
    def expected(self) -> Numbers:
        """For each row of the pool, its number or the probability of each outcome."""
        if not (self.committee and self.committee.has_skill):
            return np.tile(self._targets.mean(axis=0), (len(self.pool), 1))
        expected = self.committee.expected
        if self.outcomes:
            # Averaging many members blurs their probabilities, by as much as the answers show.
            foretold, places = self.committee.foretold, range(len(self.rows))
            fits = [
                np.log(_sharpened(foretold, s)[places, self.answers]).sum() for s in SHARPNESSES
            ]
            expected = _sharpened(expected, SHARPNESSES[np.argmax(fits - np.log(SHARPNESSES) ** 2)])
        return expected

    def network(self, cap: Any, expected: Numbers | None = None) -> tuple[Objective, Network]:
        """`expected` takes the committee's place, where the answers follow exact rules."""
        settings, rows = self.settings, self.sample[: self.settings.max_taught]
        n_cases = settings.worth * len(self.rows) if expected is None else 10 * len(rows)
        expected = (self.expected if expected is None else expected)[rows]
        objective, strata, weights = (_as_classes if self.outcomes else _as_numbers)(self, expected)
        seen = replace(
            self.pool[rows], strata=strata, frequencies=weights * n_cases / weights.sum()
        )
        options = FitOptions(None, "", max_conditions=cap, ladder=False)
        learner = Settings() if self.outcomes else Settings().for_numbers()
        task = Task(objective, options, learner, np.random.default_rng(self.seed), settings.effort)
        root = revised_fully(seen[weights > 0], task) if np.ptp(strata) else Rule()

        def sums(places: Rows, targets: Numbers) -> Numbers:
            if isinstance(objective, Means):
                groups = [objective.group(p + 1, y) for p, [y] in zip(places, targets, strict=True)]
                return objective.accumulate(groups, root.n_rules)
            return np.array(
                [np.bincount(places, each, root.n_rules) for each in targets.T], float
            ).T

        places = root.route(self.pool.cases, len(self.pool))
        checked = self.at_random
        held_out = sums(places[self.rows[checked]], self._targets[checked])
        return objective, Network(root, sums(places[rows], expected), held_out)


def _sharpened(probabilities: Numbers, power: float) -> Numbers:
    raised = (probabilities + 0.02 / probabilities.shape[1]) ** power
    return raised / raised.sum(axis=1, keepdims=True)


def _as_classes(teacher: Teacher, expected: Numbers) -> tuple[Objective, Rows, Numbers]:
    """The likeliest outcome, weighted by its lead: what predicting another would cost."""
    ordered = np.sort(np.pad(expected, [(0, 0), (1, 0)]), axis=1)
    steps = teacher.settings.margins  # Few different weights are quick to add up.
    weights = np.ceil(steps * (ordered[:, -1] - ordered[:, -2]) + 1e-9).clip(1, steps)
    return Classes(tuple(teacher.outcomes)), expected.argmax(axis=1), weights


def _as_numbers(teacher: Teacher, expected: Numbers) -> tuple[Objective, Rows, Numbers]:
    values, lowest = expected[:, 0], float(teacher.answers.min())
    ends = np.linspace(values.min(), values.max(), N_BANDS + 1)[1:-1]
    strata = np.unique(np.searchsorted(ends, values), return_inverse=True)[1]
    totals, mean = np.bincount(strata, values) / np.bincount(strata), float(values.mean())
    limits = lowest - mean, float(teacher.answers.max()) - mean
    bands = Bands(exp.null(), totals, np.ones(len(totals)), mean, limits, lowest)
    return Means(Origin(mean, limits, lowest), bands), strata, np.ones(len(values))
