"""Comparing two groups: first rules for the outcome's level, then a score for the difference."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from sqlglot import exp

from dido_connectors.errors import DidoError, option
from dido_mine.data.associations import unbalanced_columns
from dido_mine.data.experiences import Experiences
from dido_mine.data.table import TableDomain
from dido_mine.learn.loop import Progress, learn_table
from dido_mine.learn.settings import Task
from dido_mine.metrics.differences import mix_and_rates
from dido_mine.metrics.moments import EXCESS, EXPOSURE, N_SUMS, WEIGHT, squared_residuals
from dido_mine.objectives.base import Objective
from dido_mine.objectives.means import Differences, Means, excess_over, limited
from dido_mine.rules.history import GroupComparison
from dido_mine.rules.network import Categories, Numbers, Rule
from dido_mine.rules.sql import literal

LEVEL_CONDITIONS = 31
"""So that an outcome of 0 or 1 has no more scores than can have a band each."""
PRIOR_ROWS = 20
MAX_SLOPES = 30
BALANCE_ROWS = 20_000


def compare_groups(
    domain: TableDomain, task: Task, progress: Progress
) -> tuple[TableDomain, Objective, GroupComparison]:
    """The domain and the objective for learning differences, and why the groups differ overall.

    Taking the level away first keeps a column that raises the outcome in both groups from
    passing for a finding, and leaves less noise.
    """
    means, measures = task.objective, domain.measures
    assert isinstance(means, Means) and measures is not None and measures.arm is not None
    free = dict.fromkeys(["max_rules", "max_rule_conditions", "min_rule_rows"])
    options = replace(task.options, max_conditions=LEVEL_CONDITIONS, ladder=False, **free)  # type: ignore[arg-type]
    effort = task.effort * task.settings.level_effort
    level_task = replace(task, options=options, effort=effort, given=Rule())
    root, _, _ = learn_table(domain, level_task, progress)
    by_arm = Differences(means.origin)
    levels = domain.with_design_effects(domain.count(root, by_arm), by_arm)

    control, others = levels.learned[:, :N_SUMS], levels.learned[:, N_SUMS:]
    sizes = np.array([side[:, EXPOSURE].sum() for side in (control, others)])
    if not sizes.all():
        problem = f"All the rows of one group of {option('versus')} are held out."
        raise DidoError(f"{problem} Try {option('holdout', 0)}.")
    sample, arms, outcomes = domain.read_arms(BALANCE_ROWS)
    unbalanced = unbalanced_columns(sample, arms, domain.repeats.are_cases)
    sloping = () if measures.exposure else unbalanced[:MAX_SLOPES]
    trend = _trend(domain, root, sample, arms, outcomes, sloping)
    difference = _change_among_like_rows(control, others) - trend.mix
    exposures = (control + others)[:, EXPOSURE].clip(1e-300)
    baselines = ((control + others)[:, EXCESS] - difference * others[:, EXPOSURE]) / exposures
    expected = domain.expression_of(root, (means.origin.mean + baselines - trend.means).tolist())
    expected = reduce(add, trend.terms, expected)
    residual = excess_over(measures, expected + measures.arm * exp.paren(literal(difference)))
    # A row counts the more, the rarer its group is among like rows.
    rows = (control + others)[:, WEIGHT]
    shares = rows * others[:, EXPOSURE] / exposures + PRIOR_ROWS * sizes[1] / sizes.sum()
    shares /= rows + PRIOR_ROWS
    # Where the outcome varies more, luck makes larger differences, so the search sees them scaled.
    spreads = _spreads(control + others) / np.sqrt(shares * (1 - shares))
    if_control, if_other = (
        domain.expression_of(root, (factors / spreads).tolist())
        for factors in (-1 / (1 - shares), 1 / shares)
    )
    score = exp.paren(residual * exp.case().when(measures.arm.eq(1), if_other).else_(if_control))
    scored = domain.by_score(score)
    assert scored.bands is not None
    least, most = (scored.bands.mean + limit for limit in scored.bands.limits)
    bounded = limited(score, (least, most)) * domain.expression_of(root, spreads.tolist())
    objective = Differences(replace(means.origin, difference=difference), scored.bands, bounded)
    estimates = by_arm.metrics(levels).estimates(
        levels.learned + levels.held_out, levels.design_effects
    )
    mix, rates, reach, overlap = mix_and_rates(estimates)
    comparison = GroupComparison(mix + trend.mix, rates - trend.mix, reach, overlap, unbalanced)
    return scored, objective, comparison


class _Trend(NamedTuple):
    """Straight lines in the columns that the groups differ in, which rules follow only in steps."""

    terms: list[exp.Expr]
    means: Numbers
    """Of their sum, in each level rule."""
    mix: float
    """What they explain of the groups' difference within those rules."""


