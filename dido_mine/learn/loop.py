"""The DIDO loop: choose a problem, draw experiences, revise the theory, until nothing is gained."""

from collections.abc import Callable
from dataclasses import replace

from dido_mine.domains.table import TableDomain
from dido_mine.learn.curiosity import Sampler, Sampling
from dido_mine.learn.margins import with_margins
from dido_mine.learn.search import Goal, revise, sharpen
from dido_mine.learn.verdict import Tally, borne_out
from dido_mine.network.history import History, Stop
from dido_mine.network.rules import Rule

ROUNDS = (0.15, 0.4, 0.7, 1.0)
"""The share of the row budget that is spent by the end of each round."""
FEW_ROUNDS, MANY_ROWS = (0.25, 1.0), 1_000_000
"""Each round reads the whole source, which on a large one costs more than the search."""
LATER_EFFORT = 0.35


def learn(
    domain: TableDomain,
    goal: Goal,
    max_rows: int,
    sampling: Sampling,
    progress: Callable[[str], None],
) -> tuple[Tally, History]:
    sampler, theory = Sampler(domain, sampling), Rule()
    draws: list[int] = []
    whole = domain.sizes.sum() <= max_rows
    stop: Stop = "every row drawn" if whole else "row budget spent"
    later = replace(goal, effort=goal.effort * LATER_EFFORT)

    for share in (1.0,) if whole else FEW_ROUNDS if domain.n_rows > MANY_ROWS else ROUNDS:
        progress("Drawing rows")
        n_rows = int(share * max_rows) - sum(draws)
        places = with_margins(theory, sampler.seen) if draws else theory
        draws.append(sampler.draw(places, sampler.choose(places, n_rows), n_rows))
        progress(f"Conjecturing and retracting on {sum(draws):,} rows")
        theory, gain = revise(theory, sampler.seen, later if theory.exceptions else goal)
        # The theory had not seen this round's rows. If they teach it nothing, more will not.
        if len(draws) > 1 and share < 1 and gain < 1:
            stop = "no more gain"
            break
    theory = sharpen(theory, sampler.seen, goal if whole else later)
    progress("Counting")
    tally = Tally(theory, *domain.tally(theory))
    history = History(domain.n_rows, domain.n_skipped, tuple(draws), stop)
    return tally if whole else borne_out(tally), history
