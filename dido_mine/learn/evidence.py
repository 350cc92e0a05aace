"""What rows are worth as evidence, given how they were drawn, copied, weighted and grouped."""

import math
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from dido_mine.data.experiences import Experiences
from dido_mine.learn.settings import Settings, Task
from dido_mine.rules.network import Categories, Numbers, Rows, Rule, Values, ranks_of

MAX_CONTRASTS = 4


@dataclass(frozen=True)
class Evidence:
    rows: Experiences
    """To search on. Each weighs as many independent cases as it stands for..."""
    boosts: Numbers
    """...times this factor for its stratum."""
    scales: Numbers
    """The table's weight for one independent case of each stratum."""
    dispersion: float
    """How far drawing inflates a residual's variance. Penalties rise with it."""
    design_effects: dict[str, float]
    """How far groups inflate the variance of a comparison by each column, where they do."""

    @property
    def table_weights(self) -> Numbers:
        """How much of the table each row stands for, on the scale of the cases."""
        rows = self.rows
        cases = rows.weights / self.boosts[rows.strata]
        if rows.table_weights is None:
            return cases
        return rows.table_weights * cases.sum() / rows.table_weights.sum()

    def counts(self, root: Rule) -> Numbers:
        """(rules, strata): the weights that the search sees."""
        return self.rows.tabulate(root, len(self.boosts), self.rows.weights)[0]


def as_evidence(seen: Experiences, theory: Rule, task: Task) -> Evidence:
    """A rare stratum is drawn whole and has no dispersion, so its rows are made heavier to match.

    Otherwise the noise of the common strata would forbid its rules.
    """
    objective, n_strata = task.objective, len(task.objective.strata)
    rows, scales = _as_cases(seen, n_strata, task.settings)
    effects = {}
    if seen.groups is not None:
        groups = np.unique(seen.groups, return_inverse=True, equal_nan=False)[1]
        inflation, correlation = _agreement_in_groups(rows, groups, theory, task)
        if correlation > task.settings.group_correlation:
            units = seen.n_cases / np.bincount(groups, seen.n_cases)[groups]
            rows, scales = _as_cases(replace(seen, units=units), n_strata, task.settings)
        else:
            # Kloek's formula. A patient's age is seen once however many visits there are, while
            # each visit's dose is news.
            for name, values in rows.cases.items():
                effects[name] = 1 + (inflation - 1) * _correlation(values, groups, rows.n_cases)
    if rows.probabilities.min() == 1:
        return Evidence(rows, np.ones(n_strata), scales, 1.0, effects)
    tables = rows.tabulate(theory, n_strata, rows.weights, rows.weights / rows.probabilities)
    whole, drawn = (objective.variances(theory, tables[0], table) + 1e-9 for table in tables)
    dispersion = float(drawn.sum() / whole.sum())
    boosts = np.maximum(1, dispersion * whole / drawn * task.settings.reweights_rare)
    rows = replace(rows, frequencies=rows.frequencies * boosts[rows.strata])
    return Evidence(rows, boosts, scales, dispersion, effects)


def _as_cases(seen: Experiences, n_strata: int, settings: Settings) -> tuple[Experiences, Numbers]:
    """Rows whose frequencies count independent cases, and each stratum's weight for one case."""
    if seen.units is None:
        return seen, np.ones(n_strata)
    # Classes may have been oversampled one by one, but the bands of a number are weighed together.
    cases, strata = seen.units.copy(), seen.strata * (seen.outcomes is None)
    for stratum in np.unique(strata):
        rows = strata == stratum
        cases[rows] *= _trimmed(seen.frequencies[rows], seen.units[rows], settings)
    totals, counted = (np.bincount(strata, each, n_strata) for each in (seen.frequencies, cases))
    usual = np.full(n_strata, totals.sum() / counted.sum())
    scales = np.divide(totals, counted, out=usual, where=counted > 0)
    seen = replace(seen, table_weights=seen.weights)
    if seen.probabilities.min() == 1:
        return replace(seen, frequencies=cases), scales
    # A thin draw meets few of a row's copies, so the rows drawn at each rate keep their total.
    rates = np.unique(seen.probabilities, return_inverse=True)[1] * n_strata + strata
    totals, counted = (np.bincount(rates, each)[rates] for each in (seen.frequencies, cases))
    stands_for = totals / counted / seen.probabilities / scales[strata]
    frequencies, probabilities = cases * stands_for.clip(max=1), 1 / stands_for.clip(1)
    return replace(seen, frequencies=frequencies, probabilities=probabilities), scales


