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

from dido_connectors.spelling import Kind
from dido_mine.data.associations import condition_credits
from dido_mine.data.experiences import Experiences
from dido_mine.exploration.committee import Committee, CommitteeSettings, Features, features_of
from dido_mine.exploration.signal import MIN_EVIDENCE, foretelling_evidence, has_signal
from dido_mine.learn.loop import revised_fully
from dido_mine.learn.settings import Settings, Task
from dido_mine.metrics.moments import Origin
from dido_mine.model import Model
from dido_mine.objectives.base import Bands, Objective
from dido_mine.objectives.classes import Classes
from dido_mine.objectives.means import Means
from dido_mine.options import FitOptions
from dido_mine.rules.history import History, Teaching
from dido_mine.rules.network import Label, Network, Numbers, Profile, Rows, Rule, is_missing
from dido_mine.rules.schema import Column, Schema

N_BANDS = 48
MIN_ANSWERS = 6
_NO_CHECKS = np.empty(0, np.intp), np.empty(0, np.intp)
SHARPNESSES = np.geomspace(0.5, 4, 13)


@dataclass(frozen=True, eq=False)
class Teacher:
    """Some answers about a pool, and what follows from them."""

    pool: Experiences
    """Some or all of its rows."""
    n_pool: int
    sample: Rows
    """Rows that were drawn evenly from the pool, in random order."""
    rows: Rows
    answers: Any
    """For each of `rows`, its number or the place of its outcome."""
    outcomes: Sequence[Label]
    """Empty if the answers are numbers."""
    seed: int
    settings: CommitteeSettings
    checks: tuple[Rows, Rows] = _NO_CHECKS
    """Random rows with their answers, by which the rules are judged."""
    n_unforeseen: int = 0
    forecasts: float = 0.0
    """The evidence from any other random rows, which were foretold before they were answered."""

    @cached_property
    def _features(self) -> Features:
        return features_of(self.pool.cases, len(self.pool), self.settings)

    @cached_property
    def has_signal(self) -> bool:
        if not self.committee:
            return False
        if not self.outcomes:  # Rows are not chosen for lying between high and low numbers.
            return foretelling_evidence(self.committee.foretold, self._targets) > MIN_EVIDENCE
        rows, answers = (each[~np.isin(self.checks[0], self.rows)] for each in self.checks)
        flags = np.eye(len(self.outcomes))[answers]
        forecasts = self.forecasts + foretelling_evidence(self.committee.expected[rows], flags)
        scaled = self._features / (self._features.std(axis=0) + 0.1)
        scaled = scaled[self.rows] / (np.sqrt(2 * scaled.var(axis=0).sum()) + 1e-9)
        answered = replace(self.pool[self.rows], strata=self.answers)
        return has_signal(answered, scaled, forecasts, self.seed)

    @cached_property
    def _targets(self) -> Numbers:
        return np.eye(len(self.outcomes))[self.answers] if self.outcomes else self.answers[:, None]

    @cached_property
    def committee(self) -> Committee | None:
        """None until there are a few answers, and they differ."""
        if len(self.rows) < MIN_ANSWERS or not np.ptp(self.answers):
            return None
        return Committee(self._features, self.rows, self._targets, self.seed, self.settings)

    @cached_property
    def expected(self) -> Numbers:
        """For each row of the pool, its number or the probability of each outcome."""
        if not (self.committee and self.has_signal):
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

    def gain(self) -> float | None:
        """What the committee would lose, by its own lights, without a third of the answers."""
        kept = np.random.default_rng(self.seed).random(len(self.rows)) < 2 / 3
        fewer = replace(self, rows=self.rows[kept], answers=self.answers[kept])
        if not (self.committee and self.has_signal and fewer.committee):
            return None
        expected = self.expected[self.sample]
        choices = fewer.committee.expected[self.sample].argmax(axis=1)
        return float((expected.max(axis=1) - expected[range(len(choices)), choices]).mean())

    def model(
        self,
        schema: Schema,
        history: History,
        cap: Any,
        exact: Numbers | None = None,
    ) -> Model:
        """`exact` takes the place of `expected`, where exact rules are known but too many."""
        checks = self.checks
        settings, rows = self.settings, self.sample[: self.settings.max_taught]
        n_cases = settings.max_worth * max(len(rows), 1_000)
        n_cases = min(n_cases, settings.worth * len(self.rows)) if exact is None else n_cases
        expected = (self.expected if exact is None else exact)[rows]
        objective, strata, weights = (_as_classes if self.outcomes else _as_numbers)(self, expected)
        seen = replace(
            self.pool[rows], strata=strata, frequencies=weights * n_cases / weights.sum()
        )
        options = FitOptions(None, "", max_conditions=cap, ladder=False)
        learner = Settings() if self.outcomes else Settings().for_numbers()
        task = Task(objective, options, learner, np.random.default_rng(self.seed), settings.effort)
        root = revised_fully(seen, task) if np.ptp(strata) else Rule()

        places, n_rules = root.route(self.pool.cases, len(self.pool)), root.n_rules
        if isinstance(objective, Means):
            groups = list(map(objective.group, places[rows] + 1, expected[:, 0], strict=True))
            learned = objective.accumulate(groups, n_rules)
        else:
            learned = np.array([np.bincount(places[rows], p, n_rules) for p in expected.T], float).T
        held_out = np.zeros_like(learned)
        np.add.at(held_out, (places[checks[0]], checks[1]), 1)
        sizes, answered = (
            tuple(np.bincount(places[each], minlength=n_rules).tolist())
            for each in (rows, np.union1d(self.rows, checks[0]))
        )
        gaps = tuple((n, int(is_missing(seen.cases[n]).sum())) for n in sorted(root.columns))
        credits = condition_credits(seen, root, objective)
        network = Network(root, learned, held_out, credits=credits, profile=Profile(sizes, gaps))
        teaching = Teaching(
            self.n_pool,
            answered,
            self.n_unforeseen,
            self.gain() if self.outcomes and exact is None else None,
        )
        return Model(schema, objective, network, replace(history, teaching=teaching))


def target_column(name: str, outcomes: Sequence[Label]) -> Column:
    """For outcomes of one type, or for numbers if there are none."""
    if not outcomes:
        return Column(name, "number", nominal=False)
    kind: Kind = "text" if isinstance(outcomes[0], str) else "number"
    return Column(name, "boolean" if isinstance(outcomes[0], bool) else kind, nominal=True)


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
