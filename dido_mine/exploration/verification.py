"""Verification: how likely is it that a rule hides where no experiment has looked?

A hidden rule is taken to be a *cell*: one value each of one, two or three columns. An experiment in
the cell would have shown it, or under noise probably would.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from dido_mine.exploration.domain import NO_EFFECT, Experimenter
from dido_mine.learn.encoding import to_codes, to_rule
from dido_mine.learn.kernels.layout import MISSING, Tree
from dido_mine.learn.kernels.tree import locate
from dido_mine.learn.rewording import reword
from dido_mine.rules.network import Mask, Numbers, Rows, Rule

MAX_POOL = 50_000


@dataclass(frozen=True)
class ExplorerSettings:
    """The explorer's constants. docs/exploring.md says what its mechanisms are measured to gain."""

    pool_size: int = 4_096
    near_thresholds: int = 1_000
    max_zooms: int = 3
    """How often a pool is drawn again, with `near_thresholds` more objects at its thresholds."""
    max_values: int = 16
    quantiles: tuple[float, ...] = (0.05, 0.2, 0.4, 0.6, 0.8, 0.95)
    """In cells, rarer categories share a value, and an ordered column has one for each band."""
    max_combinations: int = 60
    priors: tuple[float, ...] = (0.3, 0.8, 0.2)
    """Of a hidden rule of one value within a known rule, of a pair, and of a triple."""
    max_miss: float = 0.02
    """The probability of having missed a rule that may be left in any one cell."""
    mean_triple_miss: float = 0.14
    """The same, on average, for triples, until a rule of `narrow` columns makes others likely."""
    narrow: int = 3
    explained: float = 0.4
    """A rule is so much less likely to hide among objects that another already explains."""
    verified_cells: float = 0.1
    """Under noise, a cell that has been tried enough counts this much in the choice."""
    max_miss_rate: float = 0.91
    """Noise under which one experiment misses a rule more often than this is not waited out."""
    quiet_run: int = 30
    quiet_share: float = 0.4
    """So many of the latest experiments, and this share of all, must have brought no surprise."""
    repeats_lone: bool = True
    repeats_stale: bool = True
    """Whether a rule is tried again if it rests on one experiment, or on old ones alone."""
    change_evidence: float = 6.0
    """Nats for a change under noise, beyond those that it takes to say when the change came."""
    exact_penalty: float = 0.2
    noisy_penalty: float = 1.1
    """For each nat of description: the simplest tree without an error wins, or the likeliest."""
    schedule: tuple[tuple[float, float], ...] = (
        (2.5, 1),
        (1.5, 0.9),
        (1, 0.75),
        (1, 0.45),
        (1, 1e-4),
    )
    """Each step's multiple of the penalty, and its temperature as a share of that."""
    work: float = 12_000
    search_growth: float = 1.06
    """Under noise one surprise means little, so a search waits for this many more experiments."""
    n_rivals: int = 6
    rival_temperature: float = 0.9
    rival_work: float = 5_000
    max_disagreement: float = 0.2
    """Rivals are trees that are nearly as good. Few may disagree on an object not yet tried."""
    checks_after: int = 10
    """After so many quiet experiments, objects are drawn at random where nothing else is left to
    try, and in a large domain every other time."""
    check_level: float = 0.025
    """Half of 5%, since more than one theory may be checked in a run."""
    max_simple: tuple[int, int] = (10, 7)
    """Exact rules with more conditions are doubted: without and with continuous attributes..."""
    recent: int = 24
    max_surprises: float = 0.25
    """...if this share of the recent experiments surprised them, or they outweigh the answers."""
    min_batch: int = 6
    batch_share: float = 0.08
    """The committee then chooses so many experiments at a time, as a share of those made..."""
    random_share: float = 0.15
    """...but for a few at random, which may find what it knows nothing of."""


class Coverage:
    """The cell that an experiment on each object would try, for some combinations of columns."""

    def __init__(self, cells: Rows, weights: Numbers) -> None:
        """`cells` is (combinations, objects). `weights` says how likely a rule is in each cell."""
        self.cells = cells
        self.weights = weights * (np.bincount(cells.ravel(), None, len(weights)) > 0)

    @classmethod
    def of(cls, values: Rows, order: int, most: int, random: np.random.Generator) -> Coverage:
        """For at `most` combinations of `order` columns of the (columns, objects) `values`."""
        n_columns, order = len(values), min(order, len(values))
        chosen = (
            list(combinations(range(n_columns), order))
            if order == 1 or math.comb(n_columns, order) <= most
            else [random.choice(n_columns, order, replace=False) for _ in range(most)]
        )
        cells = np.empty((len(chosen), values.shape[1]), np.intp)
        weights: list[float] = []
        for place, columns in enumerate(chosen):
            keys = (MISSING + 1) ** np.arange(order) @ values[list(columns)]
            distinct, inverse = np.unique(keys, return_inverse=True)
            cells[place] = len(weights) + inverse
            weights += [1 / len(distinct) / len(chosen)] * len(distinct)
        return cls(cells, np.array(weights))

    def within(self, leaves: Rows) -> Coverage:
        """Try every cell inside every rule."""
        distinct, leaves = np.unique(leaves, return_inverse=True)
        return Coverage(self.cells * len(distinct) + leaves, self.weights.repeat(len(distinct)))

    def across(self, background: Mask) -> Coverage:
        """Try every cell once, on a background object if it has one: a known rule may mask it."""
        has_background = np.zeros(len(self.weights), np.bool_)
        has_background[self.cells[:, background]] = True
        counts = background | ~has_background[self.cells]
        return Coverage(np.where(counts, self.cells, len(self.weights)), np.append(self.weights, 0))

    def misses(self, tried: Rows, miss_rate: float) -> Numbers:
        """For each cell, the probability that all its experiments would have missed a rule."""
        counts = np.bincount(self.cells[:, tried].ravel(), minlength=len(self.weights))
        return miss_rate**counts * (self.weights > 0)