def _trimmed(weights: Numbers, units: Numbers, settings: Settings) -> Numbers:
    """What each case of these rows counts for: about 1, or less if it is much lighter than most.

    So heavy rows still matter most, but none can make a rule alone.
    """
    each = weights / units
    order = np.argsort(-each, kind="stable")
    n_heavy = np.searchsorted(weights[order].cumsum(), settings.trimmed_share * weights.sum())
    limit = each[order[min(len(order) - 1, max(int(n_heavy), settings.min_trimmed))]]
    shares = (np.minimum(each, limit) / limit).clip(1e-6)
    return shares * (units @ shares) / (units @ shares**2)


def _agreement_in_groups(
    rows: Experiences, groups: Rows, theory: Rule, task: Task
) -> tuple[float, float]:
    """How far groups inflate the variance of summed residuals, and the correlation behind that."""
    [counts] = rows.tabulate(theory, len(task.objective.strata), rows.weights)
    rules, n_cases, found = theory.route(rows.cases, len(rows)), rows.n_cases.clip(1), [(1.0, 0.0)]
    for contrast in islice(task.objective.contrasts(counts, task.random), MAX_CONTRASTS):
        means = counts @ contrast / counts.sum(axis=1).clip(1e-300)
        residuals = rows.weights * (contrast[rows.strata] - means[rules])
        none = (residuals**2 / n_cases).sum()
        actual, full = ((np.bincount(groups, r) ** 2).sum() for r in (residuals, abs(residuals)))
        if full > 1.01 * none:
            found.append((actual / none, (actual - none) / (full - none)))
    return max(found)


def _correlation(values: Values, groups: Rows, n_cases: Numbers) -> float:
    """1 if a column is constant within each group, and 0 if it varies there as much as anywhere."""
    is_nominal, n_cases = isinstance(values, Categories), n_cases.clip(1)
    codes = ranks_of(values)

    def variance(within: Rows) -> float:
        sizes = np.bincount(within, n_cases)
        if is_nominal:
            cells = np.unique(within * len(codes) + codes, return_inverse=True)[1]
            spread = 1 - np.bincount(cells, n_cases)[cells] / sizes[within]
        else:
            spread = (codes - (np.bincount(within, n_cases * codes) / sizes)[within]) ** 2
        return float(n_cases @ spread / max(1, sizes.sum() - len(sizes)))

    total = variance(0 * groups)
    return max(0.0, 1 - variance(groups) / total) if total else 0.0


def shrinkage(root: Rule, evidence: Evidence, task: Task) -> tuple[float, ...]:
    """For each division, the share of its difference that predictions should leave out.

    The search keeps the conditions that happened to look best, so a difference is overstated, the
    more so the less it stands out from the noise. Those weak rules also come and go between fits.
    """
    counts, impurity = evidence.counts(root) / evidence.boosts, task.objective.impurity
    residuals = np.array(list(map(impurity, counts)))
    # Where little is left to explain, weak-looking differences are true ones.
    noise = math.sqrt(residuals.sum() / max(impurity(counts.sum(axis=0)), 1e-300))
    shares = []
    for exception, *sides in root.divisions():
        taken, left, whole = (impurity(counts[side].sum(axis=0)) for side in sides)
        variance = residuals[sides[-1]].sum() / max(counts[sides[-1]].sum(), 1e-300)
        size = sum(c.size * evidence.design_effects.get(c.column, 1) for c in exception.conditions)
        luck = task.settings.shrinkage * size * noise * variance
        shares.append(float(luck / (luck + max(0.0, whole - taken - left))) if luck else 0.0)
    return tuple(shares)
