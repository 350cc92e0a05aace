"""Classification: each rule sums the weight of each outcome, and estimates their rates."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dido_connectors.errors import DidoError, option
from dido_mine.metrics.classification import ClassMetrics, TrialMetrics
from dido_mine.metrics.rates import gini_impurity
from dido_mine.metrics.summary import Predictions
from dido_mine.objectives.base import MIN_WEIGHT, Objective, falling, fixed, shrinkage_offsets
from dido_mine.options import ClassWeight
from dido_mine.rules.network import Group, Label, Network, Numbers, Rule

CONDITIONS_PER_OUTCOME = 16
MAX_SCALE = 1.2


class ClassLoss(NamedTuple):
    costs: Numbers
    """(outcomes,): the loss for a row of each outcome that is predicted wrongly."""

    def of_leaf(self, counts: Numbers, leaf: int) -> float:
        """Log loss finds rare outcomes and true rates; errors keep the borders accurate.

        Plain errors would reward any lucky split of an even leaf, the more so the larger it is. So
        the 4-norm of the counts stands in for the largest count. Each rate to be estimated costs
        one nat, which is what Akaike's criterion says that luck gains.
        """
        total = logs = total_cost = powers = n_rates = 0.0
        for outcome in range(len(self.costs)):
            count = counts[leaf, outcome]
            if count > MIN_WEIGHT:
                total += count
                n_rates += 1
                logs += count * math.log(count)
                total_cost += count * self.costs[outcome]
                powers += (count * self.costs[outcome]) ** 4
        if total == 0.0:
            return 0.0
        errors = total_cost - math.sqrt(math.sqrt(powers))
        return total * math.log(total) - logs + (n_rates - 1) + errors


@dataclass(frozen=True)
class Classes(Objective):
    outcomes: tuple[Label, ...]
    costs: tuple[float, ...] | None = None
    """What missing each outcome costs. It moves predictions, never rates."""
    reported: int | None = None
    """The place of the outcome that the user asked about, of two."""
    ESTIMATOR, ARE_CLASSES = "DidoClassifier", True

    @property
    def strata(self) -> tuple[Label, ...]:
        return self.outcomes

    @property
    def usual_conditions(self) -> int:
        return CONDITIONS_PER_OUTCOME * len(self.outcomes)

    def accumulate(self, groups: Sequence[Group], n_rules: int) -> Numbers:
        """Outcomes that the fit never saw, if there are any, share one more column."""
        places = {outcome: place for place, outcome in enumerate(self.outcomes)}
        counts = np.zeros((n_rules, len(places) + any(g.stratum not in places for g in groups)))
        for group in groups:
            counts[group.rule - 1, places.get(group.stratum, -1)] += group.weight
        return counts

    def weights(self, sums: Numbers) -> Numbers:
        return sums.sum(axis=1)

    def loss(self, error_penalty: float, scales: Any = None, counts: Any = None) -> ClassLoss:
        costs = self._relative_costs / self._relative_costs.max()
        if scales is not None:
            # A scale that is far above the others would let a few cases pay for a rule.
            costs = costs * scales / max(np.median(scales), (costs * scales).max() / MAX_SCALE)
        return ClassLoss(error_penalty * costs)

    def impurity(self, counts: Numbers) -> float:
        return gini_impurity(counts)

    def amounts(self) -> tuple[Numbers, Numbers]:
        places = np.arange(len(self.outcomes))
        return np.ones(len(places)), 1.0 * (places == self.reported)

    def prominence(self, totals: Numbers) -> Numbers:
        """The reported outcome. Among three or more, no rule is the finding."""
        return 1.0 * (np.arange(len(totals)) == self._reported(totals))

    def surprise(self, root: Rule, counts: Numbers) -> Numbers:
        """Summed over a rule's rows, this is its Gini impurity."""
        return 1 - smoothed_rates(root, counts)

    def variances(self, root: Rule, counts: Numbers, weights: Numbers) -> Numbers:
        rates, others = smoothed_rates(root, counts), weights.sum(axis=1, keepdims=True) - weights
        return (weights * (1 - rates) ** 2 + others * rates**2).sum(axis=0)

    def contrasts(self, counts: Numbers, random: np.random.Generator) -> Iterator[Numbers]:
        """Each outcome against the rest, but for the commonest, which only mirrors them."""
        for outcome in random.permutation(np.argsort(-counts.sum(axis=0), kind="stable")[1:]):
            yield 1.0 * (np.arange(len(self.outcomes)) == outcome)

    def score(self, shares: Numbers) -> tuple[float, float]:
        rates = shares / shares.sum(axis=1, keepdims=True)
        entropy = abs(float((shares * np.log2(rates.clip(1e-300))).sum()))
        right = shares[range(len(shares)), (rates * self._relative_costs).argmax(axis=1)]
        return min(1.0, float(right.sum())), entropy

    def predictions(self, network: Network) -> Predictions:
        rates = smoothed_rates(network.root, counts := network.learned)
        if network.shrinkage:
            offsets = shrinkage_offsets(network, counts, self.weights(counts))
            rates = np.maximum(rates - offsets, rates / 2)
            rates /= rates.sum(axis=1, keepdims=True)
        if network.shortlist and self.reported is not None:
            rate = falling(network, rates[:, self.reported], self.weights(counts))
            rates[:, self.reported], rates[:, 1 - self.reported] = rate, 1 - rate
        places = np.argmax(rates * self._relative_costs, axis=1)
        labels = fixed(network.root, (self.outcomes[place] for place in places))
        names = [f"p_{outcome}" for outcome in self.outcomes]
        return Predictions(labels, names, rates)

    def metrics(self, network: Network) -> ClassMetrics:
        reported = self._reported((network.learned + network.held_out).sum(axis=0))
        return ClassMetrics(network, self.outcomes, self.predictions(network), reported)

    def _reported(self, totals: Numbers) -> int | None:
        """Of two outcomes the rarer, unless the user chose the other."""
        if self.reported is None and len(self.outcomes) == 2:
            return 0 if totals[0] < totals[1] else 1
        return self.reported

    @property
    def _relative_costs(self) -> Numbers:
        """Tiny costs would round the rates away. Scaling by a power of two is exact."""
        costs = np.array(self.costs or [1.0] * len(self.outcomes))
        return np.ldexp(costs, -np.frexp(costs.max())[1])