class Pool:
    """The objects to choose from: all of a small domain, or a sample of a large one."""

    def __init__(
        self,
        experimenter: Experimenter,
        theory: Rule,
        tried: Rows,
        random: np.random.Generator,
        settings: ExplorerSettings,
    ) -> None:
        """It has the objects already `tried`, and is densest at the thresholds of `theory`."""
        self.settings, n_objects, cases = settings, experimenter.n_objects, experimenter.cases
        size = max(
            settings.pool_size, min(2 * (experimenter.options.max_experiments or 0), MAX_POOL)
        )
        self.sample = random.choice(n_objects, min(size, n_objects), replace=False)
        rows = [self.sample, tried]
        borders = theory.thresholds
        for border in borders if n_objects > settings.pool_size else ():
            # At growing distances, with all the nearest included.
            ranks = np.geomspace(1, n_objects // 50, settings.near_thresholds // len(borders) + 1)
            nearest = np.argsort(np.abs(np.asarray(cases[border.column]) - border.cut))
            rows.append(nearest[ranks.astype(np.intp) - 1])
        self.rows = np.unique(np.concatenate(rows))
        """Each object's position in the domain."""
        self.objects = experimenter.objects[self.rows]
        self.encoding, codes = to_codes(self.objects, theory)
        self.codes = np.pad(codes, [(0, 0), (0, -len(self.rows) % 64)])  # Kernels read whole words.

        values = np.minimum(codes, settings.max_values - 1).astype(np.intp)
        for place, column in enumerate(self.encoding.columns):
            if not column["nominal"] and column["n_codes"] > len(settings.quantiles) + 3:
                edges = np.quantile(codes[place][codes[place] != MISSING], settings.quantiles)
                values[place] = np.searchsorted(edges, codes[place])
        values[codes == MISSING] = MISSING
        most = settings.max_combinations
        self.coverages = [Coverage.of(values, order, most, random) for order in (1, 2, 3)]


class Hypothesis:
    """A tree, what it says of each object in the pool, and what must be tried to believe it."""

    def __init__(self, pool: Pool, tree: Tree) -> None:
        self.pool, self.tree, self.leaves = pool, tree, np.empty(len(pool.rows), np.int64)
        locate(pool.codes, tree.nodes, tree.tests, self.leaves)
        self.predicted = tree.counts.argmax(axis=1)[self.leaves]

    def agrees_with(self, other: Hypothesis) -> bool:
        same = self.pool is other.pool and np.array_equal(self.leaves, other.leaves)
        return same and np.array_equal(self.predicted, other.predicted)

    @cached_property
    def root(self) -> Rule:
        # The side with fewer objects is the exception, wherever the experiments fell.
        sizes = np.bincount(self.leaves, minlength=len(self.tree.nodes))[:, None].astype(float)
        rule = to_rule(self.tree._replace(counts=sizes), self.pool.encoding)
        return reword(rule, self.pool.objects)

    @cached_property
    def has_narrow_rule(self) -> bool:
        codes = self.pool.codes[:, : len(self.leaves)]
        fixed = (np.ptp(codes[:, self.leaves == leaf], axis=1) == 0 for leaf in set(self.leaves))
        return any(columns.sum() >= self.pool.settings.narrow for columns in fixed)

    def assess(self, tried: Rows, miss_rate: float, thorough: bool) -> tuple[bool, Numbers]:
        """Whether enough was tried, and each object's probability of showing a hidden rule."""
        settings, is_verified, scores = self.pool.settings, True, np.zeros(len(self.leaves))
        triples = self._coverages[2]
        required = [*zip(self._coverages, settings.priors, strict=True)]
        if thorough:
            required.append((self._pairs_within, settings.priors[-1]))
        for coverage, prior in required:
            misses = coverage.misses(tried, miss_rate)
            is_met = bool(misses.max(initial=0) <= settings.max_miss)
            if coverage is triples and not thorough:
                # Where rules already explain every object, a narrow one is far less likely.
                mean_miss = float(misses @ triples.weights)
                is_met = not self._background.any() or mean_miss <= settings.mean_triple_miss
            is_verified &= is_met
            # Under noise every cell needs many experiments, and none can be spared for the rest.
            if miss_rate:
                misses[is_met | (misses <= settings.max_miss)] *= settings.verified_cells
            hidden = (coverage.weights * misses).take(coverage.cells).sum(axis=0)
            scores += prior * (1 - miss_rate) * hidden
        is_open = self._background | (miss_rate > 0)
        return is_verified, scores * np.where(is_open, 1, settings.explained)

    @cached_property
    def _background(self) -> Mask:
        """The objects to which nothing happens or, if those are few, the usual thing."""
        shares = np.bincount(self.predicted) / len(self.predicted)
        has_usual = shares[NO_EFFECT] < 0.25 and shares.max() > 0.5
        return self.predicted == (shares.argmax() if has_usual else NO_EFFECT)

    @cached_property
    def _coverages(self) -> list[Coverage]:
        singles, *others = self.pool.coverages
        return [singles.within(self.leaves), *(each.across(self._background) for each in others)]

    @cached_property
    def _pairs_within(self) -> Coverage:
        return self.pool.coverages[1].within(self.leaves)
