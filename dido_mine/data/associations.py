"""What one column says of the outcome, which may be a leak, and what it says of another column."""

import shlex
from collections.abc import Sequence

import numpy as np

from dido_mine.data.experiences import Experiences
from dido_mine.rules.network import Categories, Numbers, Rows, Rule, Values

LEAKAGE_SHARE = 0.9
MIN_LEAKAGE_CASES, MAX_LEAKAGE_ROWS = 50, 4_000
MAX_LEAKS_NAMED = 5
ALIKE_SHARE = 0.6
MAX_ALIKE_ROWS, MAX_ALIKE_NAMED = 1_000, 3
MAX_BANDS = 64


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


def _some(seen: Experiences, n_rows: int) -> Experiences:
    if len(seen) <= n_rows:
        return seen
    return seen[np.random.default_rng(0).choice(len(seen), n_rows, replace=False)]


def _bands(values: Values) -> Rows:
    """Categories, or narrow bands of numbers. The missing values are a band too."""
    if isinstance(values, Categories):
        return np.unique(values.codes, return_inverse=True)[1]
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
        return float(1 - weights @ differing / max(weights @ baseline, 1e-300))

    return {name: explained(bands) for name, bands in columns.items()}
