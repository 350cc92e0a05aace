"""Simulated annealing of one tree: the chain of moves, its penalties, and its schedule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dido_connectors.errors import DidoError
from dido_mine.learn.encoding import enlarged, left_to_right, regrouped
from dido_mine.learn.kernels import layout
from dido_mine.learn.kernels.layout import LEAF, TOP, Sample, Scratch, Tree
from dido_mine.learn.kernels.sweep import MANY_WORDS, run_sweeps
from dido_mine.learn.kernels.tree import locate
from dido_mine.learn.settings import NO_LIMIT, Limits, Schedule, Settings
from dido_mine.rules.network import Rows

STACK_DEPTH = layout.MAX_DEPTH + 16
"""Room for the deepest tree, a pocket on top of it, and the sets of one move."""
MAX_CALL_WORK = 30_000_000
"""Work that takes well under a second. Between calls a chain can be interrupted."""
COLD = 1e-5
"""A temperature at which only improvements and ties are accepted."""
HARD = 1e4
"""A stiffness at which a list keeps to its capacity."""


@dataclass(frozen=True)
class Acceptance:
    """What a move is judged by. `layout.STATE` explains the fields."""

    penalty: float = 0.0
    temperature: float = 0.0
    free_size: int = 0
    size_penalty: float = 0.0
    max_size: int = 0
    rule_penalty: float = 0.0
    max_splits: int = NO_LIMIT
    retracting: bool = False
    stiffness: float = HARD
    reserve: float = 0.0


class Multipliers(NamedTuple):
    """How far the penalties had to rise to keep a tree near its caps: 1 where a cap is not met."""

    conditions: float = 1.0
    rules: float = 1.0


class Chain:
    """A Markov chain: a tree in the kernels' arrays, which moves keep changing."""

    def __init__(self, sample: Sample, tree: Tree, seed: int, limits: Limits | None = None) -> None:
        self.sample, limits = sample, limits or Limits()
        self.multipliers = Multipliers()
        self.interrupted = False
        self._states = np.zeros(1, layout.STATE)
        self._state = self._states[0]
        self._state["random"], self._state["n_nodes"] = seed, len(tree.nodes)
        self._state["max_depth"] = min(limits.depth, layout.MAX_DEPTH)
        self._state["min_rows"] = limits.min_rows
        self._make_room(tree)
        self.run(Acceptance(), work=0)
        if not math.isfinite(self.loss):  # No move would be accepted, and no cap would be met.
            raise DidoError("The weights are too far apart to learn from. Narrow their range.")

    def _make_room(self, tree: Tree) -> None:
        room = 16 * len(tree.nodes) + 256
        self._arrays = enlarged(tree, room)
        self._scratch = Scratch(
            parts=np.empty(2 * STACK_DEPTH * len(self.sample.words), layout.PART),
            trial=np.empty_like(self._arrays.counts),
            touched=np.empty(room, np.int64),
            routing=np.empty(STACK_DEPTH, layout.PLACE),
            visiting=np.empty(STACK_DEPTH, layout.PLACE),
        )

    def run(self, acceptance: Acceptance, work: float) -> None:
        """Make moves until `work` is spent. With no work, just count the leaves."""
        for name, value in vars(acceptance).items():
            self._state[name] = value
        while True:
            if self.interrupted:
                raise KeyboardInterrupt
            self.tree.counts[:] = 0
            quota = min(math.ceil(work), MAX_CALL_WORK)
            run_sweeps(self.sample, self._arrays, self._scratch, self._states, quota)
            if 8 * self._state["n_nodes"] > len(self._arrays.nodes):
                self._make_room(self.tree)
            work -= self._state["work"]
            if work <= 0:
                return

    def descend(self, penalty: float, work: float, *, retracting: bool = False) -> None:
        """Make only moves that improve the tree, and make it no larger."""
        limits = Acceptance(max_size=self.size, max_splits=self.n_rules - 1, retracting=retracting)
        self.run(replace(limits, penalty=penalty, temperature=COLD), work)

    def locate(self) -> Rows:
        """The leaf of each of the sample's slots."""
        leaves = np.empty(len(self.sample.weights), np.int64)
        locate(self.sample.codes, self._arrays.nodes, self._arrays.tests, leaves)
        return leaves

    def regroup(self) -> None:
        self.sample = regrouped(self.sample, left_to_right(self.tree)[self.locate()])

    @property
    def tree(self) -> Tree:
        """A view of the nodes in use."""
        return Tree(*(array[: self._state["n_nodes"]] for array in self._arrays))

    @property
    def size(self) -> int:
        return int(self._state["size"])

    @property
    def n_rules(self) -> int:
        return int(self._state["n_splits"]) + 1

    @property
    def depth(self) -> int:
        return int(self._arrays.nodes[TOP]["depth"])

    @property
    def length(self) -> float:
        """The tree's description length: the nats that it takes to name its conditions."""
        return float(self._arrays.nodes[TOP]["length"])

    @property
    def overshoot(self) -> float:
        """The share by which a list exceeds its capacity."""
        goal, tree = self.sample.goal, self.tree
        if goal.capacity == math.inf:
            return -1.0
        [left] = tree.counts[tree.nodes["is_last"] > 0] @ goal.strata[:-1, 0]
        return float((goal.strata[-1, 0] - left) / goal.capacity - 1)

    @property
    def loss(self) -> float:
        nodes = self.tree.nodes
        return float(nodes["loss"][nodes["match"] == LEAF].sum())


