"""Numbers: each rule sums an outcome and its exposure, and estimates their ratio.

A mean is the case in which every exposure is 1. A difference is two such ratios.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sqlglot import exp

from dido_mine.metrics.differences import DifferenceMetrics
from dido_mine.metrics.means import MeanMetrics
from dido_mine.metrics.moments import EXCESS, EXPOSURE, LIMITED, N_BEYOND, N_SUMS, WEIGHT, Origin
from dido_mine.metrics.summary import Predictions
from dido_mine.objectives.base import (
    MIN_WEIGHT,
    Bands,
    Measures,
    Objective,
    falling,
    fixed,
    rule_means,
    shrinkage_offsets,
)
from dido_mine.rules.network import Group, Label, Network, Numbers, Rule
from dido_mine.rules.sql import literal

USUAL_CONDITIONS = 16
LEAST_NOISE = 1e-3
N_KNOTS = 4096
SEARCH_SCALE = 1.8
"""The penalty is set for classes, whose errors add about so much to their log loss."""
TAIL = 0.1
FEW_EXTREMES = 10
"""A rule with this many more rows beyond the limits than one keeps half of their excess..."""
MAX_SHARED = 0.02
"""...and all rules share the rest, up to this part of the range between the limits."""


class MeanLoss(NamedTuple):
    """A Bregman divergence: a convex function of each row's value, less that of its leaf's mean."""

    strata: Numbers
    """(strata, 3): a row's exposure, its outcome, and its exposure times that function."""
    curve: Numbers
    """(knots, 3): the function's value, slope and half curvature at even steps from 0 to 1."""
    poisson: float
    """The function also has this multiple of `mean * log(mean)`."""

    def of_leaf(self, counts: Numbers, leaf: int) -> float:
        """Estimating the mean costs one nat, as each rate does for classes."""
        exposure = total = own = 0.0
        for stratum in range(len(self.strata)):
            count = counts[leaf, stratum]
            exposure += count * self.strata[stratum, 0]
            total += count * self.strata[stratum, 1]
            own += count * self.strata[stratum, 2]
        if exposure <= MIN_WEIGHT:
            return 0.0
        mean = max(total / exposure, 1e-300)
        if self.poisson:
            return max(0.0, own - self.poisson * exposure * mean * math.log(mean)) + 1
        steps = min(mean, 1.0) * (len(self.curve) - 1)
        knot = int(steps)
        rest = steps - knot
        value = self.curve[knot, 0] + rest * (self.curve[knot, 1] + rest * self.curve[knot, 2])
        return max(0.0, own - exposure * value) + 1


