"""The main job: from a source to a model."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dido_connectors.errors import IN_COMMAND
from dido_mine.data.associations import alike_columns, condition_credits
from dido_mine.data.holdout import with_units
from dido_mine.data.table import TableDomain, open_domain
from dido_mine.data.target import find_outcome
from dido_mine.exploration.classic.learner import learn_classic
from dido_mine.learn.kernels.compiling import warm_up
from dido_mine.learn.loop import count_rules, first_sample, learn_table
from dido_mine.learn.settings import Settings, Task
from dido_mine.learn.stability import LEFT_OUT, N_REFITS, stability
from dido_mine.learn.versus import compare_groups
from dido_mine.metrics.means import Origin
from dido_mine.metrics.summary import MAX_RANKED
from dido_mine.model import Model
from dido_mine.objectives.base import Objective
from dido_mine.objectives.classes import Classes, misclassification_costs
from dido_mine.objectives.means import Means
from dido_mine.options import FitOptions, takes
from dido_mine.rules.network import Network


@takes(FitOptions)
def fit(options: FitOptions) -> Model:
    """Learn a few rules that predict one column of a table from the others.

    Text, dates and missing values need no preparation. A large source stays where it is: only the
    rows that are drawn for learning come into memory.

    Parameters
    ----------
    {options}

    Returns
    -------
    Model
        The rules, to print, apply, export or save.

    Raises
    ------
    DidoError
        If the source or an option is at fault. The message says what to do.

    Examples
    --------
    >>> from dido_mine import fit
    >>> model = fit("examples/cases.parquet", "outcome", max_conditions=2, ignore=["year"])
    >>> model
    <Model of 'outcome': rules=3, conditions=2>
    >>> model.outcomes.tolist()
    ['alive', 'dead']
    """
    return fit_with(options, Settings())


def fit_with(options: FitOptions, settings: Settings) -> Model:
    """`fit`, with other constants for the learner, so that their worth can be measured."""
    progress, random = options.progress or (lambda _: None), np.random.default_rng(options.seed)
    learn = learn_classic if options.method == "classic" else learn_table

    def task_for(domain: TableDomain) -> Task:
        its = settings.for_numbers() if domain.schema.is_averaged else settings
        return Task(_objective(options, domain), options, its, random, options.effort)

    def refit(number: int) -> Network:
        progress(f"Refitting: {number} of {N_REFITS}")
        other = domain.holding_out(LEFT_OUT, stream=int(random.integers(2**31, 2**62)))
        quick = replace(task, options=replace(options, ladder=False))
        root, seen, _ = learn(other, quick, lambda _: None)
        return count_rules(root, seen, other, quick)

    progress("Reading")
    with open_domain(options) as opened:
        warm_up()
        max_rows = task_for(opened).row_budget(opened.schema)
        domain = with_units(opened, max_rows, lambda each: first_sample(each, task_for(each)))
        task, comparison = task_for(domain), None
        if domain.schema.versus:
            domain, objective, comparison = compare_groups(domain, task, progress)
            task = replace(task, objective=objective)
        root, seen, history = learn(domain, task, progress)
        progress("Counting")
        objective, network = task.objective, count_rules(root, seen, domain, task)
        network = domain.with_design_effects(network, objective)
        schema = domain.learned_schema(network.root, seen)
        if options.stability:
            refits = list(map(refit, range(1, N_REFITS + 1)))
            history = replace(history, stability=stability(network, refits, seen, objective))
    network = replace(network, credits=condition_credits(seen, network.root, objective))
    ranked = list(objective.metrics(network).importances())[:MAX_RANKED]
    history = replace(
        history, comparison=comparison, alike=alike_columns(seen, network.root, ranked)
    )
    return Model(schema, objective, network, replace(history, **options.provenance()))


def _objective(options: FitOptions, domain: TableDomain) -> Objective:
    """The one place that decides what kind of model to learn."""
    if bands := domain.bands:
        schema = domain.schema
        lowest = 0.0 if schema.exposure else bands.lowest
        is_share = schema.target.positive is not None
        return Means(
            Origin(bands.mean, bands.limits, lowest, bool(schema.exposure), is_share), bands
        )
    outcomes, target, positive = domain.strata, domain.schema.target, options.positive
    class_weight = options.class_weight
    if IN_COMMAND.get() and isinstance(class_weight, Mapping):  # A command gives outcomes as text.
        class_weight = {find_outcome(key, outcomes): cost for key, cost in class_weight.items()}
    costs = misclassification_costs(class_weight, outcomes, domain.weights)
    if positive is None:
        return Classes(outcomes, costs)
    reported = (
        find_outcome(positive, outcomes) if target.positive is None else target.binary_labels[1]
    )
    return Classes(outcomes, costs, outcomes.index(reported))
