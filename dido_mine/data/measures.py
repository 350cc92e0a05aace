"""A target that is averaged: its value, exposure and arm in SQL, and its bands."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sqlglot import exp

from dido_connectors.errors import DidoError, listed, option
from dido_connectors.table import Table
from dido_mine.data.apply_schema import expressions
from dido_mine.data.categories import as_label
from dido_mine.data.frames import drawn_numbers
from dido_mine.data.target import find_outcome
from dido_mine.objectives.base import Bands, Measures
from dido_mine.objectives.means import limited
from dido_mine.options import FitOptions
from dido_mine.rules.network import Label, Numbers
from dido_mine.rules.schema import MAX_OUTCOMES, Column, Schema, Versus
from dido_mine.rules.sql import literal

MAX_SIZE = 1e50
"""Larger numbers count as infinite, since their cubes must be summed."""
SAMPLED_ROWS = 150_000
MIN_BANDS, MAX_BANDS = 16, 64
MAX_EXACT_BANDS, FINE_BANDS = 128, 512
MAX_SET_ASIDE = 0.01
RATE_BANDS, EXPOSURE_BANDS = 10, 10


def with_versus(table: Table, schema: Schema, arms: Column, options: FitOptions) -> Schema:
    """The schema with the groups to compare, and the outcome to count if the target has classes."""
    assert options.versus is not None
    found = list(_counts(table, arms))
    if len(found) < 2:
        problem = f"{option('versus')} needs two values of {arms.name!r}."
        raise DidoError(f"{problem} It has {listed(map(str, found))}.")
    control = find_outcome(options.versus[1], found, f"{arms.name} value")
    versus = Versus(arms, control, tuple(value for value in found if value != control))
    target = schema.target
    if target.nominal:
        counts = _counts(table, target, schema.weight)
        if options.positive is None and len(counts) != 2:
            problem = f"The target {target.name!r} has the values {listed(map(str, counts))}."
            raise DidoError(f"{problem} To compare the rate of one, give {option('positive')}.")
        rarer = min(reversed(counts), key=counts.__getitem__)
        given = options.positive
        target = replace(
            target, positive=rarer if given is None else find_outcome(given, [*counts])
        )
    return replace(schema, target=target, versus=versus)


def _counts(table: Table, column: Column, weight: str | None = None) -> dict[Label, float]:
    weights = [Column(weight, "number", nominal=False)] if weight else []
    value, *its_weight = expressions(table, [column, *weights]).values()
    groups = table.count([value], next(iter(its_weight), None), MAX_OUTCOMES + 2)
    if len(groups) > MAX_OUTCOMES:
        raise DidoError(
            f"Column {column.name!r} has too many values to compare. Make groups of them."
        )
    is_text = column.kind == "text"
    return {v if is_text else as_label(v): total or 0 for v, _, total in groups if v is not None}


def measures_of(table: Table, schema: Schema) -> Measures:
    """The outcome is NULL in every row that must be skipped."""
    columns, target = expressions(table, schema.outcome_columns), schema.target
    outcome, exposure, arm = columns[target.name], None, None
    if target.positive is not None:
        outcome = _one_if(outcome.eq(literal(target.binary_labels[1])))
    usable: list[exp.Expr] = [exp.Abs(this=outcome.copy()) < literal(MAX_SIZE)]
    if schema.exposure:
        exposure = exp.paren(columns[schema.exposure])
        usable += [exposure > literal(0.0), exposure < literal(MAX_SIZE)]
    if schema.versus:
        arm = _one_if(
            exp.paren(columns[schema.versus.column.name]).neq(literal(schema.versus.control))
        )
        usable.append(arm > literal(-1.0))
    if exposure is not None:
        finite = exp.case().when(usable[0], outcome)
        for name, lowest in zip(
            (schema.exposure, target.name),
            table.summarize([exp.Min(this=v.copy()) for v in (exposure, finite)]),
            strict=True,
        ):
            if lowest is not None and lowest < 0:
                problem = f"Column {name!r} holds {lowest:g}, but a rate needs zero or more."
                raise DidoError(
                    f"{problem} Correct such rows, or drop them with {option('where')}."
                )
    return Measures(exp.case().when(exp.and_(*usable), exp.cast(outcome, "DOUBLE")), exposure, arm)


def _one_if(test: exp.Expr) -> exp.Expr:
    """1, 0 or NULL."""
    return exp.cast(exp.cast(test, "INT"), "DOUBLE")


class _Scale(NamedTuple):
    """Bands that widen from the median toward the tails, with one more beyond each limit."""

    centre: float
    spread: float
    low: float
    step: float
    n_bands: int

    @classmethod
    def of(
        cls, values: Numbers, weights: Numbers, limits: tuple[float, float], n_bands: int
    ) -> _Scale:
        order = np.argsort(values)
        centre = float(values[order[np.searchsorted(weights[order].cumsum(), weights.sum() / 2)]])
        spread = float(np.average(abs(values.clip(*limits) - centre), weights=weights)) or 1.0
        low, high = (math.asinh((limit - centre) / spread) for limit in limits)
        # A little room, so that a value at a limit is never in doubt between two bands.
        step = (high - low + 2e-6) / (n_bands - 2)
        return cls(centre, spread, low - 1e-6 - step, step, n_bands)

    def places(self, values: Numbers) -> Any:
        steps = (np.arcsinh((values - self.centre) / self.spread) - self.low) / self.step
        return np.floor(steps).clip(0, self.n_bands - 1).astype(np.intp)

    def place(self, value: exp.Expr) -> exp.Expr:
        centre, low = (exp.paren(literal(number)) for number in (self.centre, self.low))
        bent = exp.Anonymous(
            this="ASINH", expressions=[(exp.paren(value) - centre) * literal(1 / self.spread)]
        )
        steps = exp.Floor(this=(bent - low) * literal(1 / self.step))
        return exp.cast(limited(steps, (0, self.n_bands - 1)), "INT")

    @property
    def middles(self) -> Numbers:
        return self.centre + self.spread * np.sinh(
            self.low + self.step * (np.arange(self.n_bands) + 0.5)
        )


def bands_of(table: Table, measures: Measures, weight: exp.Expr | None, name: str) -> Bands:
    """Strata for a numeric outcome, set by a sample of it. The search sees each band's mean."""
    outcome, exposure, _ = measures
    is_known = outcome.is_(exp.null()).not_()
    wanted = [is_known, *([weight > 0] if weight else [])]
    extremes = exp.Min(this=outcome.copy()), exp.Max(this=outcome.copy())
    n_rows, lowest, highest = table.summarize([exp.Count(this=outcome.copy()), *extremes])
    if not n_rows:
        needs = "a value and an exposure" if exposure else "a value"
        raise DidoError(f"No row has {needs} for the target {name!r}. Choose another column.")
    if lowest == highest and exposure is None:
        raise DidoError(
            f"The target {name!r} is always {lowest:g}, so there is nothing to explain."
        )
    if n_rows > SAMPLED_ROWS:
        wanted.append(table.row_hash(salt=1) < literal(SAMPLED_ROWS / n_rows))
    asked = {"y": outcome, "e": exposure or literal(1.0), "w": weight or literal(1.0)}
    values, exposures, weights = drawn_numbers(table.draw(asked, exp.and_(*wanted))).values()
    if not len(values) or not 0 < weights.max() < math.inf:
        raise DidoError("Each row needs a finite weight, and some must be above zero.")
    weights = weights / weights.max()
    mean = float(weights @ values / (weights @ exposures))
    if exposure is not None and not highest:
        raise DidoError(f"The target {name!r} is always 0, so there is nothing to explain.")

    # No single row may be far more extreme than all the others, or it would become a rule.
    excesses = values - mean * exposures
    limits = _limits(excesses, weights, is_cost=exposure is not None)
    if limits[0] == limits[1]:
        limits = (lowest - mean, highest - mean)
    values = mean * exposures + excesses.clip(*limits)
    if exposure is None:
        # Sums are measured from a mean that no outlier has moved, so that they keep their digits.
        shift = float(np.average(excesses.clip(*limits), weights=weights))
        mean = mean + shift
        excesses = excesses - shift
        limits = (limits[0] - shift, limits[1] - shift)
        ends, n_values = (mean + limits[0], mean + limits[1]), len(np.unique(values))
        n_bands = int(np.clip(math.sqrt(n_values), MIN_BANDS, MAX_BANDS))
        scale = _Scale.of(
            values, weights, ends, FINE_BANDS if n_values <= MAX_EXACT_BANDS else n_bands
        )
        place, places = scale.place(outcome), scale.places(mean + excesses)
        middles = scale.middles.clip(values.min(), values.max())
        if n_values <= MAX_EXACT_BANDS:
            # Few values get a band each. Pooled, they would have a bias that large tables show.
            met, places = np.unique(places, return_inverse=True)
            nearest = np.searchsorted((met[1:] + met[:-1]) / 2, np.arange(FINE_BANDS)).tolist()
            listing = exp.Array(expressions=list(map(literal, nearest)))
            place = exp.Var(this=table.sql(exp.Bracket(this=listing, expressions=[place])))
            middles = middles[met]
        usual = middles, np.ones(len(middles))
    else:
        rates = (mean * exposures + excesses) / exposures
        by_rate = _Scale.of(rates, weights * exposures, _limits(rates, weights, True), RATE_BANDS)
        by_size = _Scale.of(exposures, weights, _limits(exposures, weights, True), EXPOSURE_BANDS)
        rate = exp.Div(this=outcome.copy(), expression=exposure.copy())
        place = by_rate.place(rate) * by_size.n_bands + by_size.place(exposure)
        places = by_rate.places(rates) * by_size.n_bands + by_size.places(exposures)
        sizes = np.tile(by_size.middles.clip(exposures.min(), exposures.max()), RATE_BANDS)
        usual = (
            np.minimum(by_rate.middles.clip(0).repeat(by_size.n_bands) * sizes, values.max()),
            sizes,
        )
    shares = np.bincount(places, weights, len(usual[0]))
    totals, units = (
        np.divide(
            np.bincount(places, weights * each, len(shares)), shares, out=default, where=shares > 0
        )
        for each, default in zip((values, exposures), usual, strict=True)
    )
    return Bands(exp.case().when(is_known, place), totals, units, mean, limits, float(lowest))


def _limits(values: Numbers, weights: Numbers, is_cost: bool) -> tuple[float, float]:
    """The least and the greatest, once a few different values are set aside at each end.

    A value that many rows share, such as 0, is never set aside.
    """
    distinct, places = np.unique(values, return_inverse=True)
    masses = np.bincount(places, weights) / weights.sum()
    n_few = math.log2(len(distinct)) / 2
    if is_cost:
        n_few = max(n_few, 0.01 * np.count_nonzero(distinct > 0))
    low, high = (
        int(np.searchsorted(side.cumsum(), MAX_SET_ASIDE)) for side in (masses, masses[::-1])
    )
    return float(distinct[min(low, int(n_few))]), float(distinct[-1 - min(high, int(n_few))])
