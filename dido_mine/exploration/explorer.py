"""The default explorer. It remembers every experiment, and makes the one most likely to surprise.

Its rules come from the search that tables use, at the scale of a few hundred experiments.
Where no simple rules fit the answers, the committee chooses the experiments and teaches the rules.
"""

import math
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from dido_mine.exploration.batches import Batches
from dido_mine.exploration.beliefs import Belief, counted_belief, taught_belief
from dido_mine.exploration.domain import Experimenter
from dido_mine.exploration.observations import Observations
from dido_mine.exploration.verification import ExplorerSettings, Hypothesis, Pool
from dido_mine.learn.annealing import Acceptance, Chain
from dido_mine.learn.encoding import blank_tree, pack, to_tree
from dido_mine.learn.kernels.layout import TOP, Tree
from dido_mine.learn.rewording import reword
from dido_mine.learn.settings import NO_LIMIT
from dido_mine.objectives.classes import ClassLoss
from dido_mine.rules.history import ExplorationStop
from dido_mine.rules.network import Mask, Numbers, Rows, Rule


class Proposal(NamedTuple):
    score: float
    """The probability of a surprise."""
    row: int
    is_check: bool = False
    """It was drawn at random from the untried objects."""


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
        self._experimenter, self._operation = experimenter, operation
        self._is_repeatable = experimenter.options.repeatable
        outcomes, results = experimenter.view(operation)
        self._has_labels = bool(outcomes)
        self.kind = experimenter.is_numeric(operation), self._has_labels
        """If it changes, the outcomes have other codes."""
        self._seen = Observations((row, code if outcomes else 0) for row, code in results)
        self._surprises: list[bool] = []
        self._batches = Batches(experimenter, operation, random, settings)
        self._checked, self.n_checks = Rule(), 0
        """The rules that the latest so many random objects have all borne out."""
        self.pool = self._new_pool(Rule(), self._seen.all_rows)
        self.hypothesis = Hypothesis(self.pool, blank_tree(2, 1))
        self._disagreement: Numbers = np.zeros(len(self.pool.rows))
        """For each object, the share of rival trees that predict otherwise."""
        self._n_quiet = self._n_zooms = self._n_at_last_search = 0
        self.propose = cache(self._propose)
        if len(self._tried):
            self._search(n_attempts=3)

    def learn(self, row: int, outcome: int, is_check: bool) -> None:
        seen, place = self._seen, int(np.searchsorted(self.pool.rows, row))
        outcome = outcome if self._has_labels else 0
        is_surprise = self.hypothesis.predicted[place] != outcome
        is_upset, was_chosen = seen.add(row, outcome), row in self._batches.waiting
        self._surprises.append(bool(is_surprise))
        if is_surprise or is_upset or (is_check and self.hypothesis.root != self._checked):
            self.n_checks = 0
        if is_check and not is_surprise:
            self._checked, self.n_checks = self.hypothesis.root, self.n_checks + 1
        self._n_quiet = 0 if is_surprise and not seen.is_noisy else self._n_quiet + 1
        self.propose.cache_clear()
        if was_chosen:
            self._batches.answer(row, outcome)
            if not self._batches.waiting:
                self._search(n_attempts=1)
        elif is_check and not is_surprise and not seen.is_noisy:
            self._disagreement[place] = 0
        elif is_upset or not seen.is_noisy:
            self._search(n_attempts=int(is_surprise or is_upset))
        elif len(self._tried) >= self._settings.search_growth * self._n_at_last_search:
            self._seen = seen.since_change(self._wrong, self._settings.change_evidence)
            self._search(n_attempts=1)
        else:
            self._disagreement[place] /= 2

    def belief(self) -> Belief | None:
        given = self._experimenter, self._operation
        if self.is_intricate:
            return taught_belief(*given, *self._answers, self._batches.evidence)
        root, counts = self._exact_rules()
        cap = self._experimenter.options.max_conditions
        if cap not in (None, "auto") and root.n_conditions > int(cap or 0):
            return taught_belief(*given, *self._answers, exact=(root, counts))
        return counted_belief(*given, root, counts, self._missed(root))

    @property
    def is_intricate(self) -> bool:
        """Whether the answers are numbers, or rules that fit them all would be learned by heart."""
        settings = self._settings
        top = self.hypothesis.tree.nodes[TOP]
        is_coarse = bool(self.pool.encoding.coarse)
        if not self._has_labels or self._batches.waiting:
            return True
        is_large = top["size"] > settings.max_simple[is_coarse] or (
            self._seen.is_noisy and is_coarse
        )
        # Where most objects can be tried, even rules that are learned by heart are right.
        if not is_large or 2 * len(self._seen.all_rows) > self._experimenter.n_objects:
            return False
        counts = np.bincount(self._seen.current[1])
        entropy = -counts @ np.log(counts.clip(1) / counts.sum())
        n_surprises = sum(self._surprises[-settings.recent :])
        is_quiet = self._n_quiet >= 2 * settings.recent and not self._seen.is_noisy
        is_long = top["length"] > entropy and not (
            is_quiet and top["size"] < 2 * settings.max_simple[0]
        )
        return bool(is_long or n_surprises >= settings.max_surprises * settings.recent)

    @property
    def is_refuted(self) -> bool:
        """Whether the rules get an answer wrong that is no noise."""
        return bool(self._wrong.any()) and not self._seen.is_noisy

    def check(self) -> Proposal | None:
        """A random object that is untried, or under noise any."""
        rows = self.pool.sample
        if not self._seen.is_noisy or self._is_repeatable:
            rows = rows[~self._is_tried(rows)]
        return Proposal(0.0, int(self._random.choice(rows)), True) if len(rows) else None

    def _is_tried(self, rows: Rows) -> Mask:
        if not self._is_repeatable:
            return np.isin(rows, self._seen.current[0])
        contents = self._experimenter.contents
        return np.isin(contents[rows], contents[self._seen.all_rows])

    def _missed(self, root: Rule) -> float | None:
        """If the rules were wrong on more of the objects, a random check would have shown it."""
        if self._seen.is_noisy or self.is_refuted:
            return None
        n_objects, n_checks = self._experimenter.n_objects, self.n_checks * (root == self._checked)
        untried = 1 - len(np.unique(self._seen.current[0])) / n_objects
        if self._is_repeatable and len(self.pool.sample) == n_objects:
            untried = 1 - float(self._is_tried(self.pool.sample).mean())
        return untried * (1 - self._settings.check_level ** (1 / n_checks) if n_checks else 1)

    @property
    def _answers(self) -> tuple[Rows, Any]:
        """The objects that were tried, with their codes or their numbers."""
        rows, codes = self._seen.current
        if self._has_labels:
            return rows, codes
        numbers = np.array([n for _, n in self._experimenter.view(self._operation)[1]], float)
        return rows[~np.isnan(numbers)], numbers[~np.isnan(numbers)]

    def _chosen_by_committee(self) -> Proposal | None:
        batches, sample = self._batches, self.pool.sample
        if self._experimenter.options.sampling == "uniform":
            return self.check()
        if not batches.waiting:
            batches.choose(sample, ~self._is_tried(sample), *self._answers)
        # Two objects of a batch may be alike.
        batches.waiting = [row for row in batches.waiting if not self._is_tried(np.array([row]))[0]]
        score = 1 / (1 + len(self._surprises))
        return Proposal(score, batches.waiting[0]) if batches.waiting else self.check()

    def _exact_rules(self) -> tuple[Rule, Numbers]:
        """With the (rules, outcomes) counts of the experiments that still hold."""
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
        if self.is_intricate:
            return self._chosen_by_committee()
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
        is_covered = is_verified
        is_verified &= self._n_quiet >= max(settings.quiet_run, settings.quiet_share * len(tried))
        scores += self._disagreement
        if not self._seen.is_noisy:
            # Until an object has answered in two ways, a repeat would tell nothing...
            scores[self._is_tried(rows)] = -1
            untried = self._disagreement[scores >= 0]
            is_verified &= bool(untried.max(initial=0) < settings.max_disagreement)
            is_verified |= bool(scores.max() < 0)
            # ...unless a rule still rests on one experiment, which may have been noise...
            leaves = self.hypothesis.leaves[tried]
            is_lone = np.bincount(leaves)[leaves] == 1
            lone = tried[is_lone] if is_verified else tried[:-4][is_lone[:-4]]
            if settings.repeats_lone and len(lone) and not self._is_repeatable:
                return Proposal(math.inf, int(rows[lone[0]]))
            # ...or has not been tried lately, and may no longer hold.
            stale = tried[~np.isin(leaves, leaves[-2 - len(self.hypothesis.tree.nodes) :])]
            if settings.repeats_stale and is_verified and len(stale) and not self._is_repeatable:
                return Proposal(math.inf, int(rows[stale[0]]))
        if is_verified:
            return None
        best = np.argmax(scores + 1e-6 * self._random.random(len(rows)))
        # Only random objects can bound what was missed.
        is_large = self._experimenter.n_objects > settings.pool_size
        is_free = is_covered and not self._disagreement[scores >= 0].any()
        is_due = self._n_quiet >= settings.checks_after and (
            is_free or (is_large and self._n_quiet % 2)
        )
        if is_due and not self._seen.is_noisy and (check := self.check()):
            return check._replace(score=float(scores[best]))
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
        self._learner_of = partial(OperationLearner, experimenter, random=random, settings=settings)
        self._learners = {name: self._learner_of(name) for name in experimenter.operations}

    def choose(self) -> tuple[str, Proposal] | None:
        learners, options = self._learners, self._experimenter.options
        wanted = self._proposals(thorough=False)
        # One narrow rule makes others likely, and is the only evidence that there could be any.
        if not wanted and any(each.hypothesis.has_narrow_rule for each in learners.values()):
            wanted = self._proposals(thorough=True)
        if not wanted:
            # What is left of a budget that the user gave goes on looking for exceptions.
            names = sorted(learners, key=lambda name: learners[name].n_checks)
            checks = ((name, learners[name].check()) for name in names if options.max_experiments)
            return next(((name, check) for name, check in checks if check), None)
        if self._curious:
            return max(wanted.items(), key=lambda item: item[1].score)
        name = list(learners)[self._random.integers(len(learners))]
        if not options.repeatable:
            return name, Proposal(0.0, int(self._random.choice(learners[name].pool.rows)))
        name = name if name in wanted else next(iter(wanted))
        return name, learners[name].check() or wanted[name]

    def experience(self, problem: tuple[str, Proposal]) -> tuple[str, Proposal]:
        self._experimenter.perform(problem[0], problem[1].row)
        return problem

    def revise(self, experience: tuple[str, Proposal]) -> None:
        name, proposal = experience
        outcomes, results = self._experimenter.view(name)
        if (self._experimenter.is_numeric(name), bool(outcomes)) == self._learners[name].kind:
            self._learners[name].learn(*results[-1], proposal.is_check)
        else:
            self._learners[name] = self._learner_of(name)

    def belief(self, operation: str) -> Belief | None:
        return self._learners[operation].belief()

    @property
    def stop(self) -> ExplorationStop:
        """Once there is nothing to choose."""
        if any(learner.is_intricate for learner in self._learners.values()):
            return "every object tried"
        is_refuted = any(learner.is_refuted for learner in self._learners.values())
        return "no rules fit every answer" if is_refuted else "every rule verified"

    def _proposals(self, thorough: bool) -> dict[str, Proposal]:
        offered = {name: learner.propose(thorough) for name, learner in self._learners.items()}
        return {name: proposal for name, proposal in offered.items() if proposal}
