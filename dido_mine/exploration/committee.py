"""The committee: unreadable learners that say what a few answers imply for a whole pool.

It chooses the rows to ask about, and it is the teacher that the rules are then fitted to.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits
lazy from sklearn import config_context
lazy from sklearn.tree import DecisionTreeRegressor

from dido_mine.rules.network import Cases, Categories, Mask, Numbers, Rows

type Features = NDArray[np.float32]


@dataclass(frozen=True)
class CommitteeSettings:
    """docs/labelling.md says what the parts are measured to gain."""

    max_categories: int = 24
    """Of one column. The rarer ones share a feature."""
    n_trees: int = 40
    """In each of the two forests."""
    wide: float = 0.6
    """The share of the features from which the second forest chooses a split."""
    kernel_widths: tuple[float, ...] = (0.5, 2.0, 8.0)
    ridges: tuple[float, ...] = (0.003, 0.03, 0.3, 3.0)
    max_kernel_rows: int = 1_000
    trust: float = 0.1
    """How far a member's weight follows its errors on rows that it was not fitted to."""
    n_candidates: int = 10
    """For each row of a batch: the least certain rows, among which unlike ones are chosen."""
    variety: float = 1.0
    """How far a row is passed over for sharing leaves with one that is in the batch."""

    # Fitting rules to it
    max_taught: int = 10_000
    """Rows of the pool."""
    worth: float = 12.0
    """So many rows that the committee has judged count as evidence for each real answer."""
    max_worth: float = 3.0
    """But one row of the pool counts as this many at most."""
    margins: int = 6
    """The steps in which a row is weighted by how sure the committee is of it."""
    effort: float = 0.5


def features_of(cases: Cases, n_rows: int, settings: CommitteeSettings) -> Features:
    """Numbers as their ranks from 0 to 1, and a flag for each common category and for gaps."""
    columns: list[Any] = [np.zeros(n_rows)]
    for values in cases.values():
        if isinstance(values, Categories):
            counts = np.bincount(values.codes + 1)
            common = np.argsort(-counts, kind="stable")[: settings.max_categories]
            common = common[counts[common] > 0]
            columns += [values.codes + 1 == code for code in common[len(common) == 2 :]]
            continue
        ordered, is_gap = np.sort(values[~np.isnan(values)]), np.isnan(values)
        ranks = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, side="right")
        columns.append(np.where(is_gap, 0.5, ranks / max(1, 2 * len(ordered))))
        columns += [is_gap] * bool(is_gap.any())
    return np.ascontiguousarray(np.array(columns, np.float32).T)


