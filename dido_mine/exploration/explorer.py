"""The default explorer. It remembers every experiment, and makes the one most likely to surprise.

Its rules come from the search that tables use, at the scale of a few hundred experiments.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from dido_mine.exploration.domain import Experimenter
from dido_mine.exploration.verification import ExplorerSettings, Hypothesis, Pool
from dido_mine.learn.annealing import Acceptance, Chain
from dido_mine.learn.encoding import blank_tree, pack, to_tree
from dido_mine.learn.kernels.layout import Tree
from dido_mine.learn.rewording import reword
from dido_mine.learn.settings import NO_LIMIT
from dido_mine.objectives.classes import ClassLoss
from dido_mine.rules.network import Mask, Numbers, Rows, Rule


class Observations:
    """What one operation did, and what to make of experiments that contradict each other."""

    def __init__(self, experiments: Iterable[tuple[int, int]] = ()) -> None:
        self._all: list[tuple[int, int]] = []
        self._since = 0
        """Experiments before this one were made in a world that has changed."""
        self._latest: dict[int, int] = {}
        self._change_window = (0, math.inf)
        """One change could explain every contradiction, if it came after and by these."""
        self.is_noisy = False
        for row, outcome in experiments:
            self.add(row, outcome)

    @property
    def current(self) -> Rows:
        """(2, experiments): the objects and the outcomes of those that still hold."""
        return np.array(self._all[self._since :], np.intp).reshape(-1, 2).T

    @property
    def all_rows(self) -> Rows:
        """Also those that are set aside as outdated, which may yet turn out to be noise."""
        return np.array(list(self._latest), np.intp)

    def add(self, row: int, outcome: int) -> bool:
        """Remember an experiment, and say if it changed what the others are taken to mean."""
        now, before = len(self._all), self._latest.get(row)
        self._all.append((row, outcome))
        self._latest[row] = now
        if before is None or self._all[before][1] == outcome or self.is_noisy:
            return False
        after, by = max(self._change_window[0], before), min(self._change_window[1], now)
        self._change_window, self.is_noisy = (after, by), after >= by
        self._since = 0 if self.is_noisy else int(by)
        return True

    def since_change(self, wrong: Mask, evidence: float) -> "Observations":
        """Under noise: without the past, if the theory's errors came at another rate then."""
        n, errors = len(wrong), np.cumsum(wrong, dtype=np.intp)
        earlier = np.arange(1, n)
        split = _log_loss(errors[:-1], earlier) + _log_loss(errors[-1] - errors[:-1], n - earlier)
        if _log_loss(errors[-1], n) - split.min(initial=math.inf) < math.log(n) + evidence:
            return self
        return Observations(self._all[self._since + int(split.argmin()) + 1 :])


def _log_loss(errors: Any, n: Any) -> Numbers:
    counts = np.array([errors, n - errors])
    return -(counts * np.log(np.maximum(counts, 1) / n)).sum(axis=0)


class Proposal(NamedTuple):
    score: float
    """The probability of a surprise."""
    row: int


