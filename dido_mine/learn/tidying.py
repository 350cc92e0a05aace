"""Arranging finished rules for a reader: one rule for one rate, the finding first, round numbers.

The rules are counted afterwards, so their figures are exact for what is printed.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from inspect import unwrap
from itertools import pairwise

import numpy as np

from dido_mine.data.experiences import Experiences
from dido_mine.learn.annealing import HARD
from dido_mine.learn.evidence import Evidence
from dido_mine.learn.goals import goal_of
from dido_mine.learn.kernels.lists import goal_loss
from dido_mine.learn.rewording import FEW_CATEGORIES, REAL_TIMES, reword
from dido_mine.learn.settings import Task
from dido_mine.rules.network import (
    MAX_LISTED,
    Categories,
    Condition,
    Numbers,
    OneOf,
    Rows,
    Rule,
    Threshold,
)
from dido_mine.rules.simplify import are_disjoint, negated, simplified

LEAD_PASSES = 4
MAX_NESTING = 3
"""No rule is brought forward if that would indent another so many times."""


def tidied(root: Rule, evidence: Evidence, task: Task, totals: Numbers) -> Rule:
    """`totals` is the table's weight in each stratum. Given rules stay as they are."""
    if root.is_list:
        return _tidied_list(root, evidence, task)
    if not root.is_given:
        return _tidied_tree(root, evidence, task, totals)
    rows = evidence.rows
    places = root.given.route(rows.cases, len(rows))
    return root.extended(
        _tidied_tree(each, replace(evidence, rows=rows[places == place]), task, totals)
        if each.exceptions
        else each
        for place, each in enumerate(root.extensions())
    )


def _tidied_list(root: Rule, evidence: Evidence, task: Task) -> Rule:
    """The riskiest first: each time the rule with the highest rate among the rows that are left."""
    rows, (exposures, totals) = evidence.rows, task.objective.amounts()
    amounts = evidence.table_weights * np.array([totals, exposures])[:, rows.strata]
    given = root.given
    is_left = given.route(rows.cases, len(rows)) == len(given.exceptions)
    waiting = {
        rule: rule.matching(rows.cases, is_left) for rule in root.exceptions if not rule.is_given
    }
    ordered, base = [], np.divide(*amounts.sum(axis=1))
    while waiting:
        sums = {rule: amounts @ (takes & is_left) for rule, takes in waiting.items()}
        best = max(
            sums, key=lambda rule: sums[rule][0] / sums[rule][1] if sums[rule][1] else -math.inf
        )
        if sums[best][0] <= base * sums[best][1]:
            break
        ordered.append(Rule(simplified(best.conditions)))
        is_left &= ~waiting.pop(best)
    root = replace(given, exceptions=(*given.exceptions, *ordered))
    return _Editor(root, evidence, task, totals).rounded(root) if ordered else root


def _tidied_tree(root: Rule, evidence: Evidence, task: Task, totals: Numbers) -> Rule:
    if not root.exceptions:
        return root
    root = _in_fewer_columns(root, evidence.rows)
    tested = {name: each for name, each in evidence.rows.cases.items() if name in root.columns}
    evidence = replace(evidence, rows=replace(evidence.rows, cases=tested))
    editor = _Editor(root, evidence, task, task.objective.prominence(totals))

    def edited(root: Rule, step: Callable[[_Node], None]) -> Rule:
        step(top := _Node.of(root, iter(evidence.counts(root))))
        new = root if top.rule == root else reword(top.rule, evidence.rows)
        return new if task.limits.allow(new) else root

    root = edited(root, editor.merge)
    # Rewording can show that an exception implies its premise, which the next pass unnests.
    for _ in range(LEAD_PASSES):
        before, root = root, edited(root, editor.lead)
        if root == before:
            break
    return editor.rounded(root)


