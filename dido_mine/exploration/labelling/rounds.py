"""One round of labelling: from the labels so far, the rules and the next rows to ask about."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from dido_connectors.errors import DidoError
from dido_connectors.table import Table
from dido_mine.data.categories import with_seen_categories
from dido_mine.data.experiences import Experiences
from dido_mine.data.repeats import cell_hashes
from dido_mine.data.target import MAX_GRADES
from dido_mine.exploration.committee import CommitteeSettings
from dido_mine.exploration.teaching import Teacher, target_column
from dido_mine.model import Model
from dido_mine.options import FitOptions
from dido_mine.rules.history import History
from dido_mine.rules.network import Label, Mask, Rows
from dido_mine.rules.schema import Schema

SAMPLE_ROWS = 20_000
"""The rows of a pool that a round looks at, besides those already asked about."""
ONE_IN = 6
"""One row in so many is reserved: never chosen, and asked about only at random."""
SKIPS = ("", "?")
MAX_OUTCOMES = 100


@dataclass(frozen=True, eq=False)
class Round:
    schema: Schema
    rows: Experiences
    """An even sample of the pool in random order, and then any other rows that were asked about."""
    n_sampled: int
    n_pool: int
    is_reserved: Mask
    is_asked: Mask
    is_random: Mask
    """Asked about at random."""
    labels: Mapping[int, Label]
    """By place in `rows`."""
    options: FitOptions
    may_ask: Mask | bool = True
    repeats: Sequence[int] = ()
    """Labelled rows, once for each further copy of them that was drawn at random."""
    settings: CommitteeSettings = field(default_factory=CommitteeSettings)

    @cached_property
    def _answers(self) -> tuple[tuple[Label, ...], Rows, Rows]:
        """The outcomes, the labelled rows, and the place of each one's outcome."""
        labels = {row: self.labels[row] for row in sorted(self.labels)}
        if len(kinds := set(map(type, labels.values()))) > 1:
            as_one = float if kinds == {int, float} else str
            labels = {row: as_one(label) for row, label in labels.items()}
        outcomes = tuple(sorted(set(labels.values())))
        if len(outcomes) > MAX_OUTCOMES or len(outcomes) > max(MAX_GRADES, 0.8 * len(labels)):
            problem = f"The {len(labels):,} labels have {len(outcomes):,} different values."
            raise DidoError(f"{problem} Label rows by class, with at most {MAX_OUTCOMES} classes.")
        answers = np.array([outcomes.index(label) for label in labels.values()], np.intp)
        return outcomes, np.array(list(labels), np.intp), answers

    @cached_property
    def _teacher(self) -> Teacher:
        outcomes, rows, answers = self._answers
        is_used = ~self.is_random[rows]
        # The first example of an outcome is learned from, even if it was drawn at random.
        firsts = np.unique(answers, return_index=True)[1]
        firsts = firsts[np.bincount(answers, is_used) == 0]
        is_used[firsts] = True
        checks = np.append(np.flatnonzero(~is_used), np.searchsorted(rows, self.repeats))
        return Teacher(
            pool=self.rows,
            n_pool=self.n_pool,
            sample=np.arange(self.n_sampled),
            rows=rows[is_used],
            answers=answers[is_used],
            outcomes=outcomes,
            seed=self.options.seed + len(rows),
            settings=self.settings,
            checks=(rows[checks], answers[checks]),
            n_unforeseen=len(firsts),
        )

    def choose(self, n_rows: int) -> tuple[Rows, Rows]:
        """The chosen rows, and the random ones."""
        is_open = self.may_ask & ~self.is_asked & (np.arange(len(self.rows)) < self.n_sampled)
        wanted = round((self.is_asked.sum() + n_rows) / ONE_IN) - int(self.is_random.sum())
        at_random = np.flatnonzero(is_open & self.is_reserved)
        at_random = at_random[: np.clip(wanted, 0, math.ceil(n_rows / 3))]

        # A row that the rules could not tell from another would teach nothing new.
        cells, is_new = cell_hashes(self.rows), np.zeros(len(self.rows), np.bool_)
        free = np.flatnonzero(is_open & ~self.is_reserved)
        is_new[free[np.unique(cells[free], return_index=True)[1]]] = True
        is_new &= ~np.isin(cells, cells[self.is_asked & ~self.is_random])
        n_chosen, committee = n_rows - len(at_random), self._teacher.committee
        chosen = (
            committee.choose(is_new, n_chosen) if committee else np.flatnonzero(is_new)[:n_chosen]
        )

        is_open[chosen] = is_open[at_random] = False
        others = np.flatnonzero(is_open & ~self.is_reserved)[: n_chosen - len(chosen)]
        more = np.flatnonzero(is_open & self.is_reserved)[: n_chosen - len(chosen) - len(others)]
        return np.append(chosen, others), np.append(at_random, more)

    def model(self, table: Table, population: str) -> Model:
        """`table` is the pool, whose categories the model remembers."""
        outcomes, rows, _ = self._answers
        n_skipped = int(self.is_asked.sum()) - len(rows)
        history = History(
            len(rows) + n_skipped, n_skipped, (), "still labelling", population=population
        )
        schema = replace(self.schema, target=target_column(self.schema.target.name, outcomes))
        model = self._teacher.model(schema, history, self.options.max_conditions)
        schema = with_seen_categories(table, schema, model.network.root, outcomes, self.rows)
        return replace(model, schema=schema.with_gaps(self.rows.cases))