class OperationLearner:
    """The study of one operation: its best hypothesis, and the experiment to make next."""

    def __init__(
        self,
        experimenter: Experimenter,
        operation: str,
        random: np.random.Generator,
        settings: ExplorerSettings,
    ) -> None:
        self._random, self._settings = random, settings
        self._new_pool = partial(Pool, experimenter, random=random, settings=settings)
        record = experimenter.recorded()
        self._seen = Observations((row, code) for name, row, code in record if name == operation)
        self.pool = self._new_pool(Rule(), self._seen.all_rows)
        self.hypothesis = Hypothesis(self.pool, blank_tree(2, 1))
        self._disagreement: Numbers = np.zeros(len(self.pool.rows))
        """For each object, the share of rival trees that predict otherwise."""
        self._n_quiet = self._n_zooms = self._n_at_last_search = 0
        self.propose = cache(self._propose)
        if len(self._tried):
            self._search(n_attempts=3)

    def learn(self, row: int, outcome: int) -> None:
        seen, place = self._seen, int(np.searchsorted(self.pool.rows, row))
        is_surprise = self.hypothesis.predicted[place] != outcome
        is_upset = seen.add(row, outcome)
        self._n_quiet = 0 if is_surprise and not seen.is_noisy else self._n_quiet + 1
        self.propose.cache_clear()
        if is_upset or not seen.is_noisy:
            self._search(n_attempts=int(is_surprise or is_upset))
        elif len(self._tried) >= self._settings.search_growth * self._n_at_last_search:
            self._seen = seen.since_change(self._wrong, self._settings.change_evidence)
            self._search(n_attempts=1)
        else:
            self._disagreement[place] /= 2

    def beliefs(self) -> tuple[Rule, Numbers]:
        """The rules, and the (rules, outcomes) counts of the experiments that still hold."""
        root, outcomes = self.hypothesis.root, self._seen.current[1]
        seen = replace(self.pool.objects[self._tried], strata=outcomes)
        if len(np.unique(root.route(seen.cases, len(seen)))) < root.n_rules:
            root = reword(root, seen)
        return root, seen.tabulate(root, int(outcomes.max(initial=0)) + 1, seen.weights)[0]

    @property
    def _tried(self) -> Rows:
        """The place in the pool of each experiment's object."""
        return np.searchsorted(self.pool.rows, self._seen.current[0])

    @property
    def _wrong(self) -> Mask:
        return self.hypothesis.predicted[self._tried] != self._seen.current[1]

    def _search(self, n_attempts: int, start: Tree | None = None) -> None:
        """Anneal from the last tree and from nothing. Then wander from the best, to find rivals."""
        settings, pool, n_tried = self._settings, self.pool, len(self._tried)
        cells = self._seen.current[1] * len(pool.rows) + self._tried
        cells, repeats = np.unique(cells, return_counts=True)
        outcomes, rows = np.divmod(cells, len(pool.rows))
        n_outcomes, columns = outcomes.max() + 1, pool.encoding.columns
        loss = ClassLoss(np.zeros(n_outcomes))
        sample = pack(pool.codes, rows, outcomes, repeats.astype(float), columns, loss)
        penalty = settings.noisy_penalty if self._seen.is_noisy else settings.exact_penalty

        def new_chain(tree: Tree) -> Chain:
            tree = tree._replace(counts=np.zeros((len(tree.nodes), n_outcomes)))
            return Chain(sample, tree, int(self._random.integers(2**63)))

        def is_better(chain: Chain) -> bool:
            return best.loss - chain.loss + penalty * (best.length - chain.length) > 1e-6

        is_plain = outcomes.min() == outcomes.max() or not len(columns)
        start = blank_tree(2, 1) if is_plain else start or self.hypothesis.tree
        best, rivals = new_chain(start), []
        for tree in [] if is_plain else [start, blank_tree(2, 1)] * n_attempts:
            chain = new_chain(tree)
            for multiplier, temperature in settings.schedule:
                now = penalty * multiplier
                acceptance = Acceptance(now, now * temperature, max_size=NO_LIMIT)
                chain.run(acceptance, settings.work * (1 + n_tried / 40))
            best = chain if is_better(chain) else best
        chain = new_chain(best.tree)
        for _ in range(0 if is_plain else settings.n_rivals):
            temperature = penalty * settings.rival_temperature
            chain.run(Acceptance(penalty, temperature, max_size=NO_LIMIT), settings.rival_work)
            rivals.append(Hypothesis(pool, chain.tree).predicted)
            best = new_chain(chain.tree) if is_better(chain) else best

        found = Hypothesis(pool, best.tree)
        votes = np.array(rivals or [found.predicted])
        self._disagreement = (votes != found.predicted).mean(axis=0)
        self._n_at_last_search = n_tried
        self.propose.cache_clear()
        if not found.agrees_with(self.hypothesis):
            self.hypothesis = found

    def _propose(self, thorough: bool) -> Proposal | None:
        """The best next experiment, or None once the hypothesis is verified."""
        while (proposal := self._best_experiment(thorough)) is None:
            root, encoding = self.hypothesis.root, self.pool.encoding
            if self._n_zooms == self._settings.max_zooms or not encoding.coarse & root.columns:
                break
            # The thresholds lie between bins, so draw a pool that is finer there.
            self._n_zooms += 1
            self.pool = self._new_pool(root, self._seen.all_rows)
            self._search(n_attempts=1, start=to_tree(root, self.pool.encoding, 1))
        return proposal

    def _best_experiment(self, thorough: bool) -> Proposal | None:
        settings, rows, tried = self._settings, self.pool.rows, self._tried
        # One experiment misses a rule as often as the answers with and without it overlap.
        noise = (self._wrong.sum() + 1) / (len(tried) + 2) if self._seen.is_noisy else 0.0
        miss_rate = min(settings.max_miss_rate, 2 * math.sqrt(noise * (1 - noise)))
        is_verified, scores = self.hypothesis.assess(tried, miss_rate, thorough)
        is_verified &= self._n_quiet >= max(settings.quiet_run, settings.quiet_share * len(tried))
        scores += self._disagreement
        if not self._seen.is_noisy:
            # Until an object has answered in two ways, a repeat would tell nothing...
            scores[tried] = -1
            untried = self._disagreement[scores >= 0]
            is_verified &= untried.max(initial=0) < settings.max_disagreement
            is_verified |= scores.max() < 0
            # ...unless a rule still rests on one experiment, which may have been noise...
            leaves = self.hypothesis.leaves[tried]
            is_lone = np.bincount(leaves)[leaves] == 1
            lone = tried[is_lone] if is_verified else tried[:-4][is_lone[:-4]]
            if settings.repeats_lone and len(lone):
                return Proposal(math.inf, int(rows[lone[0]]))
            # ...or has not been tried lately, and may no longer hold.
            stale = tried[~np.isin(leaves, leaves[-2 - len(self.hypothesis.tree.nodes) :])]
            if settings.repeats_stale and is_verified and len(stale):
                return Proposal(math.inf, int(rows[stale[0]]))
        if is_verified:
            return None
        best = np.argmax(scores + 1e-6 * self._random.random(len(rows)))
        return Proposal(float(scores[best]), int(rows[best]))


