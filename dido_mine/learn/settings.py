"""The constants of learning from a table, and what one fit asks of the learner.

Losses and penalties are in nats. docs/learning.md says what each mechanism is measured to gain.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from dido_mine.learn.kernels.layout import MAX_DEPTH
from dido_mine.objectives.base import Objective
from dido_mine.options import FitOptions
from dido_mine.rules.network import Rule
from dido_mine.rules.schema import Schema

NO_LIMIT = 10**9


class Schedule(NamedTuple):
    """One annealing run. Temperatures are shares of a typical condition's penalty."""

    multiplier: float
    """Penalties start at this multiple and end at 1. From a high one the main rules form first;
    from a low one, rules can form that pay only together, as in parity."""
    temperature: float
    """At the start."""
    work: float
    """As a share of `Settings.work`."""
    n_steps: int = 16


@dataclass(frozen=True)
class Settings:
    # Drawing rows
    max_rows: int = 120_000
    max_cells: int = 20_000_000
    """The default row budget is the smaller that these two allow."""
    rounds: tuple[float, ...] = (0.1, 0.2, 0.32, 0.45, 0.58, 0.72, 0.86, 1.0)
    """The share of the budget that is spent by the end of each round."""
    few_rounds: tuple[float, ...] = (0.25, 1.0)
    """For a source of over `max_cells`, of which each read costs more than the search."""
    min_rounds: int = 4
    """After these, drawing stops once the newer half of the rows has taught nothing."""
    later_effort: float = 0.25
    """For a round that starts from a theory."""
    uniform_share: float = 0.12
    """Of a draw, which ignores the theory in case that is confidently wrong."""
    even_share: float = 0.3
    """Of a draw, split evenly between (rule, stratum) cells, so that small ones are drawn whole."""
    reweights_rare: bool = True
    """Whether rare strata, which are drawn whole, are spared the others' sampling noise."""

    # Evidence, where rows are copies, in groups, or have sampling weights
    trimmed_share: float = 0.75
    min_trimmed: int = 20
    """The heaviest rows, which hold this share of a stratum's weight, count as one case each."""
    group_correlation: float = 0.8
    """Where residuals agree this well within groups, a whole group counts as one case."""

    # What is minimised
    error_penalty: float = 2.0
    """The loss for a wrong prediction."""
    penalty: float = 2.05
    """The complexity penalty: the loss to be saved for each nat of description length."""
    noise_rounds: int = 2
    noise_effort: float = 0.1
    """For a number, brief searches come first, to learn how much noise is left."""
    numbers_free_size: int = 16
    numbers_shrinkage: float = 15
    """For a number, these take the place of `free_size` and `shrinkage`."""
    level_effort: float = 0.25
    """For the rules of the outcome's level, where two groups are compared."""
    typical_length: float = 5
    """Of one condition. It sets the scale of temperatures and of gains."""
    free_size: int = 12
    """So many conditions are easily read. Each further one also pays the size penalty."""
    elasticity: float = 0.2
    """The size penalty asks 10% more conditions to lower the loss by up to about 1%."""
    max_size_penalty: float = 70
    """A saving this large is worth a condition on any table, so that rare pockets are kept."""
    penalty_per_dispersion: float = 1.5
    size_penalty_per_dispersion: float = 9
    """How `penalty` and `max_size_penalty` rise with the variance that drawing adds."""

    # Annealing. The two schedules of a pair run side by side, and the better tree goes on.
    work: float = 1.2e7
    work_exponent: float = 0.35
    """Words of rows to test, for a table of 10,000 cells, and the power by which that grows."""
    greedy_work: float = 0.5
    greedy_multiplier: float = 4
    """The first rules are taken greedily: for this share of a step, at this high a penalty."""
    growing: tuple[Schedule, ...] = (Schedule(3.0, 0.4, 0.5), Schedule(0.35, 0.4, 0.5))
    refining: tuple[Schedule, ...] = (Schedule(1.5, 0.25, 0.35), Schedule(0.7, 0.25, 0.35))
    final_temperature: float = 0.1
    multiplier_speed: float = 1.5
    """A schedule's multiplier reaches 1 this much sooner than the schedule ends."""
    quench: tuple[float, ...] = (0.06, 0.02, 1e-5)
    """The last temperatures, at the true penalties and within the caps."""
    overshoot: float = 0.25
    """The share by which a tree may exceed a cap until then."""
    multiplier_step: float = 1.2
    """The factor by which a penalty rises while its cap is exceeded, and falls otherwise."""
    capping_work: float = 0.2
    capping_step: float = 1.5
    """Then short steps, each with this many times the penalty, bring the tree within the caps."""
    regroup_steps: tuple[int, ...] = (0, 5, 10, 15)
    """After these, rows are sorted by leaf, so that a small rule's rows fill few words."""
    max_attempts: int = 12
    attempt_cells: int = 85_000
    """A table that fits into this several times may be searched afresh as often..."""
    attempt_losses: tuple[float, float] = (4, 2)
    """...while the loss is below these multiples of the length: for a second attempt, and more."""

    # Pockets
    pocket_contrasts: int = 4
    pocket_cells: int = 6
    """How many outcomes are scanned, and how many cells are tried for each."""
    pocket_reads: int = 40_000_000
    """The most rows times pairs of columns in one scan."""
    pocket_promise: float = 0.3
    """The share of its penalty that a pocket must save before it is annealed."""
    scans_first: bool = True
    """On drawn rows, also before the first rules, so that a pocket is not split among them."""
    shaping: tuple[Schedule, ...] = (Schedule(0.5, 0.1, 0.15), Schedule(0.2, 0.1, 0.15))

    # Pruning, exceptions and thresholds
    pruning_work: float = 1 / 16
    min_evidence: float = 2.0
    """By which the whole theory must beat having none, after paying for its length."""
    first_rules: tuple[Schedule, ...] = (Schedule(1.0, 0.2, 0.1), Schedule(0.7, 0.2, 0.1))
    first_discount: float = 0.55
    """Where no rules were found, one more search pays this share of the penalty."""
    nearly_exact: float = 1.4
    """Where the loss is below this multiple of the length, errors are taken for exceptions..."""
    exception_discount: float = 0.29
    exception_room: float = 1 / 3
    """...and the penalty falls to this share, for a tree that is larger by this share."""
    excepting: tuple[Schedule, ...] = (Schedule(1.0, 0.5, 0.3), Schedule(2.0, 0.3, 0.3))
    threshold_passes: int = 2
    threshold_work: float = 1 / 12
    threshold_discount: float = 1 / 3
    """For each pass that bins the columns more finely around their thresholds."""
    resizing: Schedule = Schedule(1.0, 0.15, 0.03, n_steps=3)
    """For the smaller models of the complexity path. The larger gets three times the work."""

    # Lists
    list_conditions: int = 12
    list_depth: int = 3
    """The caps of `find`, where the user sets none: in all, and for one rule."""
    list_work: float = 0.6
    """A flat list is searched for this share of the time."""
    catch_reward: float = 3.0
    """Under a least rate or a capacity: nats for each standard deviation of outcome flagged."""
    stiffnesses: tuple[float, float] = (3.0, 300.0)
    """At the start and the end of a schedule. A list that may overshoot can swap its rules."""
    price_step: float = 0.7
    """How fast the price of a flagged row follows the overshoot, so that little is left of it."""
    luck: float = 1.0
    luck_of_length: float = 0.08
    """The standard errors that a rate must have to spare, and more for each nat of length."""
    extra_luck: float = 0.2
    """The search aims so much higher."""
    n_leads: int = 3
    lead_depth: int = 2
    lead_discount: float = 0.03
    """Leads are sought at this share of the penalty."""

    # Wording and predicting
    alike_loss: float = 2.0
    alike_share: float = 1e-3
    """Neighbouring rules become one if that adds less loss than this, or than this share."""
    rounding_loss: float = 0.5
    """What a rounder threshold may add to the loss."""
    shrinkage: float = 30
    """An exception keeps half its difference if its F statistic is this much for each condition."""

    def for_numbers(self) -> Settings:
        return replace(self, free_size=self.numbers_free_size, shrinkage=self.numbers_shrinkage)


