"""The main jobs: from a source to a model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np

from dido_connectors.errors import IN_COMMAND, DidoError, option
from dido_connectors.text.sheets import decoded
from dido_mine.data.given import given_rules
from dido_mine.data.holdout import with_units
from dido_mine.data.infer_schema import kept_columns
from dido_mine.data.table import TableDomain, open_domain
from dido_mine.data.target import find_outcome
from dido_mine.learn.policy import as_list, policy_of, sought_outcome
from dido_mine.learn.sampling import first_sample
from dido_mine.learn.settings import Settings, Task
from dido_mine.metrics.moments import Origin
from dido_mine.model import Model, load
from dido_mine.objectives.base import Objective
from dido_mine.objectives.classes import Classes, misclassification_costs
from dido_mine.objectives.means import Means
from dido_mine.options import FindOptions, FitOptions, takes
from dido_mine.rules.network import Rule
from dido_mine.rules.parsing import MAX_CHARACTERS, RulesFile, parse
lazy from dido_mine.exploration.classic.learner import learn_classic
lazy from dido_mine.learn.fitting import fitted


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


@takes(FindOptions)
def find(options: FindOptions) -> Model:
    """Find a short list of rules that flag the riskiest rows, or those with the highest mean.

    Each rule can be quoted alone. The last one is the remainder, and all the others are flagged.

    Parameters
    ----------
    {options}

    Returns
    -------
    Model
        The list, riskiest first. Its text says whether it meets `min_rate`.

    Examples
    --------
    >>> from dido_mine import find
    >>> model = find("examples/cases.parquet", "outcome", max_share="6%", max_conditions=1)
    >>> model.rules().loc[1, ["conditions", "prediction"]].tolist()
    ['impact_kmh = 55+', 'dead']
    """
    return fit_with(options, Settings())


def fit_with(options: FitOptions, settings: Settings) -> Model:
    """`fit` or `find`, with any constants for the learner, so that their worth can be measured."""
    progress, random = options.progress or (lambda _: None), np.random.default_rng(options.seed)
    written = read_rules(options.rules)

    progress("Reading")
    with open_domain(options, written) as opened:
        _start_loading_kernels()
        given, notes = _given(written, opened, options)
        task_for = partial(_task, options, settings, random, given)
        max_rows = task_for(opened).row_budget(opened.schema)
        domain = with_units(
            opened, max_rows, lambda each: first_sample(each, task_for(each)), given.columns
        )
        if options.method == "classic":
            parts = fitted(domain, task_for(domain), progress, learn_classic)
        else:
            parts = fitted(domain, task_for(domain), progress)
    schema, objective, network, history = parts
    if options.extend and network.root.n_rules == given.n_rules:
        is_fixed = all(rule.then is not None for rule in given.walk()) and not network.shortlist
        why = "none is learned beneath a THEN" if is_fixed else "none that the caps allow would pay"
        notes.append(f"No rule was added: {why}.")
    schema = replace(schema, notes=(*schema.notes, *notes))
    return Model(schema, objective, network, replace(history, **options.provenance()))


@cache
def _start_loading_kernels() -> None:
    """numba is slow to import, and that time passes while the engine reads the table."""
    Thread(target=import_module, args=["dido_mine.learn.kernels.compiling"]).start()


def read_rules(rules: Any) -> RulesFile | None:
    """`rules` is a path, an open text file or a model, of which the path may be the saved one."""
    if rules is None:
        return None
    if isinstance(rules, Model):
        return replace(parse(rules.export("rules"), "the model's rules"), is_printed=True)
    if isinstance(rules, str | PathLike):
        try:
            with Path(rules).expanduser().open("rb") as file:
                text = decoded(file.read(4 * MAX_CHARACTERS))
        except OSError as error:
            advice = " For the text itself, give io.StringIO(text)." * ("IF " in str(rules))
            problem = f"Cannot read the rules file {rules!s:.80}: {error.strerror or error}."
            raise DidoError(problem + advice) from None
        return read_rules(load(rules)) if text.startswith("{") else parse(text, str(rules))
    if not hasattr(rules, "read") or not isinstance(text := rules.read(MAX_CHARACTERS + 1), str):
        raise DidoError(f"{option('rules')} must be a path, an open text file or a Model.")
    return parse(text, str(getattr(rules, "name", "the rules")))


def _given(
    written: RulesFile | None, domain: TableDomain, options: FitOptions
) -> tuple[Rule, list[str]]:
    if written is None:
        return Rule(), []
    kept, monotone = kept_columns(options, domain.table.fields), getattr(options, "monotone", None)
    return given_rules(written, domain.table, domain.schema, domain.strata, kept, monotone or ())


def _task(
    options: FitOptions,
    settings: Settings,
    random: np.random.Generator,
    given: Rule,
    domain: TableDomain,
) -> Task:
    schema, objective = domain.schema, _objective(options, domain)
    settings = settings.for_numbers() if schema.is_averaged else settings
    task = Task(
        objective, options, settings, random, options.effort, given, frozenset(schema.reserved)
    )
    if not isinstance(options, FindOptions):
        return task
    policy = policy_of(options, schema)
    return replace(
        task, given=as_list(given, policy, schema, sought_outcome(objective)), policy=policy
    )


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
        is_sought = isinstance(options, FindOptions) and len(outcomes) == 2
        return Classes(
            outcomes, costs, int(domain.weights[1] <= domain.weights[0]) if is_sought else None
        )
    reported = (
        find_outcome(positive, outcomes) if target.positive is None else target.binary_labels[1]
    )
    return Classes(outcomes, costs, outcomes.index(reported))
