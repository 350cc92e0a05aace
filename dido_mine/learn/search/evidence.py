"""How much drawn rows can be trusted, when each stands for many."""

from dataclasses import replace

import numpy as np

from dido_mine.data.experiences import Experiences, tabulate
from dido_mine.rules.network import Rule, estimate_rates


def as_evidence(seen: Experiences, theory: Rule, n_outcomes: int) -> tuple[Experiences, float]:
    """The rows to search on, and their dispersion: how far drawing inflates a residual's variance.

    Prices rise with the dispersion. A rare outcome is drawn whole and has none, so its rows are
    made heavier to match. Otherwise the noise of the common outcomes would price its rules out.
    """
    if seen.probabilities.min() == 1:
        return seen, 1.0
    cells = seen.cells(theory, n_outcomes)
    counts = tabulate(cells, seen.weights, theory.n_rules, n_outcomes)
    inflated = tabulate(cells, seen.weights / seen.probabilities, theory.n_rules, n_outcomes)
    rates = estimate_rates(theory, counts)
    plain, drawn = (
        (sums * (1 - rates) ** 2 + (sums.sum(axis=1, keepdims=True) - sums) * rates**2).sum(axis=0)
        + 1e-9
        for sums in (counts, inflated)
    )
    dispersion = float(drawn.sum() / plain.sum())
    emphasis = np.maximum(1, dispersion * plain / drawn)
    return replace(seen, frequencies=seen.frequencies * emphasis[seen.outcomes]), dispersion
