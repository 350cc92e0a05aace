"""How well rules predict classes: rates, accuracy, AUC, recall and gains."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dido_mine.formatting import value_words
from dido_mine.metrics.intervals import N_BATCHES, Proportion, proportion_design_effect, unit_weight
from dido_mine.metrics.summary import (
    KEPT_EDGE,
    MIN_JUDGED_ROWS,
    Point,
    Predictions,
    impurity_shares,
)
from dido_mine.rules.network import Group, Label, Network, Numbers, Rows

MIN_JUDGED_CASES = 10
"""To judge a model takes this many rows outside the commonest outcome."""


class Concentration(NamedTuple):
    """The rules numbered `rules` hold these shares of all rows and of the reported outcome."""

    rules: list[int]
    rows: float
    cases: float


@dataclass(frozen=True, eq=False)
class ClassFigures:
    network: Network
    outcomes: Sequence[Label]
    predictions: Predictions
    reported: int | None
    """The place of the outcome that every rate counts. If None, each counts its own prediction."""

    @cached_property
    def _predicted(self) -> Rows:
        places = {outcome: place for place, outcome in enumerate(self.outcomes)}
        return np.array([places[label] for label in self.predictions.labels])

    @cached_property
    def _counted(self) -> Rows:
        """For each rule, the place of the outcome that its rate counts."""
        predicted = self._predicted
        return predicted if self.reported is None else np.full_like(predicted, self.reported)

    @cached_property
    def _totals(self) -> Numbers:
        return (self.network.learned + self.network.held_out).sum(axis=0)

    @cached_property
    def _commonest(self) -> int:
        return int(self.network.learned.sum(axis=0).argmax())

    def _label(self, outcome: int) -> str:
        return value_words(self.outcomes[outcome])

    def estimates(self, sums: Numbers, design_effects: Sequence[float] | None) -> list[Any]:
        return proportions(sums, self._counted, design_effects)

    def estimate(self, sums: Numbers, rules: Sequence[int]) -> Proportion:
        effect = self.network.design_effect(rules, self.network.judged.sum(axis=1))
        return Proportion(float(sums[self._counted[rules[0]]]), float(sums.sum()), effect)

    def design_effects(self, groups: Iterable[Group]) -> tuple[float, ...]:
        labels = self.predictions.labels
        hits, rows = np.zeros((2, len(labels), N_BATCHES))
        by_outcome: dict[Label, Numbers] = defaultdict(lambda: np.zeros(N_BATCHES))
        for group in groups:
            place = group.rule - 1
            by_outcome[group.stratum][group.batch] += group.weight
            rows[place, group.batch] += group.weight
            hits[place, group.batch] += group.weight * (group.stratum == labels[place])
        heaviest = max(map(unit_weight, by_outcome.values()))
        return tuple(
            proportion_design_effect(*its, heaviest) for its in zip(hits, rows, strict=True)
        )

    def importances(self) -> dict[str, float]:
        return impurity_shares(self.network, gini_impurity)

    def accuracies(self, counts: Numbers) -> tuple[float, float]:
        """Of the rules, and of always predicting the commonest outcome of the learning rows."""
        right, total = counts[range(len(counts)), self._predicted].sum(), counts.sum()
        return float(right / total), float(counts[:, self._commonest].sum() / total)

    @cached_property
    def auc(self) -> float | None:
        """The area under the ROC curve of each outcome against the rest, averaged over outcomes."""
        counts, areas = self.network.judged, []
        sizes = counts.sum(axis=1)
        for scores, hits in zip(self.predictions.numbers.T, counts.T, strict=True):
            ranks = np.unique(scores, return_inverse=True)[1]
            cases, others = np.bincount(ranks, hits), np.bincount(ranks, sizes - hits)
            if cases.any() and others.any():
                areas.append(cases @ (others.cumsum() - others / 2) / cases.sum() / others.sum())
        return float(np.mean(areas)) if areas else None

    @cached_property
    def recalls(self) -> dict[str, Proportion]:
        """For each outcome, the share of its rows for which it is predicted."""
        return {
            self._label(k): Proportion(float(rows[self._predicted == k].sum()), float(rows.sum()))
            for k, rows in enumerate(self.network.judged.T)
        }

    @property
    def is_too_small(self) -> bool:
        """Whether the judged rows are too few for the figures to mean much."""
        effects = np.array(self.network.design_effects or 1.0).reshape(-1, 1)
        rows = (self.network.judged / effects).sum(axis=0)
        return bool(rows.sum() < MIN_JUDGED_ROWS or rows.sum() - rows.max() < MIN_JUDGED_CASES)

    def gains(self, outcome: int) -> tuple[Rows, list[Point]]:
        """The rules from the riskiest, and the running shares of all rows and of the outcome."""
        counts = self.network.judged
        order = np.argsort(-self.predictions.numbers[:, outcome], kind="stable")
        rows, cases = counts.sum(axis=1)[order].cumsum(), counts[order, outcome].cumsum()
        shares = np.column_stack([rows / rows[-1], cases / cases[-1]]).tolist() if cases[-1] else []
        return order, list(map(tuple, shares))

    @cached_property
    def concentration(self) -> Concentration | None:
        """The fewest riskiest rules that hold half of the reported outcome, if any stand out."""
        if (outcome := self.reported) is None:
            return None
        order, points = self.gains(outcome)
        base_rate = self.network.learned[:, outcome].sum() / self.network.learned.sum()
        risky = points[:-1][: int((self.predictions.numbers[:, outcome] > base_rate).sum())]
        last = next((n for n, (_, cases) in enumerate(risky) if cases >= 0.5), len(risky) - 1)
        if not risky or risky[last][1] <= risky[last][0]:
            return None
        return Concentration(sorted((order[: last + 1] + 1).tolist()), *risky[last])

    @cached_property
    def _stands_out(self) -> bool:
        """Whether the riskiest rules have more of the outcome than chance and few rows explain."""
        if self.reported is None or self.concentration is None or self.is_too_small:
            return False
        effects = np.array(self.network.design_effects or 1.0).reshape(-1, 1)
        counts = self.network.judged / effects
        inside = counts[np.array(self.concentration.rules) - 1].sum(axis=0)
        sides = (
            Proportion(n[self.reported], n.sum()) for n in (inside, counts.sum(axis=0) - inside)
        )
        return Proportion.p_value(*sides) < 0.05


def gini_impurity(counts: Numbers) -> float:
    total = counts.sum()
    return max(0.0, float(total - counts @ (counts / total))) if total else 0.0


def proportions(
    counts: Numbers, outcomes: Rows, design_effects: Sequence[float] | None
) -> list[Proportion]:
    hits, rows = counts[range(len(counts)), outcomes].tolist(), counts.sum(axis=1).tolist()
    return list(map(Proportion, hits, rows, design_effects or [1.0] * len(rows), strict=True))


def has_weakened(learned: Proportion, learned_base: float, judged: Proportion, base: float) -> bool:
    """Whether a rule lost its edge over the base rate, both in points and in odds.

    Either scale alone would blame a sound rule for a shift of the base rate itself.
    """
    # The learned rate, with its odds moved as the base rate's were.
    hits = learned.total * base * (1 - learned_base)
    rows = hits + (learned.rows - learned.total) * (1 - base) * learned_base
    expected = replace(learned, total=learned.rows * (hits / rows if rows else base))
    kept = (judged.value or 0.0) - base
    edges = (learned.value or 0.0) - learned_base, (expected.value or 0.0) - base
    has_faded = all(kept * edge < KEPT_EDGE * edge**2 for edge in edges)
    # Nor is a rule to blame if its own rate has stayed, and others have moved the base rate.
    return has_faded and all(judged.p_value(other) < 0.05 for other in (expected, learned))
