"""`explore`, and the theory that it finds: a model of each operation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from dido_connectors.errors import DidoError, find_name
from dido_mine.exploration.beliefs import Belief, counted_belief, labels_of
from dido_mine.exploration.classic.learner import Classic
from dido_mine.exploration.domain import BudgetSpent, Domain, Experiment, Experimenter
from dido_mine.exploration.explorer import Explorer
from dido_mine.exploration.verification import ExplorerSettings
from dido_mine.export.text import listing, paragraph, rule_details
from dido_mine.formatting import plural, printable, quoted
from dido_mine.learn.loop import run_loop
from dido_mine.metrics.classification import missed_notes
from dido_mine.model import Model
from dido_mine.options import ExploreOptions, takes
from dido_mine.rules.history import ExplorationStop

USUAL_EXPERIMENTS = 1_000
MAX_RECALLS = 20
"""The classic method may go on asking what it knows, up to this many times its budget."""


@dataclass(frozen=True, eq=False, repr=False)
class Theory:
    """Rules for each operation, and the experiments that they rest on. `explore` gives one.

    Examples
    --------
    >>> doors = Domain(pd.DataFrame({"locked": [True, False]}), {"push": lambda d: d["locked"]})
    >>> explore(doors).models["push"]
    <Model of 'push': rules=2, conditions=1>
    """

    beliefs: Mapping[str, Belief | None]
    record: Sequence[Experiment]
    stop: ExplorationStop
    notes: Sequence[str] = ()
    """How the attributes were read."""

    @property
    def n_experiments(self) -> int:
        return len(self.record)

    @property
    def experiments(self) -> pd.DataFrame:
        """Each experiment in order: its operation, its object's row, and its outcome."""
        frame = pd.DataFrame(list(self.record), columns=list(Experiment._fields), dtype=object)
        return frame.astype({"operation": str}).assign(row=frame["row"].infer_objects())

    @cached_property
    def models(self) -> dict[str, Model]:
        """An ordinary model of each operation that has been tried."""
        return {name: belief.model(self.stop) for name, belief in self.beliefs.items() if belief}

    @property
    def missed(self) -> dict[str, float | None]:
        """The share of the objects on which each operation's rules could be wrong, at 95%.

        It is None where answers are noisy, or follow no simple rules.
        """
        return {name: model.history.missed for name, model in self.models.items()}

    @property
    def uncertainty(self) -> float:
        """The mean entropy of the rules' outcomes, in bits. An untried operation has one bit.

        Each rule counts one more experiment with an unseen outcome, or one trial would be certain.
        """
        entropies = [1.0] * (len(self.beliefs) - len(self.models))
        for model in (each for each in self.models.values() if not each.schema.is_averaged):
            counts = np.pad(model.network.learned, [(0, 0), (0, 1)], constant_values=1)
            rates = counts / counts.sum(axis=1, keepdims=True)
            entropies += (rates * np.log2(1 / np.where(rates > 0, rates, 1))).sum(axis=1).tolist()
        return float(np.mean(entropies or 0.0))

    def predict(self, operation: str, frame: pd.DataFrame) -> NDArray[Any]:
        """What the operation would do to each row, as it would return it. None is nothing."""
        name = find_name(operation, self.beliefs, "operation")
        if not (belief := self.beliefs[name]):
            return np.full(len(frame), None)
        model, outcomes = self.models[name], belief.outcomes
        if not outcomes:
            return model.predict(frame)
        returned = dict(zip(model.objective.strata, outcomes, strict=True))
        predicted = np.fromiter((returned[label] for label in model.predictions.labels), object)
        return predicted[model.apply(frame) - 1]

    def summary(self) -> dict[str, Any]:
        """The rules and the record as plain data, with outcomes as the models write them."""
        labels = {
            name: dict(zip(belief.outcomes, labels_of(belief.outcomes), strict=True))
            for name, belief in self.beliefs.items()
            if belief
        }
        return {
            "n_experiments": self.n_experiments,
            "stop": self.stop,
            "uncertainty": self.uncertainty,
            "missed": self.missed,
            "rules": {name: rule_details(m.summary) for name, m in self.models.items()},
            "experiments": [
                {
                    "operation": name,
                    "row": row,
                    "outcome": labels.get(name, {}).get(outcome, outcome),
                }
                for name, row, outcome in self.record
            ],
        }

    def __str__(self) -> str:
        ending = f"{plural(self.n_experiments, 'experiment')} in all. Stopped: {self.stop}."
        notes = ["\n".join(paragraph(map(printable, self.notes)))] * bool(self.notes)
        return "\n\n".join([*notes, *map(self._section, self.beliefs), ending])

    def __repr__(self) -> str:
        return f"<Theory of {', '.join(self.beliefs)}: experiments={self.n_experiments}>"

    def _section(self, name: str) -> str:
        if name not in self.models:
            return f"{quoted(name)}: not tried"
        model = self.models[name]
        summary = model.summary
        notes = summary.cautions if model.history.teaching else missed_notes(model.history)
        lines = [*listing(summary), *paragraph(notes)]
        return "\n".join([f"{quoted(name)}: {plural(model.n_rows, 'experiment')}", *lines])


@takes(ExploreOptions)
def explore(options: ExploreOptions) -> Theory:
    """Learn what each of a domain's operations does, by choosing experiments.

    Every experiment is kept in `domain.record`, also if an operation raises or you interrupt.

    Parameters
    ----------
    {options}

    Returns
    -------
    Theory
        Rules for each operation, and the experiments that they rest on.

    Examples
    --------
    >>> from dido_mine import Domain, explore
    >>> parcels = pd.DataFrame({"kg": range(1, 31)})
    >>> def quote(parcel):
    ...     return "refused" if parcel["kg"] > 20 else None
    >>> theory = explore(Domain(parcels, {"quote": quote}))
    >>> theory.predict("quote", pd.DataFrame({"kg": [20, 21]})).tolist()
    [None, 'refused']
    """
    return explore_with(options, ExplorerSettings())


def explore_with(options: ExploreOptions, settings: ExplorerSettings) -> Theory:
    """`explore`, with other constants, so that their worth can be measured."""
    domain, is_classic = options.domain, options.method == "classic"
    if not isinstance(domain, Domain):
        raise DidoError("Give explore a Domain(objects=..., operations=...).")
    if not options.resume:
        domain.record = []

    def belief(name: str) -> Belief | None:
        if is_classic:
            return counted_belief(experimenter, name, *learner.beliefs(name))
        return learner.belief(name)

    def theory(stop: ExplorationStop) -> Theory:
        return Theory(
            {name: belief(name) for name in domain.operations},
            tuple(domain.record),
            stop,
            experimenter.notes,
        )

    def before_experiment() -> None:
        if len(domain.record) >= budget or next(n_asked) > MAX_RECALLS * budget:
            raise BudgetSpent
        if options.watch:
            options.watch(theory("still exploring"))

    budget, n_asked = options.max_experiments or USUAL_EXPERIMENTS, count()
    experimenter = Experimenter(options, before_experiment)
    random, curious = np.random.default_rng(options.seed), options.sampling == "curiosity"
    given = experimenter, random, curious
    learner: Any = Classic(*given) if is_classic else Explorer(*given, settings)
    try:
        run_loop(learner)
    except BudgetSpent:
        return theory("experiment budget spent")
    except BaseException as error:
        error.add_note(
            f"The {len(domain.record):,} experiments so far are kept in domain.record. "
            "Go on with explore(domain, resume=True)."
        )
        raise
    return theory("every rule fixated" if is_classic else learner.stop)
