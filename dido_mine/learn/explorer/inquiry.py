"""The study of one operation: its best theory, and the experiment to make next."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dido_mine.exploration.domain import Experimenter
from dido_mine.learn.encoding import blank_tree, to_rule, to_tree
from dido_mine.learn.explorer.memory import Memory
from dido_mine.learn.explorer.pool import Pool
from dido_mine.learn.explorer.theorist import Theorist
from dido_mine.learn.explorer.verification import Verification
from dido_mine.learn.kernels.layout import Tree
from dido_mine.learn.rewording import reword
from dido_mine.rules.conditions import Numbers, Rows
from dido_mine.rules.network import Rule

QUIET_RUN = 30
"""Experiments in a row that must surprise no more, before a theory is believed. A domain that kept
surprising for long needs a longer run: two fifths of all the experiments."""
MAX_DISSENT = 0.2
MAX_SLIP = 0.91
"""Noise so heavy that an experiment misses a rule more often than this is not waited out."""
GROWTH_UNDER_NOISE = 1.06
"""Under noise one surprise means little, so the search waits for this many more experiments."""
MAX_ZOOMS = 3


class Proposal(NamedTuple):
    promise: float
    """The chance of a surprise."""
    row: int


class Opinion:
    """A tree, and what it says of each object in the pool."""

    def __init__(self, pool: Pool, tree: Tree) -> None:
        self.pool, self.tree, self.leaves = pool, tree, pool.leaves(tree)
        self.predicted = tree.counts.argmax(axis=1)[self.leaves]

    def agrees_with(self, other: "Opinion") -> bool:
        same = self.pool is other.pool and np.array_equal(self.leaves, other.leaves)
        return same and np.array_equal(self.predicted, other.predicted)

    @cached_property
    def root(self) -> Rule:
        return reword(to_rule(self.tree, self.pool.encoding), self.pool.objects)

    @cached_property
    def verification(self) -> Verification:
        return Verification(self.pool, self.leaves, self.predicted)


class Inquiry:
    def __init__(
        self, experimenter: Experimenter, operation: str, random: np.random.Generator
    ) -> None:
        self._experimenter, self._random, self._memory = experimenter, random, Memory()
        for name, row, outcome in experimenter.recorded():
            if name == operation:
                self._memory.add(row, outcome)
        self._pool = Pool(experimenter, Rule(), self._memory.all_rows, random)
        self._opinion = Opinion(self._pool, blank_tree(2, 1))
        self._dissent: Numbers = np.zeros(len(self._pool))
        """For each object, the share of rival trees that predict otherwise."""
        self._repeats: list[int] = []
        self._n_quiet = self._n_zooms = self._n_at_last_search = 0
        self._is_settled = False
        self._proposals: dict[bool, Proposal | None] = {}
        if len(self._memory.rows):
            self._rethink(n_attempts=3)

    def learn(self, row: int, outcome: int) -> None:
        memory, place = self._memory, int(np.searchsorted(self._pool.rows, row))
        is_surprise = self._opinion.predicted[place] != outcome
        if is_surprise and not self._n_quiet and not memory.is_noisy:
            self._suspect_change(place)
        is_upset = memory.add(row, outcome)
        self._n_quiet = 0 if is_surprise and not memory.is_noisy else self._n_quiet + 1
        self._proposals.clear()
        if is_upset or not memory.is_noisy:
            self._rethink(n_attempts=int(is_surprise or is_upset))
        elif len(memory.rows) >= GROWTH_UNDER_NOISE * self._n_at_last_search:
            memory.notice_change(self._opinion.predicted[self._tried] != memory.outcomes)
            self._rethink(n_attempts=1)
        else:
            self._dissent[place] /= 2

    @property
    def has_narrow_rule(self) -> bool:
        """Whether some rule fixes three columns or more."""
        return self._opinion.verification.has_narrow_rule

    def propose(self, thorough: bool) -> Proposal | None:
        """The best next experiment, or None once the theory is verified."""
        if thorough not in self._proposals:
            proposal = self._best_experiment(thorough)
            while proposal is None and (self._think_harder() or self._zoom()):
                proposal = self._best_experiment(thorough)
            self._proposals[thorough] = proposal
        return self._proposals[thorough]

    def any_object(self) -> int:
        return int(self._random.choice(self._pool.rows))

    def beliefs(self) -> tuple[Rule, Numbers]:
        """The rules, and the (rules, outcomes) counts of the experiments that still hold."""
        root, outcomes, seen = self._opinion.root, self._memory.outcomes, self._pool.objects
        seen = replace(seen[self._tried], strata=outcomes)
        if len(np.unique(root.route(seen.cases, len(seen)))) < root.n_rules:
            root = reword(root, seen)
        return root, seen.tabulate(root, int(outcomes.max(initial=0)) + 1, seen.weights)[0]

    @property
    def _tried(self) -> Rows:
        return np.searchsorted(self._pool.rows, self._memory.rows)

    def _rethink(self, n_attempts: int, start: Tree | None = None) -> None:
        memory = self._memory
        self._proposals.clear()
        theorist = Theorist(self._pool, self._tried, memory.outcomes, memory.is_noisy, self._random)
        trees = theorist.explain(start or self._opinion.tree, n_attempts)
        best, *rivals = (Opinion(self._pool, tree) for tree in trees)
        votes = [rival.predicted != best.predicted for rival in rivals or [best]]
        self._dissent, self._n_at_last_search = np.mean(votes, axis=0), len(memory.rows)
        if not best.agrees_with(self._opinion):
            self._opinion, self._is_settled = best, False

    def _think_harder(self) -> bool:
        """Before a theory is believed, look once more for a better one."""
        if self._is_settled:
            return False
        self._rethink(n_attempts=3)
        self._is_settled = True
        return True

    def _zoom(self) -> bool:
        """Draw a new pool that is finer at the theory's thresholds, if they lie between bins."""
        root = self._opinion.root
        if self._n_zooms == MAX_ZOOMS or not self._pool.is_coarse_for(root):
            return False
        self._n_zooms += 1
        self._pool = Pool(self._experimenter, root, self._memory.all_rows, self._random)
        self._rethink(n_attempts=1, start=to_tree(root, self._pool.encoding, 1))
        return True

    def _suspect_change(self, place: int) -> None:
        """Two surprises running, in a well-tried rule: see if an old experiment still holds."""
        leaves, codes = self._opinion.leaves, self._pool.codes
        alike = self._tried[leaves[self._tried] == leaves[place]]
        if len(alike) >= 8:
            nearest = (codes[:, alike] == codes[:, [place]]).sum(axis=0).argmax()
            self._repeats.append(int(alike[nearest]))

    def _best_experiment(self, thorough: bool) -> Proposal | None:
        rows, tried, opinion = self._pool.rows, self._tried, self._opinion
        if self._repeats:
            return Proposal(math.inf, int(rows[self._repeats.pop()]))
        is_verified, promise = opinion.verification.assess(tried, self._slip(), thorough)
        is_verified &= self._n_quiet >= max(QUIET_RUN, 0.4 * len(tried))
        promise += self._dissent
        if not self._memory.is_noisy:
            # Until an object has answered in two ways, a repeat would tell nothing...
            promise[tried] = -1
            is_verified &= self._dissent[promise >= 0].max(initial=0) < MAX_DISSENT
            is_verified |= promise.max() < 0
            # ...unless a rule still rests on one experiment, which may have been noise.
            support = np.bincount(opinion.leaves[tried])[opinion.leaves[tried]]
            lone = tried[support == 1] if is_verified else tried[:-4][support[:-4] == 1]
            if len(lone):
                return Proposal(math.inf, int(rows[lone[0]]))
            # ...or has not been tried lately, and may no longer hold.
            recent = opinion.leaves[tried[-2 - len(opinion.tree.nodes) :]]
            if is_verified and len(stale := tried[~np.isin(opinion.leaves[tried], recent)]):
                return Proposal(math.inf, int(rows[stale[0]]))
        if is_verified:
            return None
        best = np.argmax(promise + 1e-6 * self._random.random(len(rows)))
        return Proposal(float(promise[best]), int(rows[best]))

    def _slip(self) -> float:
        """The chance that one experiment misses a rule: the overlap of the two noisy answers."""
        if not self._memory.is_noisy:
            return 0.0
        wrong = self._opinion.predicted[self._tried] != self._memory.outcomes
        noise = (wrong.sum() + 1) / (len(wrong) + 2)
        return min(MAX_SLIP, 2 * math.sqrt(noise * (1 - noise)))
