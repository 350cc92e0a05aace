"""What `find` asks of the search, in the kernels' terms."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dido_mine.data.experiences import Experiences
from dido_mine.learn.encoding import Bins, Encoding
from dido_mine.learn.evidence import Evidence
from dido_mine.learn.kernels.layout import ANY_VALUE, Goal
from dido_mine.learn.policy import rank_of, unordered
from dido_mine.learn.settings import Task
from dido_mine.rules.network import Mask


def goal_of(evidence: Evidence, task: Task) -> Goal:
    """For rows that are counted by their `table_weights`."""
    if not task.given.is_list:
        return Goal()
    settings, policy, rows = task.settings, task.policy, evidence.rows
    exposures, totals = task.objective.amounts()
    weights = evidence.table_weights
    counts = np.bincount(rows.strata, weights, len(totals))
    shares = counts / counts.sum()
    base, usual_exposure = shares @ totals / (shares @ exposures), shares @ exposures
    excesses = totals - base * exposures
    spread = math.sqrt(shares @ excesses**2) or 1.0
    excesses /= spread
    each = np.column_stack(
        [np.ones(len(totals)), exposures / usual_exposure, excesses, excesses**2]
    )
    goal = Goal(np.vstack([each, counts @ each]))
    if policy.max_share is not None:
        capacity = policy.max_share * float(counts.sum())
        goal = goal._replace(reward=settings.catch_reward, capacity=capacity)
    if (rate := policy.min_rate) is not None:
        unevenness = weights**2 @ (evidence.boosts[rows.strata] / rows.weights) / counts.sum()
        grouping = max(evidence.design_effects.values(), default=1)
        noise = math.sqrt(evidence.dispersion * grouping * unevenness)
        goal = goal._replace(
            reward=settings.catch_reward,
            target=float((rate - base) * usual_exposure / spread),
            variance=float(rate * (1 - rate) / spread**2) if task.objective.ARE_CLASSES else 1.0,
            luck=(settings.luck + settings.extra_luck) * noise,
            luck_of_length=settings.luck_of_length * noise,
        )
    return goal


def with_goal(evidence: Evidence, rows: Mask, task: Task) -> tuple[Experiences, Goal]:
    """Some of the rows to search on, and the goal in terms of their strata and weights.

    A row with a hundred copies is one piece of evidence, but takes a hundred places in the
    capacity. So such rows are laid out twice, and the goal counts the strata of the second set.
    """
    goal, some = goal_of(evidence, task), evidence.rows if rows.all() else evidence.rows[rows]
    if not task.given.is_list:
        return some, goal
    if some.table_weights is None:
        return some, goal._replace(strata=goal.strata / np.append(evidence.boosts, 1)[:, None])
    weights, strata = evidence.table_weights[rows], some.strata + len(evidence.boosts)
    again = replace(some, strata=strata, frequencies=weights * some.probabilities)
    return some + again, goal._replace(strata=np.vstack([0 * goal.strata[:-1], goal.strata]))


def mark_monotone(encoding: Encoding, monotone: Mapping[str, str]) -> None:
    """Give each monotone column its safest and its riskiest code."""
    for name, scale, column in zip(encoding.names, encoding.scales, encoding.columns, strict=True):
        if name not in monotone:
            continue
        low, high = 0, scale.n_codes - 1
        if not isinstance(scale, Bins):
            ranks = [rank_of(name, label) for label in scale.labels]
            if len(set(ranks)) < len(ranks):
                raise unordered(name)
            # A value that these rows lack is in no test's list.
            low, high = (ranks.index(r) if r in ranks else ANY_VALUE for r in (False, True))
        column["safe"], column["risky"] = (low, high) if monotone[name] == "up" else (high, low)