@dataclass
class _Node:
    """A rule that is being edited, with the counts of the rows that it decides itself."""

    conditions: tuple[Condition, ...]
    exceptions: list[_Node]
    counts: Numbers

    @classmethod
    def of(cls, rule: Rule, counts: Iterator[Numbers]) -> _Node:
        exceptions = [cls.of(exception, counts) for exception in rule.exceptions]
        return cls(simplified(rule.conditions), exceptions, next(counts))

    @property
    def rule(self) -> Rule:
        return Rule(simplified(self.conditions), tuple(each.rule for each in self.exceptions))

    @property
    def nesting(self) -> int:
        """The levels of exceptions beneath it."""
        return max((1 + each.nesting for each in self.exceptions), default=0)

    @property
    def is_lone(self) -> bool:
        return len(self.conditions) == 1

    @property
    def lone_list(self) -> OneOf | None:
        test = self.conditions[0]
        return test if self.is_lone and isinstance(test, OneOf) and not test.negated else None

    def turn(self, place: int) -> None:
        """Negate a lone condition, so that what came after its rule is now nested in it."""
        old = self.exceptions[place]
        new = _Node((negated(old.conditions[0]),), self.exceptions[place + 1 :], self.counts)
        self.exceptions[place:], self.counts = [new, *old.exceptions], old.counts