@dataclass(frozen=True)
class Means(Objective):
    origin: Origin
    bands: Bands | None = field(default=None, compare=False)
    """Needed only for learning."""
    ESTIMATOR, ARE_CLASSES = "DidoRegressor", False

    @property
    def strata(self) -> tuple[Label, ...]:
        return tuple(range(len(self.bands.totals) if self.bands else 1))

    @property
    def usual_conditions(self) -> int:
        return USUAL_CONDITIONS

    def values(self, measures: Measures) -> list[exp.Expr]:
        excess = excess_over(measures, literal(self.origin.mean))
        kept = limited(excess, self.origin.limits)
        is_beyond = exp.cast(excess.neq(kept), "INT")
        return [*_moments(excess, measures), kept, is_beyond]

    def group(self, rule: int, outcome: float) -> Group:
        """The `values` of one row that is in no table, and within the limits."""
        excess = outcome - self.origin.mean
        return Group(
            1, 1.0, (1.0, excess, excess**2, excess**3, excess, 1.0, excess, 0.0), rule=rule
        )

    def accumulate(self, groups: Sequence[Group], n_rules: int) -> Numbers:
        sums = np.zeros((n_rules, N_SUMS))
        for group in groups:
            sums[group.rule - 1] += [group.weight, *group.values]
        return sums

    def weights(self, sums: Numbers) -> Numbers:
        return sums[:, WEIGHT]

    def predictions(self, network: Network) -> Predictions:
        sums, origin = network.learned, self.origin
        exposures, within = sums[:, EXPOSURE], sums[:, LIMITED]
        beyond = sums[:, EXCESS] - within
        repeated = (sums[:, N_BEYOND] - 1).clip(0)
        width, trust = origin.limits[1] - origin.limits[0], repeated / (repeated + FEW_EXTREMES)
        bound = width * repeated**2 / FEW_EXTREMES  # So that one outlier among a few counts little.
        kept = within + np.clip(beyond * trust, -bound, bound)
        most = MAX_SHARED * width * sums[:, WEIGHT].sum()
        rest = np.clip((within + beyond - kept).sum(), -most, most) / exposures.sum()
        own = origin.mean + rule_means(network.root, kept, exposures)
        means = own + rest - shrinkage_offsets(network, kept, exposures)
        means = falling(network, np.maximum(means, (own + origin.lowest) / 2), exposures)
        return self._rounded(network.root, means)

    def _rounded(self, root: Rule, means: Numbers) -> Predictions:
        """To five digits of the outcome's range, so that the exports can be read."""
        low, high = self.origin.limits
        decimals = 5 - math.floor(math.log10(min(high - low, np.ptp(means) or math.inf) or 1))
        labels = fixed(root, (round(mean, decimals) for mean in means.tolist()))
        return Predictions(labels, (), np.empty((len(means), 0)))

    def decisions(self, network: Network) -> Sequence[Label]:
        """Whether it is flagged, or else whether it is above the overall figure."""
        if network.root.is_list:
            return [True] * len(network.root.exceptions) + [False]
        predictions = np.array(self.predictions(network).labels)
        overall = np.average(predictions - predictions[0], weights=self.weights(network.learned))
        return [bool(each > overall) for each in predictions - predictions[0]]

    def metrics(self, network: Network) -> MeanMetrics:
        return MeanMetrics(network, self.origin, self.predictions(network))

    # The rest is for the search, which counts rows by band.

    @cached_property
    def _rows(self) -> tuple[Numbers, Numbers]:
        """Each band's exposure and outcome: a mean from 0 to 1, or a rate on a scale of about 1."""
        assert self.bands is not None
        totals, exposures = self.bands.totals, self.bands.exposures
        if self._is_rate:
            return exposures / exposures.mean(), totals / exposures.mean() / self.bands.mean
        return exposures, (totals - totals.min()) / (np.ptp(totals) or 1)

    @property
    def _is_rate(self) -> bool:
        return self.origin.has_exposure

    def _residuals(self, counts: Numbers) -> Numbers:
        """(rules, strata)"""
        exposures, totals = self._rows
        means = counts @ totals / (counts @ exposures).clip(1e-300)
        return totals - means[:, None] * exposures

    def loss(self, error_penalty: float, scales: Any = None, counts: Any = None) -> MeanLoss:
        """A deviance, divided by the noise that the rules so far leave.

        For a rate it is Poisson's. For a mean it is that of tilting the outcome's own distribution,
        which a long tail does not mislead. The less noise is left, the more squared error counts
        instead, and sooner in the search than in the test of evidence.
        """
        exposures, totals = self._rows
        if self._is_rate:
            # Between Pearson's estimate, which tiny exposures sway, and one that large ones do.
            expected = totals - (residuals := self._residuals(counts))
            weights = counts / (expected + np.average(expected, weights=counts) + 1e-300)
            noise = max(
                (weights * residuals**2).sum() / max((weights * expected).sum(), 1e-300), 1e-6
            )
            poisson = (SEARCH_SCALE if error_penalty else 1) / noise
            own = poisson * totals * np.log((totals / exposures).clip(1e-300))
            return MeanLoss(np.column_stack([exposures, totals, own]), np.zeros((2, 3)), poisson)

        shares = counts.sum(axis=0) / counts.sum()
        variance = max(float(shares @ (totals - shares @ totals) ** 2), 1e-12)
        squares = float((counts * self._residuals(counts) ** 2).sum())
        left = max(LEAST_NOISE, squares / counts.sum() / variance)
        knots = np.linspace(0, 1, N_KNOTS)
        tilts, slopes = _tilts(totals, shares, knots), (knots - shares @ totals) / variance
        share = left**2 if error_penalty else min(1.0, 2.5 * left)
        slopes = (share * tilts + (1 - share) * slopes) * (SEARCH_SCALE if error_penalty else 1)
        slopes = slopes / left / (N_KNOTS - 1)
        values = np.append(0, (slopes[1:] + slopes[:-1]).cumsum() / 2)
        curve = np.column_stack([values, slopes, np.diff(slopes, append=slopes[-1]) / 2])
        places, rest = np.divmod(totals * (N_KNOTS - 1), 1)
        own = (curve[places.astype(np.intp)] * rest[:, None] ** np.arange(3)).sum(axis=1)
        return MeanLoss(np.column_stack([exposures, totals, own]), curve, 0.0)

    def impurity(self, counts: Numbers) -> float:
        _, totals = self._rows
        if not self._is_rate:
            return float(counts @ self._residuals(counts[None])[0] ** 2)
        expected = (totals - self._residuals(counts[None])[0]).clip(1e-300)
        return max(0.0, float(2 * counts @ (totals * np.log(totals.clip(1e-300) / expected))))

    def amounts(self) -> tuple[Numbers, Numbers]:
        assert self.bands is not None
        return self.bands.exposures, self.bands.totals

    def prominence(self, totals: Numbers) -> Numbers:
        return self._residuals(totals[None])[0]

    def surprise(self, root: Rule, counts: Numbers) -> Numbers:
        sizes = abs(self._residuals(counts))
        return sizes / max(np.average(sizes, weights=counts), 1e-300)

    def variances(self, root: Rule, counts: Numbers, weights: Numbers) -> Numbers:
        """The same in every band, since making one heavier would bias the means.

        Every row counts alike: under a long tail, the rows near the middle matter to the loss too.
        """
        return np.full(counts.shape[1], weights.sum())

    def contrasts(self, counts: Numbers, random: np.random.Generator) -> Iterator[Numbers]:
        """The outcome itself, and each of its tails."""
        totals = counts.sum(axis=0)
        excesses = self.prominence(totals)
        yield (excesses - excesses.min()) / (np.ptp(excesses) or 1)
        for order in (np.argsort(-excesses), np.argsort(excesses)):
            tail = np.zeros(len(totals))
            tail[order] = totals[order].cumsum() <= TAIL * totals.sum()
            yield tail

    def score(self, shares: Numbers) -> tuple[float, float]:
        left = sum(map(self.impurity, shares)) / max(self.impurity(shares.sum(axis=0)), 1e-300)
        return 1 - min(1.0, left), min(1.0, left)


