"""The search: from rules and drawn rows, through the `STAGES`, to better rules."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dido_mine.data.experiences import Experiences
from dido_mine.learn.annealing import Chain, Multipliers, Penalties, anneal
from dido_mine.learn.encoding import encode, to_rule, to_tree
from dido_mine.learn.evidence import Evidence, as_evidence
from dido_mine.learn.goals import mark_monotone, with_goal
from dido_mine.learn.kernels.layout import ANY_VALUE, TOP, Goal, Sample, Tree
from dido_mine.learn.pockets import Test, suspected_pockets, with_rule
from dido_mine.learn.rewording import reword
from dido_mine.learn.settings import NO_LIMIT, Schedule, Task
from dido_mine.objectives.base import MIN_WEIGHT, Objective
from dido_mine.rules.history import Score
from dido_mine.rules.network import Mask, Rows, Rule


class Search:
    """The stages, on one set of rows. Each takes a chain and gives a better one."""

    def __init__(self, evidence: Evidence, theory: Rule, task: Task, afresh: bool = False) -> None:
        self._starts_afresh = afresh
        self.task, self.settings, self._random = task, task.settings, task.random
        rows, scales = evidence.rows, evidence.scales
        counts = evidence.counts(theory)
        loss = task.objective.loss(self.settings.error_penalty, scales, counts)
        self._likelihood = task.objective.loss(0.0, counts=counts)
        searched, goal = with_goal(evidence, _open_rows(evidence, theory, task), task)
        self.encoding, sample = encode(searched, loss, theory, task.barred)
        self.sample = sample._replace(goal=goal)
        mark_monotone(self.encoding, task.policy.monotone)
        for name, column in zip(self.encoding.names, self.encoding.columns, strict=True):
            # Groups multiply all that a condition must save, and not only its own length.
            if (extra := evidence.design_effects.get(name, 1) - 1) > 0:
                column["lengths"] += extra * (column["lengths"] + 1 + self.settings.min_evidence)
        min_rows = task.limits.min_rows / np.average(scales[rows.strata], weights=rows.weights)
        self._dispersion = evidence.dispersion
        self._n_strata = max(len(scales), len(goal.strata) - 1)
        self._limits = replace(
            task.limits, min_rows=float(min_rows) * (self._n_strata // len(scales))
        )
        self._n_cells = int(np.count_nonzero(self.sample.weights)) * len(self.sample.columns)
        size = (self._n_cells / 10_000) ** self.settings.work_exponent
        self.work = task.effort * self.settings.work * size
        self.work *= self.settings.list_work if theory.is_list else 1
        self.blank = to_tree(theory.given, self.encoding, self._n_strata)

    def start(self, theory: Rule) -> Chain:
        null_loss = self.chain(self.sample, self.blank).loss
        self.penalties = Penalties(self.settings, null_loss, self._dispersion)
        return self.chain(self.sample, to_tree(theory, self.encoding, self._n_strata))

    def grow(self, start: Chain) -> Chain:
        """Anneal from no rules, or refine those of the last round."""
        if start.size and self._starts_afresh:
            blank = self.chain(self.sample, self.blank)
            return self.penalties.best(self._refine(start), self.grow(blank))
        if start.size:
            return self._refine(start)
        if self.settings.scans_first and self._dispersion > 1:
            start = self.add_pockets(start)
        best = self._refine(self._anneal(start, self.settings.growing))
        # A small, clean theory may be one of many, so try again until two attempts agree.
        for attempt in range(1, self._n_attempts):
            if best.loss >= self.settings.attempt_losses[attempt > 1] * best.length:
                break
            other = self._refine(self._anneal(start, self.settings.growing))
            if other.loss + best.loss < 1 and abs(other.length - best.length) < 1:
                break
            best = self.penalties.best(best, other)
        return best

    def add_pockets(self, chain: Chain) -> Chain:
        """Conjecture small rules that no single column shows, and anneal briefly to shape them."""

        def is_promising(tests: list[Test], node: int) -> bool:
            trial = self.chain(chain.sample, with_rule(chain.tree, tests, node))
            penalty = self.penalties.per_nat * (trial.length - chain.length)
            saves = chain.loss - trial.loss > self.settings.pocket_promise * penalty
            return saves and trial.depth <= self.task.limits.depth

        tree = start = chain.tree
        for tests, leaf in suspected_pockets(chain, self.task):
            # At the top a rule takes the whole pocket, but also rows that other rules explain.
            nodes = [TOP] * (not tree.nodes[TOP]["is_given"]) + [leaf] * (
                not self.task.given.is_list
            )
            if node := next((node for node in nodes if is_promising(tests, node)), None):
                tree = with_rule(tree, tests, node)
        if tree is start:
            return chain
        seeded = self.chain(chain.sample, tree, chain)
        return self.penalties.best(chain, self._anneal(seeded, self.settings.shaping))

    def prune(self, chain: Chain) -> Chain:
        """Retract what luck could have made: whatever saves less likelihood than its length."""
        sample = chain.sample._replace(loss=self._likelihood)
        # A list keeps to its limits, but what it catches is no evidence.
        sample = sample._replace(goal=sample.goal._replace(reward=0.0))
        pruned, penalty = self.chain(sample, chain.tree), self._dispersion
        pruned.descend(penalty, self.work * self.settings.pruning_work, retracting=True)
        sample = sample._replace(goal=Goal())
        blank, found = self.chain(sample, self.blank), Chain(sample, pruned.tree, 0, self._limits)
        if blank.loss - found.loss < penalty * (found.length + self.settings.min_evidence):
            pruned = blank
        return self.chain(chain.sample, pruned.tree, chain)

    def add_first_rules(self, chain: Chain) -> Chain:
        """Before saying that there are no rules, look for any that would survive pruning.

        The penalty is set for a loss that counts errors, which a rare outcome's rules do not mend.
        """
        if chain.size:
            return chain
        sample = chain.sample._replace(loss=self._likelihood)
        penalties = replace(self.penalties, discount=self.settings.first_discount)
        found = self._anneal(self.chain(sample, chain.tree), self.settings.first_rules, penalties)
        return self.prune(self.chain(chain.sample, found.tree))

    def add_exceptions(self, chain: Chain) -> Chain:
        """Where rules explain nearly all, an error is more likely an exception than noise."""
        is_nearly_exact = 1 < chain.loss < self.settings.nearly_exact * chain.length
        if not is_nearly_exact or max(chain.multipliers) > 1 or self.task.given.is_list:
            return chain
        penalties = replace(self.penalties, discount=self.settings.exception_discount)
        room = int(chain.size * self.settings.exception_room) + 2
        cap = min(self.task.limits.conditions, chain.size + room)
        for _ in range(max(1, self._n_attempts // 3)):
            larger = self._anneal(chain, self.settings.excepting, penalties, cap)
            chain = penalties.best(chain, larger)
        chain.multipliers = Multipliers()  # The cap that was met here is not the user's.
        return chain

    def leads(self) -> Chain:
        """The strongest rules, however weak."""
        penalties = replace(self.penalties, discount=self.settings.lead_discount)
        start = self.chain(self.sample._replace(loss=self._likelihood), self.blank)
        return self._anneal(start, self.settings.first_rules, penalties)

    def other_sizes(self, best: Chain) -> list[Chain]:
        """About a quarter, a half and twice the size. They use a copy of the random numbers."""
        # The larger one pays no size penalty, and then keeps only what luck cannot explain.
        penalties, brief = replace(self.penalties, null_loss=0.0), self.settings.resizing

        def resized(caps: list[int]) -> list[Chain]:
            own, chains = copy(self), [best]
            own._random = deepcopy(self._random)
            for cap in filter(None, caps):
                chain = own.chain(best.sample, chains[-1].tree)
                schedule = brief._replace(work=brief.work * (1 if cap < best.size else 3))
                limits = replace(self.task.limits, conditions=cap, rules=NO_LIMIT)
                anneal(chain, schedule, penalties, limits, self.work)
                chains.append(own.prune(chain) if cap > best.size else chain)
            return chains[1:]

        with ThreadPoolExecutor(2) as pool:
            smaller, larger = pool.map(resized, ([best.size // 2, best.size // 4], [2 * best.size]))
        return smaller + larger

    def chain(self, sample: Sample, tree: Tree, like: Chain | None = None) -> Chain:
        chain = Chain(sample, tree, int(self._random.integers(2**63)), self._limits)
        chain.multipliers = like.multipliers if like else Multipliers()
        return chain

    @property
    def _n_attempts(self) -> int:
        return min(self.settings.max_attempts, self.settings.attempt_cells // self._n_cells)

    def _refine(self, chain: Chain) -> Chain:
        return self.penalties.best(chain, self._anneal(chain, self.settings.refining))

    def _anneal(
        self,
        start: Chain,
        schedules: Sequence[Schedule],
        penalties: Penalties | None = None,
        cap: int | None = None,
    ) -> Chain:
        """The best of a chain for each schedule. They are the same on any number of cores."""
        penalties, limits = penalties or self.penalties, self.task.limits
        limits = replace(limits, conditions=cap or limits.conditions)
        chains = [self.chain(start.sample, start.tree, start) for _ in schedules]
        with ThreadPoolExecutor(len(chains)) as pool:
            try:
                run = partial(anneal, penalties=penalties, limits=limits, work=self.work)
                list(pool.map(run, chains, schedules))
            except BaseException:
                for chain in chains:
                    chain.interrupted = True
                raise
        return penalties.best(*chains)


def _open_rules(theory: Rule, evidence: Evidence, task: Task) -> Rows:
    """The places of the given rules, or of the root, beneath which more may be learned."""
    given = theory.given
    sizes = evidence.counts(given) @ (evidence.scales / evidence.boosts)
    is_free = [rule.then is None and (rule is given or not given.is_list) for rule in given.walk()]
    is_extended = np.array([bool(each.exceptions) for each in theory.extensions()])
    is_open = is_free & (sizes > 0) & (is_extended | (sizes >= 2 * task.limits.min_rows))
    # One byte tells them apart, so of very many the largest are taken.
    order = np.lexsort((-sizes, ~is_extended))
    return order[is_open[order]][:ANY_VALUE]


def _open_rows(evidence: Evidence, theory: Rule, task: Task) -> Mask:
    if not theory.is_given:
        return np.ones(len(evidence.rows), np.bool_)
    places = theory.given.route(evidence.rows.cases, len(evidence.rows))
    return np.isin(places, _open_rules(theory, evidence, task))


STAGES = (Search.grow, Search.add_pockets, Search.prune)
"""Of every round."""
FINAL_STAGES = (*STAGES, Search.add_first_rules, Search.add_exceptions)
"""Of the last round, after which `refine_thresholds` ends the search."""


class Revision(NamedTuple):
    theory: Rule
    gain: float = 0.0
    """In penalties of one typical condition."""
    is_capped: bool = False
    """More conditions or rules would have paid."""
    scores: tuple[Score, ...] = ()
    """Of this theory, and then of others that are smaller or larger."""


def search_of(evidence: Evidence, theory: Rule, task: Task, afresh: bool = False) -> Search | None:
    """None if nothing can be learned."""
    if task.limits.conditions == 0 or task.limits.rules == 1:
        return None
    if theory.is_given and not len(_open_rules(theory, evidence, task)):
        return None
    search = Search(evidence, theory, task, afresh)
    return search if search.encoding.names else None


def revise(
    theory: Rule, seen: Experiences, task: Task, *, final: bool, afresh: bool = False
) -> Revision:
    """With `afresh`, new rules are grown as well, and the better ones go on."""
    evidence = as_evidence(seen, theory, task)
    if not (search := search_of(evidence, theory, task, afresh)):
        return Revision(theory.given)
    start = best = search.start(theory)
    for stage in FINAL_STAGES if final else STAGES:
        best = stage(search, best)

    before, after = search.penalties.totals([start, best])
    has_ladder = task.options.ladder and not (theory.is_given or theory.is_list)
    others = search.other_sizes(best) if final and has_ladder and best.size else []
    return Revision(
        theory=reword(to_rule(best.tree, search.encoding, theory.given), evidence.rows),
        gain=(before - after) / (task.settings.typical_length * search.penalties.per_nat),
        is_capped=max(best.multipliers) > 1 and best.size > 0,
        scores=tuple(_score(chain, seen, task.objective) for chain in [best, *others]),
    )


def refine_thresholds(theory: Rule, evidence: Evidence, task: Task) -> Rule:
    """Move thresholds off the bins' edges, by binning ever more finely around them."""
    rows = evidence.rows
    # With fewer columns a list would seem shorter, and its rate safer.
    if task.policy.min_rate is None:
        rows = replace(rows, cases={n: v for n, v in rows.cases.items() if n in theory.columns})
    for _ in range(task.settings.threshold_passes * (theory != theory.given)):
        search = Search(replace(evidence, rows=rows), theory, task)
        if not search.encoding.coarse:
            break
        chain = search.start(theory)
        # A low penalty, since the conditions have already earned their place.
        penalty = search.penalties.per_nat * task.settings.threshold_discount
        chain.descend(penalty, search.work * task.settings.threshold_work)
        theory = reword(to_rule(chain.tree, search.encoding, theory.given), rows)
    return theory


def _score(chain: Chain, seen: Experiences, objective: Objective) -> Score:
    counts = chain.tree.counts[:, : len(objective.strata)].clip(0)
    counts = counts[counts.sum(axis=1) > MIN_WEIGHT]
    # This undoes the reweighting of rare strata.
    totals = np.bincount(seen.strata, seen.weights, counts.shape[1])
    shares = counts * totals / totals.sum() / counts.sum(axis=0).clip(MIN_WEIGHT)
    return Score(chain.size, len(counts), *objective.score(shares))