class _Editor:
    def __init__(self, root: Rule, evidence: Evidence, task: Task, prominence: Numbers) -> None:
        self._evidence, self._settings, self._prominence = evidence, task.settings, prominence
        self._min_rows, self._goal = task.limits.min_rows, goal_of(evidence, task)
        self._loss = task.objective.loss(
            task.settings.error_penalty, evidence.scales, evidence.counts(root)
        )

    def merge(self, node: _Node) -> None:
        """Make one rule of neighbours with like rates, where that takes no more conditions."""
        place, rules = 0, node.exceptions
        while place < len(rules):
            if self._is_long_list(rules[place], is_negated=True):
                node.turn(place)
            self.merge(rules[place])
            place += 1
        while rules and (self._join_lists(node) or self._join_last(node) or self._join_pair(node)):
            pass

    def _join_lists(self, node: _Node) -> bool:
        """Lists of one column that follow each other take different rows, in any order."""
        rules = node.exceptions
        for place, first in enumerate(rules):
            passed: set[object] = set()
            for later, second in enumerate(rules[place + 1 :], start=place + 1):
                one, other = first.lone_list, second.lone_list
                if not (one and other) or one.column != other.column or first.exceptions:
                    break
                labels = {*one.labels, *(label for label in other.labels if label not in passed)}
                # The search lists eight at most, and so sorts the rest into lists partly by luck.
                luck = self._settings.penalty * self._settings.typical_length
                luck *= len(labels) > MAX_LISTED
                if not second.exceptions and self._are_alike(first.counts, second.counts, luck):
                    or_missing = one.or_missing or (other.or_missing and None not in passed)
                    first.conditions = (
                        OneOf(one.column, tuple(sorted(labels)), False, or_missing),
                    )
                    first.counts = first.counts + rules.pop(later).counts
                    return True
                passed |= {*other.labels, *[None] * other.or_missing}
        return False

    def _join_last(self, node: _Node) -> bool:
        """The last exception's own rows may as well go on to the ELSE."""
        last = node.exceptions[-1]
        if last.exceptions[1:] or not self._are_alike(last.counts, node.counts):
            return False
        inner = (replace(e, conditions=last.conditions + e.conditions) for e in last.exceptions)
        node.exceptions[-1:], node.counts = inner, node.counts + last.counts
        return True

    def _join_pair(self, node: _Node) -> bool:
        """IF a, ELSE IF b, ELSE z becomes IF NOT a AND NOT b THEN z, ELSE."""
        rules = node.exceptions
        for place, pair in enumerate(pairwise(rules)):
            is_plain = all(each.is_lone and not each.exceptions for each in pair)
            if is_plain and self._are_alike(pair[0].counts, pair[1].counts):
                neither = tuple(negated(each.conditions[0]) for each in pair)
                rules[place:] = [_Node(neither, rules[place + 2 :], node.counts)]
                node.counts = pair[0].counts + pair[1].counts
                return True
        return False

    def _are_alike(self, first: Numbers, second: Numbers, luck: float = 0.0) -> bool:
        counts = np.array([first, second, first + second])
        one, other, both = (self._loss.of_leaf(counts, leaf) for leaf in range(3))
        by_chance = max(luck, self._settings.alike_loss) * self._evidence.dispersion
        return both - one - other < max(by_chance, self._settings.alike_share * both)

    def _is_long_list(self, node: _Node, is_negated: bool) -> bool:
        """Of a column with many categories, "all but these" is hard to picture."""
        test = node.conditions[0]
        if not (node.is_lone and isinstance(test, OneOf) and test.negated == is_negated):
            return False
        return self._evidence.rows.n_categories(test.column) > FEW_CATEGORIES

    def lead(self, node: _Node, nesting: int = 0, has_finding: bool = True) -> None:
        """Put the most prominent rules first, wherever the order makes no difference."""
        rules = node.exceptions
        if not rules or not self._prominence.any():
            return
        self._sort_disjoint(rules)
        for place, rule in enumerate(rules):
            rest = _Node((), rules[place + 1 :], node.counts)
            is_behind = rule.is_lone and self._rank(rule) < self._rank(rest)
            if is_behind and not self._is_long_list(rule, is_negated=False):
                # Turning indents the rest, which is worth more for the finding, or to lose a NOT.
                gains = (has_finding and not place) or getattr(rule.conditions[0], "negated", False)
                if not rest.exceptions or nesting + rest.nesting < MAX_NESTING - (not gains):
                    node.turn(place)
                    break
        top = self._rank(node)
        for rule in rules:
            self.lead(rule, nesting + 1, has_finding and self._rank(rule) == top)
        rules[:] = [each for rule in rules for each in _unnested(rule)]

    def _sort_disjoint(self, rules: list[_Node]) -> None:
        for place in range(1, len(rules)):
            while (
                place
                and self._rank(rules[place]) > self._rank(rules[place - 1])
                and are_disjoint(rules[place].conditions, rules[place - 1].conditions)
            ):
                rules[place - 1 : place + 1] = rules[place], rules[place - 1]
                place -= 1

    def _rank(self, node: _Node) -> float:
        """Of the most prominent rule at or beneath a node."""
        counts = node.counts * self._evidence.scales / self._evidence.boosts
        own = float(counts @ self._prominence / counts.sum()) if counts.any() else -math.inf
        return max([own, *map(self._rank, node.exceptions)])

    def rounded(self, root: Rule) -> Rule:
        """Each threshold at the roundest value that the rows cannot tell from the best."""
        rows, counts = self._evidence.rows, self._evidence.counts(root)
        places = root.route(rows.cases, len(rows))
        for number in range(len(root.given.thresholds), len(root.thresholds)):
            old = root.thresholds[number]
            values = rows.cases[old.column]
            for new in _rounder(old):
                moved = np.flatnonzero(old.matches(values) != new.matches(values))
                trial = _with_threshold(root, number, new)
                some = rows[moved]
                after = trial.route(some.cases, len(moved))
                trial_counts = counts.copy()
                np.add.at(trial_counts, (places[moved], some.strata), -some.weights)
                np.add.at(trial_counts, (after, some.strata), some.weights)
                trial_places = places.copy()
                trial_places[moved] = after
                missed = self._goal_loss(root, trial_places) - self._goal_loss(root, places)
                if self._fits_as_well(counts, trial_counts, missed):
                    root, counts, places = trial, trial_counts, trial_places
                    break
        return root

    def _goal_loss(self, root: Rule, places: Rows) -> float:
        if not root.is_list:
            return 0.0
        left = self._evidence.table_weights * (places == len(root.exceptions))
        counts = np.bincount(self._evidence.rows.strata, left, len(self._evidence.scales))
        # Overstated, or rounding might use up what the rate has to spare.
        length = 3 * root.n_conditions * self._settings.typical_length
        return unwrap(goal_loss)(self._goal, counts[None], 0, True, length, HARD, 0.0)

    def _fits_as_well(self, old: Numbers, new: Numbers, added: float) -> bool:
        changed = np.flatnonzero((abs(new - old) > 1e-9).any(axis=1)).tolist()
        before, after = (
            n[changed] @ (self._evidence.scales / self._evidence.boosts) for n in (old, new)
        )
        # A few drawn rows may be all that shows where a small rule ends.
        kept = 0.8 if self._evidence.dispersion == 1 else 0.98
        if (after < np.maximum(kept * before, np.minimum(before, self._min_rows))).any():
            return False
        added += sum(self._loss.of_leaf(new, n) - self._loss.of_leaf(old, n) for n in changed)
        # Drawing blurs only a noisy border, where rows of several strata would cross.
        is_noisy = (abs(new - old) > 1e-9).any(axis=0).sum() > 1
        return bool(added <= self._settings.rounding_loss * self._evidence.dispersion**is_noisy)


