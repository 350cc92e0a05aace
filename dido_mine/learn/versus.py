"""Comparing two groups: first rules for the outcome's level, then a score for the difference."""

from dataclasses import replace

import numpy as np
from sqlglot import exp

from dido_connectors.errors import DidoError, option
from dido_mine.data.associations import unbalanced_columns
from dido_mine.data.table import TableDomain
from dido_mine.learn.loop import Progress, learn_table
from dido_mine.learn.settings import Task
from dido_mine.metrics.differences import mix_and_rates
from dido_mine.metrics.means import EXCESS, EXPOSURE, N_SUMS, WEIGHT, squared_residuals
from dido_mine.objectives.base import Objective
from dido_mine.objectives.means import Differences, Means, excess_over, limited
from dido_mine.rules.network import GroupComparison, Numbers
from dido_mine.rules.sql import literal

LEVEL_CONDITIONS = 31
"""So that an outcome of 0 or 1 has no more scores than can have a band each."""
PRIOR_ROWS = 20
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
    level_task = replace(task, options=options, effort=task.effort * task.settings.level_effort)
    root, _, _ = learn_table(domain, level_task, progress)
    by_arm = Differences(means.origin)
    levels = domain.with_design_effects(domain.count(root, by_arm), by_arm)

    control, others = levels.learned[:, :N_SUMS], levels.learned[:, N_SUMS:]
    sizes = np.array([side[:, EXPOSURE].sum() for side in (control, others)])
    if not sizes.all():
        raise DidoError(f"The learning rows lack one of the groups of {option('versus')}.")
    difference = _change_among_like_rows(control, others)
    exposures = (control + others)[:, EXPOSURE].clip(1e-300)
    baselines = ((control + others)[:, EXCESS] - difference * others[:, EXPOSURE]) / exposures
    expected = domain.expression_of(root, (means.origin.mean + baselines).tolist())
    residual = excess_over(measures, expected + measures.arm * exp.paren(literal(difference)))
    low, high = (float(factor) for factor in sizes.sum() / sizes * [-1, 1])
    score = exp.paren(
        residual * exp.paren(measures.arm * literal(high - low) + exp.paren(literal(low)))
    )

    # Where the outcome varies more, luck makes larger differences, so the search sees them scaled.
    spreads = domain.expression_of(root, _spreads(control + others).tolist())
    scored = domain.by_score(exp.paren(exp.Div(this=score, expression=spreads)))
    assert scored.bands is not None
    least, most = (scored.bands.mean + limit for limit in scored.bands.limits)
    bounded = (
        limited(exp.Div(this=score.copy(), expression=spreads.copy()), (least, most)) * spreads
    )
    objective = Differences(replace(means.origin, difference=difference), scored.bands, bounded)
    estimates = by_arm.metrics(levels).estimates(
        levels.learned + levels.held_out, levels.design_effects
    )
    unbalanced = unbalanced_columns(*domain.read_arms(BALANCE_ROWS))
    return scored, objective, GroupComparison(*mix_and_rates(estimates), unbalanced)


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
    """Each rule's standard deviation, drawn a little toward that of them all."""
    squares, weights = np.array(list(map(squared_residuals, sums))), sums[:, WEIGHT]
    pooled = squares.sum() / weights.sum() or 1.0
    return np.sqrt((squares + PRIOR_ROWS * pooled) / (weights + PRIOR_ROWS))
