"""The objective: all that depends on what kind of answer the rules give.

An objective sorts rows into *strata*, within which they are alike in outcome. For classes, each
class is a stratum; for a number, a narrow band would be. The learner draws and counts rows by rule
and stratum, and leaves it to the objective to say what such counts mean.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from sqlglot import exp

from dido_mine.metrics.summary import Metrics, Predictions
from dido_mine.rules.network import Group, Label, Network, Numbers, Rule

MIN_WEIGHT = 1e-7
"""The search keeps counts by adding and subtracting, so an empty one may hold rounding error."""


class Measures(NamedTuple):
    """A row's numbers in SQL, for a target that is averaged."""

    outcome: exp.Expr
    exposure: exp.Expr | None
    arm: exp.Expr | None
    """0 in the control group and 1 in the other, if two are compared."""


class Bands(NamedTuple):
    """The strata of a numeric outcome."""

    place: exp.Expr
    """A row's band."""
    totals: Numbers
    exposures: Numbers
    """(bands,): the outcome and the exposure of an average row. Extreme outcomes are limited."""
    mean: float
    limits: tuple[float, float]
    """Of a row's excess over what `mean` expects of it."""
    lowest: float


class Loss(Protocol):
    """What the search minimises. It is a NamedTuple of arrays, whose method numba compiles."""

    def of_leaf(self, counts: Numbers, leaf: int) -> float:
        """In nats, for the rows whose weight in each stratum is `counts[leaf]`."""


class Objective(Protocol):
    """Below, `counts` are (rules, strata) weights, and `sums` are what `accumulate` gives."""

    ESTIMATOR: ClassVar[str]
    """The public name of the scikit-learn estimator."""
    ARE_CLASSES: ClassVar[bool]
    """Otherwise the strata are bands of one number, whose noise must be learned with the rules."""

    @property
    def strata(self) -> tuple[Label, ...]:
        """The values that the target has, once its column has recoded it."""

    @property
    def usual_conditions(self) -> int:
        """The cap on conditions where the user sets none."""

    def values(self, measures: Measures) -> list[exp.Expr]:
        """What the engine sums besides the rows' weights, if the target is averaged."""
        return []

    def accumulate(self, groups: Sequence[Group], n_rules: int) -> Numbers:
        """(rules, sums): what a model keeps of the engine's sums by rule and stratum."""

    def weights(self, sums: Numbers) -> Numbers:
        """The weight of each rule's rows."""

    def loss(self, error_penalty: float, scales: Any = None, counts: Any = None) -> Loss:
        """The negative log-likelihood, plus `error_penalty` for each wrong prediction.

        `scales` is the table's weight for each one that the search counts, in each stratum.
        `counts` are those of the rules so far, which show how noisy the outcome is.
        """

    def impurity(self, counts: Numbers) -> float:
        """The sum of squared residuals of some rows, given their weight in each stratum."""

    def amounts(self) -> tuple[Numbers, Numbers]:
        """(strata,) twice: a row's exposure and its outcome, whose sums give the printed rate."""

    def prominence(self, totals: Numbers) -> Numbers:
        """(strata,): rules whose rows have more of this come first. `totals` are the strata's."""

    def surprise(self, root: Rule, counts: Numbers) -> Numbers:
        """(rules, strata): the size of a row's residual, by which curiosity draws rows."""

    def variances(self, root: Rule, counts: Numbers, weights: Numbers) -> Numbers:
        """(strata,): squared residuals under `counts`, summed with (rules, strata) `weights`."""

    def contrasts(self, counts: Numbers, random: np.random.Generator) -> Iterator[Numbers]:
        """Quantities in which pockets may stand out. Each gives every stratum from 0 to 1."""

    def score(self, shares: Numbers) -> tuple[float, float]:
        """The accuracy and uncertainty of a `Score`, from counts that add up to 1."""

    def predictions(self, network: Network) -> Predictions: ...

    def decisions(self, network: Network) -> Sequence[Label]:
        """What each rule says of a row, in terms that another fit may or may not share."""
        return self.predictions(network).labels

    def metrics(self, network: Network) -> Metrics: ...


def shrinkage_offsets(network: Network, sums: Numbers, weights: Numbers) -> Numbers:
    """(rules, sums): what to take off each rule's means, for the luck in choosing its conditions.

    Each exception gives up a share of how far its two sides lie from the rows that reach it.
    """
    offsets = np.zeros_like(sums)
    for division, share in zip(network.root.divisions(), network.shrinkage or (), strict=False):
        if not (weights[division.taken].any() and weights[division.left].any()):
            continue
        mean = sums[division.whole].sum(axis=0) / weights[division.whole].sum()
        for side in (division.taken, division.left):
            offsets[side] += share * (sums[side].sum(axis=0) / weights[side].sum() - mean)
    return offsets


def rule_means(root: Rule, totals: Numbers, weights: Numbers) -> Numbers:
    """A given rule may have no rows, and then has the mean of those that reach it."""
    means = np.full(len(totals), totals.sum() / weights.sum())
    for whole in (division.whole for division in root.divisions()):
        if weights[whole].any():
            means[whole] = totals[whole].sum() / weights[whole].sum()
    return np.divide(totals, weights, out=means, where=weights > 0)


def fixed(root: Rule, labels: Iterable[Label]) -> list[Label]:
    """What the rules predict, given what their rows say."""
    rules = zip(root.walk(), labels, strict=True)
    return [label if rule.then is None else rule.then for rule, label in rules]


def falling(network: Network, rates: Numbers, weights: Numbers) -> Numbers:
    """The rates of a list, pooled wherever one would exceed another above it.

    A row that comes to satisfy one more rule then never loses by it. The user's first rules keep
    their own rates, unless they test a monotone column.
    """
    if not network.shortlist:
        return rates
    monotone = dict(network.shortlist.monotone).keys()
    is_free = [r.is_given and monotone.isdisjoint(r.columns) for r in network.root.exceptions]
    first, pooled = [*is_free, False].index(False), rates.copy()
    starts: list[int] = []
    for place in range(first, len(rates)):
        starts.append(place)
        while starts[1:] and pooled[starts[-2]] < pooled[place]:
            starts.pop()
            pool = slice(starts[-1], place + 1)
            pooled[pool] = np.average(rates[pool], weights=weights[pool] + 1e-9)
    return pooled