def _tilts(values: Numbers, shares: Numbers, means: Numbers) -> Numbers:
    """The exponential tilt that gives a distribution each of these evenly spaced means."""
    is_met = shares > 0
    values, shares = values[is_met], shares[is_met]
    spread = math.sqrt(max(float(shares @ (values - shares @ values) ** 2), 1e-12))
    tilts = np.sinh(np.linspace(-4, 4, 401)) / spread
    logs = np.log(shares) + np.outer(tilts, values)
    tilted = np.exp(logs - logs.max(axis=1, keepdims=True))
    # The tilt is infinite at the extremes, which would overstate what a leaf of zeros gains.
    means = means.clip(values.min() + means[1] / 3, values.max() - means[1] / 3)
    return np.interp(means, np.maximum.accumulate(tilted @ values / tilted.sum(axis=1)), tilts)


@dataclass(frozen=True)
class Differences(Means):
    """The search averages a score whose mean in any set of rows is the difference there."""

    score_of_row: exp.Expr | None = field(default=None, compare=False)
    """A row's part in its rule's difference, beyond the overall one. Needed only for learning."""

    @property
    def _is_rate(self) -> bool:
        return False

    def values(self, measures: Measures) -> list[exp.Expr]:
        assert measures.arm is not None
        moments = _moments(excess_over(measures, literal(self.origin.mean)), measures)
        arm, score = measures.arm, self.score_of_row or literal(0.0)
        return [*moments, score, literal(0.0), arm, *(arm * exp.paren(each) for each in moments)]

    def accumulate(self, groups: Sequence[Group], n_rules: int) -> Numbers:
        """The control group's sums, with the score of both groups, and then the other's."""
        sums = np.zeros((n_rules, 2 * N_SUMS))
        for group in groups:
            sums[group.rule - 1, : N_SUMS + LIMITED] += [group.weight, *group.values]
        sums[:, :LIMITED] -= sums[:, N_SUMS : N_SUMS + LIMITED]
        is_empty = sums[:, WEIGHT] <= 1e-9 * sums[:, N_SUMS + WEIGHT]
        sums[is_empty, :LIMITED] = 0
        return sums

    def weights(self, sums: Numbers) -> Numbers:
        """A rule that lacks either group has no difference, and counts as empty."""
        control, others = sums[:, WEIGHT], sums[:, N_SUMS + WEIGHT]
        return (control + others) * (np.minimum(control, others) > 0)

    def predictions(self, network: Network) -> Predictions:
        sums = network.learned
        exposures, scores = sums[:, EXPOSURE] + sums[:, N_SUMS + EXPOSURE], sums[:, LIMITED]
        excesses = rule_means(network.root, scores, exposures)
        excesses -= shrinkage_offsets(network, scores, exposures)
        return self._rounded(network.root, self.origin.difference + excesses)

    def metrics(self, network: Network) -> DifferenceMetrics:
        return DifferenceMetrics(network, self.origin, self.predictions(network))


def excess_over(measures: Measures, rate: exp.Expr) -> exp.Expr:
    """The outcome less what a rate expects. Sums of such numbers keep their precision."""
    expected = exp.paren(rate)
    return exp.paren(
        measures.outcome - (expected * measures.exposure if measures.exposure else expected)
    )


def _moments(excess: exp.Expr, measures: Measures) -> list[exp.Expr]:
    exposure = measures.exposure or literal(1.0)
    squares = excess * excess
    return [exposure, excess, squares, squares * excess, excess * exposure, exposure * exposure]


def limited(value: exp.Expr, limits: tuple[float, float]) -> exp.Expr:
    above = exp.Anonymous(this="GREATEST", expressions=[value.copy(), literal(limits[0])])
    return exp.Anonymous(this="LEAST", expressions=[above, literal(limits[1])])
