"""What is believed of one operation, and the model that says it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dido_mine.exploration.committee import CommitteeSettings
from dido_mine.exploration.domain import Experimenter, Outcome
from dido_mine.exploration.teaching import Teacher, target_column
from dido_mine.model import Model
from dido_mine.objectives.classes import Trials
from dido_mine.rules.history import ExplorationStop, History
from dido_mine.rules.network import Label, Network, Numbers, Rows, Rule
from dido_mine.rules.schema import Schema

SETTINGS = CommitteeSettings(worth=30)
"""A system's answers are mostly less noisy than a person's labels, and bear more conditions."""
NO_EFFECT_LABEL = "nothing"
"""What a model calls the outcome None."""


@dataclass(frozen=True, eq=False)
class Belief:
    outcomes: Sequence[Outcome]
    """Those of the model, as the operation returned them. Measurements have none."""
    model: Callable[[ExplorationStop], Model]
    """It may take a search, and so is made only if it is wanted."""


def labels_of(outcomes: Sequence[Outcome]) -> tuple[Label, ...]:
    """Outcomes of one plain type stay as they are, and others become text.

    Where two would read alike, as 1 and "1" do, all show their type.
    """
    plain: Any = tuple(outcomes)
    if set(map(type, outcomes)) in ({bool}, {int}, {float}, {str}):
        return plain
    for write in (str, repr):
        labels = tuple(NO_EFFECT_LABEL if each is None else write(each) for each in outcomes)
        if len(set(labels)) == len(labels):
            return labels
    return tuple(f"{label} ({code})" for code, label in enumerate(labels))


def _met(outcomes: Sequence[Outcome], codes: Sequence[int]) -> list[int]:
    """The codes of the outcomes that occurred, in the order of their labels."""
    met = sorted(set(codes))
    labels = dict(zip(met, labels_of([outcomes[code] for code in met]), strict=True))
    return sorted(met, key=labels.__getitem__)


def counted_belief(
    experimenter: Experimenter,
    operation: str,
    root: Rule,
    counts: Numbers,
    missed: float | None = None,
) -> Belief | None:
    """Of rules with their (rules, outcomes) experiments. None if there are none."""
    outcomes, results = experimenter.view(operation)
    if not counts.any():
        return None
    n_made, met = len(results), _met(outcomes, [code for _, code in results])
    counts = np.pad(counts, [(0, 0), (0, len(outcomes) - counts.shape[1])])[:, met]
    labels = labels_of(outcomes := [outcomes[code] for code in met])

    def model(stop: ExplorationStop) -> Model:
        schema = Schema(experimenter.features, target_column(operation, labels))
        history = History(n_made, 0, (), stop, missed=missed)
        return Model(schema, Trials(labels), Network(root, counts, 0 * counts), history)

    return Belief(outcomes, model)


def teacher_of(
    experimenter: Experimenter, operation: str, sample: Rows, tried: Rows, answers: Any
) -> tuple[Teacher, list[Outcome]]:
    """For the objects of `sample` and then the `tried` ones, with the outcomes that it knows."""
    outcomes, _ = experimenter.view(operation)
    if outcomes:
        met = _met(outcomes, answers.tolist())
        outcomes = [outcomes[code] for code in met]
        answers = np.array(list(map(met.index, answers)))
    pool = experimenter.objects[np.append(sample, tried)]
    places = np.arange(len(sample) + len(tried))
    seed, labels = experimenter.options.seed + len(tried), labels_of(outcomes)
    sampled, answered = places[: len(sample)], places[len(sample) :]
    teacher = Teacher(
        pool, experimenter.n_objects, sampled, answered, answers, labels, seed, SETTINGS
    )
    return teacher, outcomes


def taught_belief(
    experimenter: Experimenter,
    operation: str,
    tried: Rows,
    answers: Any,
    forecasts: float = 0.0,
    exact: tuple[Rule, Numbers] | None = None,
) -> Belief:
    """Of rules that are fitted to the committee, or to `exact` rules that exceed the cap."""
    options, n_objects = experimenter.options, experimenter.n_objects
    size = min(n_objects, SETTINGS.max_taught)
    sample = np.random.default_rng(options.seed).choice(n_objects, size, replace=False)
    teacher, outcomes = teacher_of(experimenter, operation, sample, tried, answers)
    codes = [experimenter.view(operation)[0].index(outcome) for outcome in outcomes]

    def model(stop: ExplorationStop) -> Model:
        schema = Schema(experimenter.features, target_column(operation, teacher.outcomes))
        expected = None
        if exact:
            root, counts = exact
            places = root.route(teacher.pool.cases, len(teacher.pool))
            counts = np.pad(counts, [(0, 0), (0, max(codes) + 1)])
            expected = np.eye(len(codes))[counts[:, codes].argmax(axis=1)][places]
        history = History(len(tried), 0, (), stop)
        return replace(teacher, forecasts=forecasts).model(
            schema, history, options.max_conditions, exact=expected
        )

    return Belief(outcomes, model)
