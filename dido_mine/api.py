"""The main job: from a source to a model."""

from dataclasses import replace

import numpy as np

from dido_mine.data.table import TableDomain, open_domain
from dido_mine.data.target import find_outcome
from dido_mine.exploration.classic.learner import learn_classic
from dido_mine.learn.kernels.compiling import warm_up
from dido_mine.learn.loop import count_rules, learn_table
from dido_mine.learn.settings import Settings, Task
from dido_mine.model import Model
from dido_mine.objectives.base import Objective
from dido_mine.objectives.classes import Classes, misclassification_costs
from dido_mine.options import FitOptions, takes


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
    progress("Reading")
    with open_domain(options) as domain:
        warm_up()
        objective = _objective(options, domain)
        task = Task(objective, options, settings, random, options.effort)
        learn = learn_classic if options.method == "classic" else learn_table
        root, seen, history = learn(domain, task, progress)
        progress("Counting")
        network = count_rules(root, domain, task)
        schema = domain.learned_schema(network.root, seen)
    return Model(schema, objective, network, replace(history, **options.provenance()))


def _objective(options: FitOptions, domain: TableDomain) -> Objective:
    """The one place that decides what kind of model to learn."""
    outcomes, target, positive = domain.strata, domain.schema.target, options.positive
    costs = misclassification_costs(options.class_weight, outcomes, domain.weights)
    if positive is None:
        return Classes(outcomes, costs)
    reported = (
        find_outcome(positive, outcomes) if target.positive is None else target.binary_labels[1]
    )
    return Classes(outcomes, costs, outcomes.index(reported))