class Trials(Classes):
    """Classes counted among chosen experiments, which are no fair sample of anything."""

    def metrics(self, network: Network) -> TrialMetrics:
        plain = super().metrics(network)
        return TrialMetrics(network, self.outcomes, plain.predictions, None, plain)


def smoothed_rates(root: Rule, counts: Numbers) -> Numbers:
    """The rates among each rule's rows and one more row, which is spread as in the rule around it.

    That row keeps a small pure rule from claiming certainty, and settles ties.
    """
    rates = np.empty_like(counts)
    pending = [(root, 0, counts.sum(axis=0) / counts.sum())]
    while pending:
        rule, place, prior = pending.pop()
        if rule.exceptions:
            whole = counts[place : place + rule.n_rules].sum(axis=0)
            prior = (whole + prior) / (whole.sum() + 1)
        for exception in rule.exceptions:
            pending.append((exception, place, prior))
            place += exception.n_rules
        rates[place] = (counts[place] + prior) / (counts[place].sum() + 1)
    return rates


def misclassification_costs(
    class_weight: ClassWeight, outcomes: Sequence[Label], totals: Numbers
) -> tuple[float, ...] | None:
    """`totals` is the weight of each outcome's learning rows."""
    if class_weight is None:
        return None
    if class_weight == "balanced":
        # A share below the least ordinary float would have an infinite cost.
        totals = np.where(totals > 1e-300 * totals.max(), totals, 0.0)
        return tuple(float(totals.mean() / total) if total else 1.0 for total in totals)
    unknown = [outcome for outcome in class_weight if outcome not in outcomes]
    # A fold of a cross-validation may lack an outcome, so a spare key alone is no mistake.
    if unknown and any(outcome not in class_weight for outcome in outcomes):
        raise DidoError(f"class_weight names {unknown[0]!r}, not one of {list(outcomes)}.")
    costs = tuple(float(class_weight.get(outcome, 1.0)) for outcome in outcomes)
    if not any(costs) or not all(0 <= cost < math.inf for cost in costs):
        raise DidoError(
            f"{option('class_weight')} needs finite numbers, zero or more, not all zero."
        )
    return costs
