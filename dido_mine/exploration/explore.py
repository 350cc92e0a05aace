"""The other job: from an interactive domain to a theory of its operations."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from dido_connectors.errors import DidoError
from dido_mine.exploration.classic.learner import Classic
from dido_mine.exploration.domain import BudgetSpent, Domain, Experimenter
from dido_mine.exploration.theory import Belief, Theory
from dido_mine.learn import loop
from dido_mine.learn.explorer.learner import Explorer
from dido_mine.learn.tables.curiosity import Sampling
from dido_mine.rules.conditions import Numbers
from dido_mine.rules.network import ExplorationStop, Rule
from dido_mine.settings import Method, require_choice, require_whole


class _Learner(loop.Learner[Any, Any], Protocol):
    def beliefs(self, operation: str) -> tuple[Rule, Numbers]: ...


def explore(
    domain: Domain,
    *,
    method: Method = "search",
    seed: int = 0,
    max_experiments: int = 1_000,
    sampling: Sampling = "curiosity",
    resume: bool = False,
    watch: Callable[[Theory], None] | None = None,
) -> Theory:
    """Learn what each of the domain's operations does, by choosing experiments.

    Every experiment is kept in `domain.record`, also if an operation raises or the run is
    interrupted. With `resume` the run goes on from there, and `max_experiments` counts those too.
    The method "classic" is the algorithm as published.
    `watch` is given the theory so far before each experiment.
    """
    if not isinstance(domain, Domain):
        raise DidoError("Give explore a Domain(objects=..., operations=...).")
    require_choice("method", method, Method)
    require_choice("sampling", sampling, Sampling)
    require_whole("seed", seed, 0)
    require_whole("max_experiments", max_experiments, 1)
    if not resume:
        domain.record = []

    def theory(stop: ExplorationStop) -> Theory:
        beliefs = {
            name: Belief(*learner.beliefs(name), experimenter.outcomes(name)) for name in names
        }
        return Theory(experimenter.features, beliefs, tuple(domain.record), stop)

    def before_experiment() -> None:
        if len(domain.record) >= max_experiments:
            raise BudgetSpent
        if watch:
            watch(theory("still exploring"))

    experimenter, names = Experimenter(domain, before_experiment), list(domain.operations)
    random, curious = np.random.default_rng(seed), sampling == "curiosity"
    learner: _Learner = (Classic if method == "classic" else Explorer)(
        experimenter, random, curious
    )
    try:
        loop.run(learner)
    except BudgetSpent:
        return theory("experiment budget spent")
    except BaseException as error:
        error.add_note(
            f"The {len(domain.record):,} experiments so far are kept in domain.record. "
            "Go on with explore(domain, resume=True)."
        )
        raise
    return theory("every rule fixated" if method == "classic" else "every rule verified")
