"""The main job: from a source to a model."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from dido_connectors.errors import DidoError
from dido_connectors.sources import open_table
from dido_mine.data.infer_schema import expecting_uses
from dido_mine.data.table import TableDomain, prepare
from dido_mine.data.target import reported_place
from dido_mine.exploration.classic.tables import learn_classic
from dido_mine.learn.kernels.compiling import warm_up
from dido_mine.learn.search.limits import NO_LIMIT, Limits
from dido_mine.learn.search.stages import Goal
from dido_mine.learn.tables.curiosity import Sampling
from dido_mine.learn.tables.learner import TableLearner
from dido_mine.model import Model
from dido_mine.recipe import recipe
from dido_mine.rules.conditions import Label
from dido_mine.rules.network import Network
from dido_mine.settings import Method, require_choice, require_number, require_whole

CONDITIONS_PER_OUTCOME = 16
MAX_ROWS, MAX_CELLS = 120_000, 20_000_000
"""The default row budget is the smaller that these allow."""

ClassWeight = Literal["balanced"] | Mapping[Label, float] | None


def fit(
    source: Any,
    target: str,
    *,
    table: str | None = None,
    query: str | None = None,
    where: str | None = None,
    header: bool = True,
    encoding: str | None = None,
    key: Sequence[str] = (),
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    keep: Sequence[str] = (),
    cut: Sequence[float] | str = (),
    positive: Label | None = None,
    weight: str | None = None,
    class_weight: ClassWeight = None,
    max_conditions: int | Literal["auto"] | None = "auto",
    max_rules: int | None = None,
    max_rule_conditions: int | None = None,
    min_rule_rows: int | None = None,
    max_rows: int | None = None,
    method: Method = "search",
    sampling: Sampling = "curiosity",
    effort: float = 1.0,
    holdout: float = 0.2,
    group: str | None = None,
    test_where: str | None = None,
    seed: int = 0,
    ladder: bool = True,
    progress: Callable[[str], None] | None = None,
) -> Model:
    """Learn rules that predict `target`, from a file, a database, or pandas, Arrow or Spark data.

    The options are those of `dido-mine fit`. Besides, `class_weight` says what missing each
    outcome costs, `ladder` also tries other sizes for the record, and `progress` is told of each
    step.
    """
    # Taken first and whole, so that no option can be left out of the recipe.
    arguments = dict(locals())
    if max_conditions != "auto":
        require_whole("max_conditions", max_conditions, 0, optional=True)
    require_whole("max_rules", max_rules, 1, optional=True)
    require_whole("max_rule_conditions", max_rule_conditions, 1, optional=True)
    require_whole("min_rule_rows", min_rule_rows, 1, optional=True)
    require_whole("max_rows", max_rows, 100, optional=True)
    require_whole("seed", seed, 0)
    require_choice("method", method, Method)
    require_choice("sampling", sampling, Sampling)
    require_number("effort", effort, 0.01, 1001, "a number from 0.01 to 1000")
    require_number("holdout", holdout, 0, 1, "a share of at least 0 and below 1")
    report = progress or (lambda _: None)
    report("Reading")
    key = _listed(key)
    with open_table(
        source,
        table=table,
        query=query,
        where=where,
        header=header,
        encoding=encoding,
        key=key,
        expect=expecting_uses(target, categorical, numeric, query),
    ) as opened:
        schema, domain = prepare(
            opened,
            target,
            ignore=[*_listed(ignore), *key],
            categorical=_listed(categorical),
            keep=_listed(keep),
            numeric=_listed(numeric),
            cut=cut if isinstance(cut, str) else np.ravel(cut).tolist(),
            positive=positive,
            weight=weight,
            group=group,
            test_where=test_where,
            holdout=holdout,
            seed=seed,
        )
        warm_up()
        costs = _costs(class_weight, domain)
        if max_conditions == "auto":
            max_conditions = CONDITIONS_PER_OUTCOME * len(domain.outcomes)
        scaled_costs = np.array(costs) / max(costs) if costs else np.ones(len(domain.outcomes))
        limits = Limits(
            conditions=NO_LIMIT if max_conditions is None else min(int(max_conditions), NO_LIMIT),
            rules=min(max_rules or NO_LIMIT, NO_LIMIT),
            conditions_per_rule=max_rule_conditions or Limits.conditions_per_rule,
            min_rows=min_rule_rows or 0,
        )
        goal = Goal(scaled_costs, limits, effort, np.random.default_rng(seed), ladder)
        max_rows = max_rows or min(MAX_ROWS, MAX_CELLS // max(1, len(schema.features)))
        if method == "classic":
            tally, history = learn_classic(domain, goal, max_rows, sampling, report)
        else:
            tally, history = TableLearner(domain, goal, max_rows, sampling, report).learn()
        outcomes = domain.outcomes
        reported = None if positive is None else reported_place(positive, schema.target, outcomes)
        network = Network(tally.root, outcomes, tally.learned, tally.held_out, costs, reported)
        network = replace(network, inflation=domain.inflation(network))
        schema = domain.learned_schema(network.root)
    return Model(schema, network, replace(history, **recipe(arguments, fit.__kwdefaults__ or {})))


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _costs(class_weight: ClassWeight, domain: TableDomain) -> tuple[float, ...] | None:
    if class_weight is None:
        return None
    if class_weight == "balanced":
        # A share below the least ordinary float would have an infinite cost.
        totals = np.where(domain.totals > 1e-300 * domain.totals.max(), domain.totals, 0.0)
        return tuple(float(totals.mean() / total) if total else 1.0 for total in totals)
    if not isinstance(class_weight, Mapping):
        raise DidoError(f"class_weight must be 'balanced' or a mapping, not {class_weight!r}.")
    unknown = [outcome for outcome in class_weight if outcome not in domain.outcomes]
    # A fold of a cross-validation may lack an outcome, so a spare key alone is no mistake.
    if unknown and any(outcome not in class_weight for outcome in domain.outcomes):
        raise DidoError(f"class_weight names {unknown[0]!r}, not one of {list(domain.outcomes)}.")
    costs = tuple(float(class_weight.get(outcome, 1.0)) for outcome in domain.outcomes)
    if not any(costs) or not all(0 <= cost < math.inf for cost in costs):
        raise DidoError("class_weight must hold finite numbers, zero or more, and not all zero.")
    return costs