def _trend(
    domain: TableDomain,
    root: Rule,
    sample: Experiences,
    arms: Numbers,
    outcomes: Numbers,
    names: Sequence[str],
) -> _Trend:
    rules, weights = root.route(sample.cases, len(sample)), sample.weights / sample.weights.sum()
    columns, expressions = [], []
    for name in names:
        values = sample.cases[name]
        if isinstance(values, Categories) or name in sample.times or not np.isfinite(values).any():
            continue
        low, middle, high = np.quantile(values[np.isfinite(values)], [1e-3, 0.5, 1 - 1e-3]).tolist()
        columns.append(np.nan_to_num(values, nan=middle).clip(low, high))
        value = exp.Coalesce(this=domain.column(name), expressions=[literal(middle)])
        expressions.append(limited(value, (low, high)))
    if not columns:
        return _Trend([], np.zeros(root.n_rules), 0.0)

    def means(values: Numbers) -> Numbers:
        totals, sizes = (np.bincount(rules, w, root.n_rules) for w in (weights * values, weights))
        return totals / sizes.clip(1e-300)

    outcomes = outcomes.clip(*np.quantile(outcomes, [1e-3, 1 - 1e-3]))
    arm, outcome, *within = (
        (v - means(v)[rules]) * weights**0.5 for v in (arms, outcomes, *columns)
    )
    lengths = np.array([np.linalg.norm(each) or 1.0 for each in (arm, *within)])
    slopes = (np.linalg.lstsq(np.array([arm, *within]).T / lengths, outcome, 1e-6)[0] / lengths)[1:]
    terms: list[exp.Expr] = [
        each * exp.paren(literal(slope))
        for each, slope in zip(expressions, slopes.tolist(), strict=True)
    ]
    return _Trend(terms, means(slopes @ columns), float(arm @ (slopes @ within) / lengths[0] ** 2))


def _change_among_like_rows(control: Numbers, others: Numbers) -> float:
    """The mean of the level rules' differences, each weighted by how well it is known."""
    first, second = control[:, EXPOSURE], others[:, EXPOSURE]
    if not (first * second).any():  # The columns tell the groups wholly apart.
        return float(
            others[:, EXCESS].sum() / second.sum() - control[:, EXCESS].sum() / first.sum()
        )
    sizes = (first + second).clip(1e-300)
    changes = (others[:, EXCESS] * first - control[:, EXCESS] * second) / sizes
    return float(changes.sum() / (first * second / sizes).sum())


def _spreads(sums: Numbers) -> Numbers:
    """Each rule's standard deviation, drawn toward that of them all.

    Where the outcome hardly varies, differences of no practical size would otherwise look large.
    """
    squares, weights = np.array(list(map(squared_residuals, sums))), sums[:, WEIGHT]
    pooled = squares.sum() / weights.sum() or 1.0
    return np.sqrt(np.maximum(pooled / 2, (squares + PRIOR_ROWS * pooled) / (weights + PRIOR_ROWS)))