class Explorer:
    """The loop's steps. Unless `curious`, it chooses at random until all is verified."""

    def __init__(
        self,
        experimenter: Experimenter,
        random: np.random.Generator,
        curious: bool,
        settings: ExplorerSettings,
    ) -> None:
        self._experimenter, self._random, self._curious = experimenter, random, curious
        names = experimenter.operations
        self._learners = {n: OperationLearner(experimenter, n, random, settings) for n in names}

    def choose(self) -> tuple[str, int] | None:
        wanted = self._proposals(thorough=False)
        # One narrow rule makes others likely, and is the only evidence that there could be any.
        if not wanted and any(each.hypothesis.has_narrow_rule for each in self._learners.values()):
            wanted = self._proposals(thorough=True)
        if not wanted:
            return None
        if not self._curious:
            name = self._experimenter.operations[self._random.integers(len(self._learners))]
            return name, int(self._random.choice(self._learners[name].pool.rows))
        name = max(wanted, key=lambda name: wanted[name].score)
        return name, wanted[name].row

    def experience(self, problem: tuple[str, int]) -> tuple[str, int, int]:
        return *problem, self._experimenter.perform(*problem)

    def revise(self, experience: tuple[str, int, int]) -> None:
        self._learners[experience[0]].learn(*experience[1:])

    def beliefs(self, operation: str) -> tuple[Rule, Numbers]:
        return self._learners[operation].beliefs()

    def _proposals(self, thorough: bool) -> dict[str, Proposal]:
        offered = {name: learner.propose(thorough) for name, learner in self._learners.items()}
        return {name: proposal for name, proposal in offered.items() if proposal}
