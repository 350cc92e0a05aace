"""The loop's steps on a table: draw in rounds, and revise the theory until nothing is gained."""

from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from dido_mine.data.experiences import Experiences
from dido_mine.data.table import TableDomain
from dido_mine.learn import loop
from dido_mine.learn.search.revision import Revision, revise, sharpen
from dido_mine.learn.search.stages import Goal
from dido_mine.learn.tables.curiosity import Sampler, Sampling
from dido_mine.learn.tables.margins import with_margins
from dido_mine.learn.tables.verdict import Tally, borne_out, counted
from dido_mine.rules.conditions import Numbers
from dido_mine.rules.network import History, Rule, Stop

ROUNDS = (0.1, 0.2, 0.32, 0.45, 0.58, 0.72, 0.86, 1.0)
"""The share of the row budget that is spent by the end of each round."""
FEW_ROUNDS, MANY_CELLS = (0.25, 1.0), 20_000_000
"""Each round reads the whole source, which on a large one costs more than the search."""
CAUTION = 2.0
"""A small rule of heavy rows overstates its evidence. With few rounds, none will expose that."""
LATER_EFFORT = 0.25
"""For a round that starts from a theory."""


class Problem(NamedTuple):
    places: Rule
    appetite: Numbers
    """(rules of `places`, outcomes): the rate at which to draw, of which 1 or more is all."""
    n_rows: int


class TableLearner:
    def __init__(
        self,
        domain: TableDomain,
        goal: Goal,
        max_rows: int,
        sampling: Sampling,
        progress: Callable[[str], None],
    ) -> None:
        self._domain, self._goal, self._progress = domain, goal, progress
        self._sampler, self._theory = Sampler(domain, sampling), Rule()
        self._whole = bool(domain.sizes.sum() <= max_rows)
        shares = (1.0,) if self._whole else FEW_ROUNDS if domain.n_cells > MANY_CELLS else ROUNDS
        if shares is FEW_ROUNDS:
            self._goal = replace(goal, caution=CAUTION)
        self._budgets = [int(share * max_rows) for share in shares]
        self._draws: list[int] = []
        self._revisions: dict[int, Revision] = {}
        self._stop: Stop = "every row drawn" if self._whole else "row budget spent"

    def choose(self) -> Problem | None:
        if not self._budgets:
            return None
        n_rows = self._budgets.pop(0) - sum(self._draws)
        places = with_margins(self._theory, self._sampler.seen) if self._draws else self._theory
        return Problem(places, self._sampler.appetite(places, n_rows), n_rows)

    def experience(self, problem: Problem) -> Experiences:
        self._progress("Drawing rows")
        self._draws.append(self._sampler.draw(*problem))
        return self._sampler.seen

    def revise(self, seen: Experiences) -> None:
        self._progress(f"Conjecturing and retracting on {len(seen):,} rows")
        revision = revise(self._theory, seen, self._current_goal, final=not self._budgets)
        self._theory = revision.theory
        self._revisions[len(self._draws)] = revision
        # If the newer half of the rows has taught the theory nothing, more are unlikely to.
        totals = list(accumulate(self._draws))
        since = [n for n, total in enumerate(totals, 1) if total > totals[-1] / 2]
        gain = sum(self._revisions[n].gain for n in since)
        if len(self._draws) > 3 and self._budgets and gain < 1:
            self._budgets, self._stop = [], "no more gain"
            self.revise(seen)

    def learn(self) -> tuple[Tally, History]:
        loop.run(self)
        theory = sharpen(self._theory, self._sampler.seen, self._current_goal)
        self._progress("Counting")
        domain = self._domain
        tally = counted(theory, domain, self._goal.limits.min_rows)
        *_, last = revisions = self._revisions.values()
        history = History(
            domain.n_rows,
            domain.n_skipped,
            tuple(self._draws),
            self._stop,
            rounds=tuple(each.standings[0] for each in revisions if each.standings),
            ladder=tuple(
                sorted({rung.n_conditions: rung for rung in last.standings[::-1]}.values())
            ),
            is_capped=last.is_capped,
        )
        return tally if self._whole else borne_out(tally), history

    @property
    def _current_goal(self) -> Goal:
        if self._whole or not self._theory.exceptions:
            return self._goal
        return replace(self._goal, effort=self._goal.effort * LATER_EFFORT)
