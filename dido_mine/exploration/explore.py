"""The other job: from an interactive domain to a theory of its operations."""

from typing import Any, Protocol

import numpy as np

from dido_connectors.errors import DidoError
from dido_mine.exploration.classic.learner import Classic
from dido_mine.exploration.domain import BudgetSpent, Domain, Experimenter
from dido_mine.exploration.theory import Belief, Theory
from dido_mine.learn.explorer.learner import Explorer
from dido_mine.learn.loop import Learner, run_loop
from dido_mine.options import ExploreOptions, takes
from dido_mine.rules.conditions import Numbers
from dido_mine.rules.network import ExplorationStop, Rule


class _Learner(Learner[Any, Any], Protocol):
    def beliefs(self, operation: str) -> tuple[Rule, Numbers]: ...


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
    domain, is_classic = options.domain, options.method == "classic"
    if not isinstance(domain, Domain):
        raise DidoError("Give explore a Domain(objects=..., operations=...).")
    if not options.resume:
        domain.record = []

    def theory(stop: ExplorationStop) -> Theory:
        beliefs = {
            name: Belief(*learner.beliefs(name), experimenter.outcomes(name)) for name in names
        }
        return Theory(experimenter.features, beliefs, tuple(domain.record), stop)

    def before_experiment() -> None:
        if len(domain.record) >= options.max_experiments:
            raise BudgetSpent
        if options.watch:
            options.watch(theory("still exploring"))

    experimenter, names = Experimenter(domain, before_experiment), list(domain.operations)
    random, curious = np.random.default_rng(options.seed), options.sampling == "curiosity"
    learner: _Learner = (Classic if is_classic else Explorer)(experimenter, random, curious)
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
    return theory("every rule fixated" if is_classic else "every rule verified")
