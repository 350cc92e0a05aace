"""The record of a model's learning: what was read and drawn, and why it stopped."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from msgspec import Meta

from dido_mine.rules.network import Count, Share

type Stop = Literal["every row drawn", "no more gain", "row budget spent", "still labelling"]
type ExplorationStop = Literal[
    "every rule verified",
    "every rule fixated",
    "every object tried",
    "no rules fit every answer",
    "experiment budget spent",
    "still exploring",
]


@dataclass(frozen=True, order=True)
class Score:
    """How well a network does on the learning rows that were drawn, weighted back to the table."""

    n_conditions: Count
    n_rules: Count
    accuracy: Share
    uncertainty: Annotated[float, Meta(ge=0, le=100)]
    """The mean entropy of a row's rule, in bits."""


@dataclass(frozen=True)
class Stability:
    """How far refits on other samples agree with the rules."""

    n_refits: Count
    recurrences: tuple[Share, ...]
    """For each rule, the share of the refits that set much the same rows apart."""
    flips: tuple[Share, ...]
    """For each rule, the share of its rows for which an average refit predicts otherwise."""
    ever_flipped: Share
    """The share of all rows for which at least one refit does."""


@dataclass(frozen=True)
class GroupComparison:
    """Why two groups differ overall."""

    mix: float
    """The part of the difference that comes from having other kinds of rows."""
    rates: float
    """The rest, which is a change among like rows..."""
    reach: float
    """...give or take this, with 95% confidence."""
    overlap: Share
    """The share of the rows that have like rows in the other group."""
    unbalanced: tuple[str, ...]
    """The columns in which the groups differ, from the most."""


@dataclass(frozen=True)
class Teaching:
    """For rules that were fitted to a committee, whose view of the pool is their `learned` sums."""

    n_pool: Count
    answered: tuple[Count, ...]
    """The labels or experiments that fall in each rule."""
    n_unforeseen: Count = 0
    """Random rows that were learned from, as the first of their outcome. They count as errors."""
    gain: float | None = None
    """The accuracy that the committee thinks it owes to a third of them."""


@dataclass(frozen=True)
class History:
    n_rows: Count
    """All the rows read, with or without an outcome, or all the experiments made."""
    n_skipped: Count
    """Rows without an outcome."""
    draws: tuple[Count, ...]
    """The rows drawn in each round."""
    stop: Stop | ExplorationStop
    rounds: tuple[Score, ...] = ()
    """The theory after each round."""
    ladder: tuple[Score, ...] = ()
    """The complexity path: the final theory among some smaller and larger ones, by size."""
    is_capped: bool = False
    """More conditions or rules would have paid, but for a cap."""
    comparison: GroupComparison | None = None
    stability: Stability | None = None
    alike: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Tested columns, each with unused ones that say much the same."""
    teaching: Teaching | None = None
    missed: Share | None = None
    """For explored rules: the most of the objects on which they can be wrong, at 95%."""
    population: str = field(default="", compare=False)
    """Which rows were read, in words."""
    command: str = field(default="", compare=False)
    """The command line, or the Python call, that learns the same rules. It holds no secrets."""
    query: str = field(default="", compare=False)
    """The query that the rows came from, which may have made some of the columns."""