@dataclass(frozen=True)
class Limits:
    conditions: int = NO_LIMIT
    rules: int = NO_LIMIT
    depth: int = NO_LIMIT
    """The most conditions of one rule, counting those of the rules around it."""
    min_rows: float = 0.0
    """The fewest learning rows that a rule may decide."""

    def allow(self, root: Rule) -> bool:
        is_shallow = root.depth <= self.depth
        return root.n_conditions <= self.conditions and root.n_rules <= self.rules and is_shallow


@dataclass(frozen=True)
class Policy:
    """What is asked of the rows that a list flags."""

    min_rate: float | None = None
    max_share: float | None = None
    monotone: Mapping[str, Literal["up", "down"]] = field(default_factory=dict)


@dataclass(frozen=True)
class Task:
    objective: Objective
    options: FitOptions
    settings: Settings
    random: np.random.Generator
    effort: float
    """The user's, or less for a later round."""
    given: Rule = field(default_factory=Rule)
    """The user's own rules. For `find` it is a list, even if it is empty."""
    barred: frozenset[str] = frozenset()
    """The columns that only the given rules may test."""
    policy: Policy = field(default_factory=Policy)

    @cached_property
    def limits(self) -> Limits:
        options, cap = self.options, self.options.max_conditions
        usual, depth = self.objective.usual_conditions, MAX_DEPTH
        if self.given.is_list:
            usual, depth = self.settings.list_conditions, self.settings.list_depth
        elif self.given.is_given and not options.extend:
            cap = 0
        cap = usual if cap == "auto" else NO_LIMIT if cap is None else cap
        return Limits(
            conditions=min(int(cap), NO_LIMIT),
            rules=min(options.max_rules or NO_LIMIT, NO_LIMIT),
            depth=options.max_rule_conditions or depth,
            min_rows=options.min_rule_rows or 0,
        )

    def row_budget(self, schema: Schema) -> int:
        by_width = self.settings.max_cells // max(1, len(schema.features))
        return self.options.max_rows or min(self.settings.max_rows, by_width)