def _unnested(node: _Node) -> list[_Node]:
    """An exception that implies its premise needs none: `x > 20` may come before `x > 10`."""
    lifted = []
    while node.exceptions and all(
        are_disjoint(node.exceptions[0].conditions, [negated(test)]) for test in node.conditions
    ):
        lifted.append(node.exceptions.pop(0))
    return [*lifted, node]


def _rounder(threshold: Threshold) -> Iterator[Threshold]:
    """The threshold at shorter values on either side, from the shortest."""
    value = threshold.value
    if isinstance(value, datetime):
        moment = np.datetime64(value)
        for unit in "YMD" * (REAL_TIMES[0] < threshold.cut < REAL_TIMES[1]):
            start = moment.astype(f"datetime64[{unit}]")
            if start == moment:
                return
            ends = np.array([start, start + np.array(1, f"timedelta64[{unit}]")]).astype(
                "datetime64[us]"
            )
            yield from (
                threshold.replace(value=t.item()) for t in ends[np.argsort(abs(ends - moment))]
            )
        return
    for decimals in range(6 * (0 < abs(value) < 1e300)):
        nearest = float(f"{value:.{decimals}e}")
        if nearest == value:
            return
        step = math.copysign(
            10.0 ** (math.floor(math.log10(abs(value))) - decimals), value - nearest
        )
        yield threshold.replace(value=nearest)
        yield threshold.replace(value=float(f"{nearest + step:.{decimals}e}"))


def _with_threshold(root: Rule, number: int, new: Threshold) -> Rule:
    """The rules with another in the place of `root.thresholds[number]`."""
    old = root.thresholds[number]

    def edited(rule: Rule) -> Rule:
        if old.column not in rule.columns:
            return rule
        conditions = tuple(new if test is old else test for test in rule.conditions)
        return replace(rule, conditions=conditions, exceptions=tuple(map(edited, rule.exceptions)))

    return edited(root)


def _in_fewer_columns(root: Rule, rows: Experiences) -> Rule:
    """Of two lists that take the very same rows, use the one whose column is already in play."""
    uses = Counter(test.column for rule in root.walk() for test in rule.conditions)
    nominal = [name for name in uses if isinstance(rows.cases[name], Categories)]

    def restated(test: Condition, context: set[str]) -> Condition:
        if not isinstance(test, OneOf) or test.column in context:
            return test
        wanted = [
            n for n in nominal if n != test.column and (n in context or uses[test.column] == 1)
        ]
        if not wanted:
            return test
        taken = test.matches(rows.cases[test.column]) != test.negated
        for name in sorted(wanted, key=lambda name: name not in context):
            values = rows.cases[name]
            assert isinstance(values, Categories)
            codes = np.flatnonzero(np.bincount(values.codes[taken] + 1)) - 1
            if 0 < len(codes) <= len(test.labels) and codes[0] >= 0:
                labels = tuple(sorted(values.labels[code] for code in codes))
                other = OneOf(name, labels, test.negated, or_missing=test.negated)
                if ((other.matches(values) != test.negated) == taken).all():
                    uses.update({test.column: -1, name: 1})
                    return other
        return test

    def edited(rule: Rule, context: set[str]) -> Rule:
        exceptions = []
        for exception in rule.exceptions:
            tests = list(exception.conditions)
            for place, test in enumerate(tests):
                others = {each.column for each in tests if each is not test}
                tests[place] = restated(test, context | others)
            context = context | {test.column for test in tests}
            exceptions.append(edited(Rule(tuple(tests), exception.exceptions), context))
        return Rule(rule.conditions, tuple(exceptions))

    restated_root = edited(root, set())
    return root if restated_root == root else reword(restated_root, rows)
