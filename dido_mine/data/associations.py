"""What one column or condition says of the outcome, and what a column says of another."""

import math
import shlex
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from dido_mine.data.experiences import Experiences
from dido_mine.objectives.base import Objective
from dido_mine.rules.network import Categories, Numbers, Rows, Rule, Values, ranks_of

LEAKAGE_SHARE = 0.9
MIN_LEAKAGE_CASES, MAX_LEAKAGE_ROWS = 50, 4_000
MAX_LEAKS_NAMED = 5
ALIKE_SHARE = 0.6
MAX_ALIKE_ROWS, MAX_ALIKE_NAMED = 1_000, 3
MAX_BANDS = 64
MIN_IMBALANCE = 0.02


def leakage_notes(seen: Experiences) -> tuple[str, ...]:
    """Of columns that alone all but decide the outcome, and so may be filled in after it."""
    if seen.n_cases.sum() < MIN_LEAKAGE_CASES:
        return ()
    seen = _some(seen, MAX_LEAKAGE_ROWS)
    shares = _explained(seen, {name: _bands(v) for name, v in seen.cases.items()}, seen.strata)
    names = [name for name, share in shares.items() if share > LEAKAGE_SHARE]
    return tuple(
        f"{name} alone all but decides the outcome. If it is known only afterwards, "
        f"give --ignore {shlex.quote(name)}."
        for name in names[:MAX_LEAKS_NAMED]
    )


def alike_columns(
    seen: Experiences, root: Rule, names: Sequence[str]
) -> tuple[tuple[str, tuple[str, ...]], ...]:
    """For some tested columns, the unused ones that mostly tell how their conditions come out."""
    seen, found = _some(seen, MAX_ALIKE_ROWS), []
    unused = {name: _bands(v) for name, v in seen.cases.items() if name not in root.columns}
    for name in names:
        tests = {test for rule in root.walk() for test in rule.conditions if test.column == name}
        answers = np.zeros(len(seen), np.intp)
        for test in tests:
            answers = np.unique(2 * answers + test.matches(seen.cases[name]), return_inverse=True)[
                1
            ]
        shares = _explained(seen, unused, answers)
        alike = sorted(
            (n for n in shares if shares[n] > ALIKE_SHARE), key=lambda n: -round(shares[n], 6)
        )
        found += [(name, tuple(alike[:MAX_ALIKE_NAMED]))] * bool(alike)
    return tuple(found)


def unbalanced_columns(seen: Experiences, arms: Numbers, are_counts: bool) -> tuple[str, ...]:
    """The columns in which two groups differ by more than chance, and by enough to matter."""
    gaps, weights = {}, seen.weights / seen.weights.max()
    n_cases = seen.weights.sum() if are_counts else weights.sum() ** 2 / (weights @ weights)
    for name, values in seen.cases.items():
        bands = _bands(values)
        bands = (
            bands if isinstance(values, Categories) else ranks_of(bands // 8 - 1.0 * (bands == 0))
        )
        shares = (
            np.array([np.bincount(bands, weights * (arms == arm)) for arm in (0, 1)])
            / weights.sum()
        )
        expected = np.outer(shares.sum(axis=1), shares.sum(axis=0))
        if (degrees := shares.shape[1] - 1) and expected.all():
            # Wilson and Hilferty's normal score for a chi-square.
            ratio = n_cases * ((shares - expected) ** 2 / expected).sum() / degrees
            score = (np.cbrt(ratio) - 1 + 2 / 9 / degrees) / math.sqrt(2 / 9 / degrees)
            gap = abs(np.diff(shares / shares.sum(axis=1, keepdims=True), axis=0)).sum() / 2
            if math.erfc(score / math.sqrt(2)) / 2 < 0.01 / len(seen.cases) and gap > MIN_IMBALANCE:
                gaps[name] = score
    return tuple(sorted(gaps, key=lambda name: -gaps[name]))


def condition_credits(
    seen: Experiences, root: Rule, objective: Objective
) -> tuple[tuple[float, ...], ...]:
    """Each division's conditions' shares: by what each explains alone, and what it adds last."""
    places, credits = root.route(seen.cases, len(seen)), []
    for division in root.divisions():
        tests, shares = division.exception.conditions, np.ones(1)
        if tests[1:]:
            rows = np.flatnonzero((division.whole.start <= places) & (places < division.whole.stop))
            passes = np.array([test.matches(seen.cases[test.column][rows]) for test in tests])
            gain = partial(_gain, seen.strata[rows], seen.weights[rows], objective)
            others = (np.delete(passes, place, axis=0).all(axis=0) for place in range(len(tests)))
            added = gain(passes.all(axis=0)) - np.array(list(map(gain, others)))
            shares = added.clip(0) + list(map(gain, passes)) + 1e-12
        credits.append(tuple((shares / shares.sum()).tolist()))
    return tuple(credits)


def _gain(strata: Rows, weights: Numbers, objective: Objective, taken: Any) -> float:
    impurity, n_strata = objective.impurity, len(objective.strata)
    sums: Any = (np.bincount(strata, weights * rows, n_strata) for rows in (1, taken))
    whole, part = sums
    return max(0.0, impurity(whole) - impurity(part) - impurity(whole - part))


def _some(seen: Experiences, n_rows: int) -> Experiences:
    if len(seen) <= n_rows:
        return seen
    return seen[np.random.default_rng(0).choice(len(seen), n_rows, replace=False)]


def _bands(values: Values) -> Rows:
    """Categories, or narrow bands of numbers. The missing values are a band too."""
    if isinstance(values, Categories):
        return ranks_of(values)
    ends = np.sort(values)[:: max(5, len(values) // MAX_BANDS)]
    return np.where(np.isnan(values), 0, np.searchsorted(ends, values) + 1)


def _explained(seen: Experiences, columns: dict[str, Rows], answers: Rows) -> dict[str, float]:
    """For each column, how much less often answers differ within its bands than between any rows.

    A case is no evidence for itself, or any column of unique values would explain everything.
    """
    if np.ptp(answers) == 0:
        return {}
    weights = seen.weights / seen.weights.sum()
    own = weights / np.maximum(1, seen.n_cases)
    baseline: Numbers = 1 - np.bincount(answers, weights).astype(np.float64)[answers]

    def explained(bands: Rows) -> float:
        cells = bands * (answers.max() + 1) + answers
        whole, alike = (np.bincount(keys, weights)[keys] for keys in (bands, cells))
        differing = np.divide(whole - alike, whole - own, out=baseline.copy(), where=whole > own)
        return float(1 - weights @ differing / max(float(weights @ baseline), 1e-300))

    return {name: explained(bands) for name, bands in columns.items()}