class Committee:
    """Two forests and a kernel regression, weighted by how well each foretold the answers."""

    def __init__(
        self,
        features: Features,
        rows: Rows,
        answers: Numbers,
        seed: int,
        settings: CommitteeSettings,
    ) -> None:
        """`answers` has a row for each of `rows`: one number, or a flag for each outcome."""
        self._settings = settings
        self._features = features
        self._rows = rows
        self._answers = answers
        self._random, self._leaves = np.random.default_rng(seed), list[Rows]()
        self._importances = np.zeros(features.shape[1])
        # Among classes, narrow choices make varied trees. A number mostly has a few main causes.
        narrow = "sqrt" if answers.shape[1] > 1 else 1.0
        members = [self._forest("best", narrow), self._forest("random", settings.wide)]
        if len(rows) <= settings.max_kernel_rows:
            # On matrices this small, more threads only wait for each other.
            with threadpool_limits(1, "blas"):
                members.append(self._kernel())
        errors = np.array([((foretold - answers) ** 2).mean() for _, foretold in members]) + 1e-300
        weights = (errors.min() / errors) ** (settings.trust * len(rows))
        self._votes, foretold = (np.array(each) for each in zip(*members, strict=True))
        self.expected: Numbers = np.average(self._votes, axis=0, weights=weights)
        """For each row of the pool, its number or the probability of each outcome."""
        self.foretold: Numbers = np.average(foretold, axis=0, weights=weights)
        """The same for the answered rows, by members that were not fitted to the row."""

    def _forest(self, splitter: str, max_features: Any) -> tuple[Numbers, Numbers]:
        known, answers, n_trees = self._features[self._rows], self._answers, self._settings.n_trees
        votes = np.zeros((len(self._features), answers.shape[1]))
        foretold, n_absent = answers.mean(axis=0) + 0 * answers, np.ones(len(answers))
        # Each row is absent from a quarter of the trees, which then foretell its answer.
        for number in range(n_trees):
            if number % 4 == 0:
                quarters = self._random.permutation(len(answers)) % 4
            is_absent = quarters == number % 4
            seed = int(self._random.integers(2**31))
            tree = DecisionTreeRegressor(
                splitter=splitter, max_features=max_features, random_state=seed
            )
            with config_context(skip_parameter_validation=True):
                tree.fit(known, answers, 1.0 - is_absent, check_input=False)
            leaves = tree.tree_.apply(self._features)
            its = tree.tree_.value[:, :, 0].take(leaves, axis=0)
            votes += its
            foretold[is_absent] += its[self._rows[is_absent]]
            n_absent += is_absent
            self._leaves.append(leaves.astype(np.int32))
            self._importances += tree.tree_.compute_feature_importances()
        return votes / n_trees, (foretold - answers.mean(axis=0)) / (n_absent - 1).clip(1)[:, None]

    def _kernel(self) -> tuple[Numbers, Numbers]:
        """Trees follow a slanted or curved border only in steps, and this follows it smoothly."""
        answers, spreads = self._answers, self._features.std(axis=0) + 0.1
        weights = (self._importances + 1e-9) ** 0.5 / spreads
        scaled = self._features * weights.astype(np.float32)
        scaled /= np.sqrt(2 * scaled.var(axis=0).sum()) + 1e-9
        norms, mean = (scaled**2).sum(axis=1), answers.mean(axis=0)
        distances = norms[:, None] + norms[self._rows] - 2 * scaled @ scaled[self._rows].T
        best: Any = (np.inf,)
        for width in self._settings.kernel_widths:
            values, vectors = np.linalg.eigh(np.exp(-distances[self._rows].astype(float) / width))
            for ridge in self._settings.ridges:
                inverse = vectors / (values.clip(0) + ridge)
                coefficients = inverse @ (vectors.T @ (answers - mean))
                misses = coefficients / (inverse * vectors).sum(axis=1)[:, None]  # Leaving one out.
                if (error := (misses**2).sum()) < best[0]:
                    best = error, width, coefficients, answers - misses
        _, width, coefficients, foretold = best
        votes = mean + np.exp(-distances / np.float32(width)) @ coefficients.astype(np.float32)
        low, high = answers.min(), answers.max()
        return votes.clip(low, high), foretold.clip(low, high)

    def choose(self, is_open: Mask, n_rows: int) -> Rows:
        """The least certain of the open rows, but few that fall in the same leaves."""
        if self.expected.shape[1] == 1:
            doubts = self._votes[..., 0].std(axis=0) + 1e-12
        else:
            second, first = np.sort(self.expected, axis=1)[:, -2:].T
            doubts = (1.001 - first + second) ** 2
        order = self._random.permutation(np.flatnonzero(is_open))
        candidates = order[np.argsort(-doubts[order], kind="stable")]
        candidates = candidates[: self._settings.n_candidates * n_rows]
        leaves = np.array([each[candidates] for each in self._leaves])
        doubts = doubts[candidates]
        chosen = []
        for _ in range(min(n_rows, len(candidates))):
            chosen.append(best := int(doubts.argmax()))
            doubts *= 1.001 - self._settings.variety * (leaves == leaves[:, [best]]).mean(axis=0)
            doubts[chosen] = -1
        return candidates[chosen]