@dataclass(frozen=True)
class Penalties:
    """What a condition must save."""

    settings: Settings
    null_loss: float
    """The loss with no rules. Zero waives the size penalty."""
    dispersion: float
    """How many times noisier the loss is for being estimated from drawn rows."""
    discount: float = 1.0

    @property
    def per_nat(self) -> float:
        rise = self.settings.penalty_per_dispersion * (self.dispersion - 1)
        return (self.settings.penalty + rise) * self.discount

    def per_condition(self, loss: float, size: float) -> float:
        """The size penalty. Without it, the number of rules would grow with the rows."""
        settings = self.settings
        left = min(1.0, loss / self.null_loss) if self.null_loss else 0.0
        # Where little can be explained, a small share of the loss is already a finding. Where
        # nearly all can be, the table is one of many true rules.
        elasticity = settings.elasticity * math.sqrt(1 - left) * left
        rise = settings.size_penalty_per_dispersion * (self.dispersion - 1)
        wanted = elasticity * loss / max(size, settings.free_size)
        return min(wanted, settings.max_size_penalty + rise)

    def totals(self, chains: Sequence[Chain]) -> list[float]:
        """Loss plus penalties. The size penalty depends on the tree, so all share a middle one."""
        loss = sum(chain.loss for chain in chains) / len(chains)
        each = self.per_condition(loss, math.prod(c.size for c in chains) ** (1 / len(chains)))
        free = self.settings.free_size
        return [c.loss + self.per_nat * c.length + each * max(0, c.size - free) for c in chains]

    def best(self, *chains: Chain) -> Chain:
        totals = self.totals(chains)
        return chains[totals.index(min(totals))]


def anneal(
    chain: Chain, schedule: Schedule, penalties: Penalties, limits: Limits, work: float
) -> None:
    """Lower the temperature step by step, then meet the caps and quench."""
    settings, per_nat = penalties.settings, penalties.per_nat
    typical, coolest = settings.typical_length, settings.final_temperature
    soft, stiff = settings.stiffnesses

    def step(acceptance: Acceptance, share: float = 1.0) -> None:
        # A larger tree has more places to visit.
        growth = (chain.size / 24 + 0.2) ** 0.5
        chain.run(acceptance, share * schedule.work * work / schedule.n_steps * growth)

    def loosened(cap: int) -> int:
        return cap + int(cap * settings.overshoot) + 2

    def adjusted(multiplier: float, size: int, cap: int) -> float:
        rise = 2 if size >= loosened(cap) else settings.multiplier_step
        return max(1.0, multiplier * (rise if size > cap else 1 / rise))

    # At a hard cap a rule would have to go before a better one could come. So the tree may
    # overshoot for now, while the penalties rise until it stays near the cap.
    loose = Acceptance(
        free_size=settings.free_size,
        max_size=loosened(limits.conditions),
        max_splits=loosened(limits.rules) - 1,
    )
    if not chain.size:
        greedy = max(1.0, schedule.multiplier) * settings.greedy_multiplier * per_nat
        first = replace(loose, penalty=greedy, temperature=COLD, stiffness=soft)
        step(first, settings.greedy_work)
    # The method of multipliers: a list pays for each row that it flags, at a price that keeps it
    # near its capacity. So a weak rule is worth giving up, which at a hard limit it would not be.
    price = max(0.0, soft * chain.overshoot)
    for index in range(schedule.n_steps):
        progress = index / (schedule.n_steps - 1)
        multiplier = schedule.multiplier ** max(0.0, 1 - settings.multiplier_speed * progress)
        penalty = per_nat * multiplier * chain.multipliers.conditions
        per_condition = penalties.per_condition(chain.loss, chain.size) * multiplier
        per_rule = typical * per_nat * (chain.multipliers.rules - 1)
        scale = typical * penalty + per_condition * (chain.size >= loose.free_size) + per_rule / 2
        temperature = schedule.temperature * (coolest / schedule.temperature) ** progress
        now = replace(loose, penalty=penalty, size_penalty=per_condition, rule_penalty=per_rule)
        stiffness = soft * (stiff / soft) ** progress**3
        lenient = replace(now, stiffness=stiffness, reserve=price / stiffness)
        step(replace(lenient, temperature=scale * temperature))
        price = max(0.0, price + settings.price_step * stiffness * chain.overshoot)
        chain.multipliers = Multipliers(
            adjusted(chain.multipliers.conditions, chain.size, limits.conditions),
            adjusted(chain.multipliers.rules, chain.n_rules, limits.rules),
        )
        is_large = len(chain.sample.words) > MANY_WORDS and chain.size > loose.free_size
        if is_large and index in settings.regroup_steps:
            chain.regroup()

    tight = replace(now, rule_penalty=0.0, max_size=limits.conditions, max_splits=limits.rules - 1)
    excess_penalty, warm = scale, replace(tight, temperature=scale * coolest)
    while chain.size > limits.conditions or chain.n_rules > limits.rules:
        if chain.n_rules > limits.rules:
            capping = replace(warm, rule_penalty=excess_penalty)
        else:
            capping = replace(warm, free_size=limits.conditions, size_penalty=excess_penalty)
        step(capping, settings.capping_work)
        excess_penalty *= settings.capping_step
    for temperature in settings.quench:
        step(replace(tight, penalty=per_nat, temperature=scale * temperature))
