"""One chain of the search: a tree in the kernels' arrays, which moves keep changing."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dido_connectors.errors import DidoError
from dido_mine.learn.kernels import layout
from dido_mine.learn.kernels.layout import LEAF, TOP, Sample, Scratch, Tree
from dido_mine.learn.kernels.sweep import anneal
from dido_mine.learn.kernels.tree import locate
from dido_mine.learn.search.encoding import regroup
from dido_mine.learn.search.limits import NO_LIMIT, Limits
from dido_mine.learn.search.trees import enlarged, left_to_right
from dido_mine.rules.conditions import Rows

DEEPEST = layout.MAX_DEPTH + 16
"""Room for the deepest tree, a pocket on top of it, and the sets of one move."""
LONGEST_CALL = 30_000_000
"""Work that takes well under a second. Between calls a chain can be interrupted."""


@dataclass(frozen=True)
class Penalties:
    """What a move is judged by. The fields are those of `layout.STATE`."""

    penalty: float = 0.0
    temperature: float = 0.0
    free_size: int = 0
    size_penalty: float = 0.0
    max_size: int = 0
    rule_penalty: float = 0.0
    max_splits: int = NO_LIMIT
    retracting: bool = False


class Pressure(NamedTuple):
    """How far prices had to rise to keep a tree near its caps: 1 where a cap does not bind."""

    on_conditions: float = 1.0
    on_rules: float = 1.0


class Chain:
    def __init__(self, sample: Sample, tree: Tree, seed: int, limits: Limits | None = None) -> None:
        self.sample, limits = sample, limits or Limits()
        self.pressure = Pressure()
        self.interrupted = False
        self._states = np.zeros(1, layout.STATE)
        self._state = self._states[0]
        self._state["random"], self._state["n_nodes"] = seed, len(tree.nodes)
        self._state["depth"] = min(limits.conditions_per_rule, layout.MAX_DEPTH)
        self._state["min_rows"] = limits.min_rows
        self._make_room(tree)
        self.run(Penalties(), work=0)
        if not math.isfinite(self.loss):  # No move would ever pay, and no cap would be met.
            raise DidoError("The weights are too far apart to learn from. Narrow their range.")

    def _make_room(self, tree: Tree) -> None:
        room = 16 * len(tree.nodes) + 256
        self._roomy = enlarged(tree, room)
        self._scratch = Scratch(
            parts=np.empty(2 * DEEPEST * len(self.sample.words), layout.PART),
            trial=np.empty_like(self._roomy.counts),
            touched=np.empty(room, np.int64),
            routing=np.empty(DEEPEST, layout.PLACE),
            visiting=np.empty(DEEPEST, layout.PLACE),
        )

    def run(self, penalties: Penalties, work: float) -> None:
        """Make moves until `work` is spent. With no work, just count the leaves."""
        for field, value in vars(penalties).items():
            self._state[field] = value
        while True:
            if self.interrupted:
                raise KeyboardInterrupt
            self.tree.counts[:] = 0
            quota = min(math.ceil(work), LONGEST_CALL)
            anneal(self.sample, self._roomy, self._scratch, self._states, quota)
            if 8 * self._state["n_nodes"] > len(self._roomy.nodes):
                self._make_room(self.tree)
            work -= self._state["work"]
            if work <= 0:
                return

    def locate(self) -> Rows:
        """The leaf of each of the sample's slots."""
        leaves = np.empty(len(self.sample.weights), np.int64)
        locate(self.sample.codes, self._roomy.nodes, self._roomy.tests, leaves)
        return leaves

    def regroup(self) -> None:
        self.sample = regroup(self.sample, left_to_right(self.tree)[self.locate()])

    @property
    def tree(self) -> Tree:
        """A view of the nodes in use."""
        return Tree(*(array[: self._state["n_nodes"]] for array in self._roomy))

    @property
    def size(self) -> int:
        return int(self._state["size"])

    @property
    def n_rules(self) -> int:
        return int(self._state["n_splits"]) + 1

    @property
    def depth(self) -> int:
        return int(self._roomy.nodes[TOP]["depth"])

    @property
    def length(self) -> float:
        return float(self._roomy.nodes[TOP]["length"])

    @property
    def loss(self) -> float:
        nodes = self.tree.nodes
        return float(nodes["loss"][nodes["match"] == LEAF].sum())
