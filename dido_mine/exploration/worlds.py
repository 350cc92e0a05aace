"""The papers' worlds and a few harder ones: domains whose laws are known, to examine theories."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dido_connectors.errors import DidoError, option
from dido_mine.exploration.domain import Domain, Outcome
from dido_mine.exploration.theory import Theory
from dido_mine.export.pictures import Axis, Series, plot, side_by_side, ticks

type Attributes = Mapping[str, Sequence[Any]]

CREATURES: Attributes = {
    "type": ("dwarf", "magician", "pirate"),
    "size": ("small", "medium", "large"),
    "vitality": ("alive", "dead"),
    "coat": ("red", "blue", "green", "yellow", "black", "white", "gold"),
    "shoes": ("leather", "boots", "slippers", "sandals", "barefoot"),
}
MEMBER = "member"
"""A concept has one operation, "ask", which gives this or nothing."""
N_QUESTIONS = 100
N_BALANCED = 1_000
WINDOW = 20
"""A plotted error rate is that of the latest so many experiments."""


class Law(NamedTuple):
    """Of an operation's laws, the first whose terms all hold decides. If none, nothing happens."""

    terms: Mapping[str, Any]
    outcome: Outcome


type Laws = Mapping[str, Sequence[Law]]


class World:
    """A domain to explore, and the truth about it."""

    def __init__(
        self,
        objects: pd.DataFrame,
        laws: Laws,
        seed: int,
        noise: float = 0.0,
        change: tuple[int, Laws] | None = None,
    ) -> None:
        """`noise` inverts that share of a concept's answers. `change` is when, and to what."""
        self.domain = Domain(objects, {name: partial(self._operate, name) for name in laws})
        self._change_at, later = change or (0, laws)
        self._laws, self._noise = (laws, later), noise
        self._truths = [
            {name: _outcomes(rules, objects) for name, rules in era.items()} for era in self._laws
        ]
        # Apart, so that an exam never alters the run that it examines.
        self._noise_random, self._exam_random = _random(seed).spawn(2)

    @property
    def laws(self) -> Laws:
        """The laws that the next experiment will obey."""
        return self._laws[self.has_changed]

    @property
    def truth(self) -> Mapping[str, NDArray[Any]]:
        """What each operation now does to each object, without noise."""
        return self._truths[self.has_changed]

    @property
    def has_changed(self) -> bool:
        return 0 < self._change_at <= len(self.domain.record)

    def marks(self, theory: Theory) -> NDArray[np.bool_]:
        """(operations, objects): where the theory is right."""
        objects = self.domain.objects
        return np.array([theory.predict(name, objects) == due for name, due in self.truth.items()])

    def exam(self, marks: NDArray[np.bool_]) -> int:
        """The right answers to 100 fresh questions, each a random operation on a random object."""
        return int(self._exam_random.choice(marks.ravel(), N_QUESTIONS).sum())

    def _operate(self, operation: str, row: Mapping[str, Any]) -> Outcome:
        holding = (law for law in self.laws[operation] if law.terms.items() <= row.items())
        outcome = next((law.outcome for law in holding), None)
        if self._noise_random.random() < self._noise:
            return None if outcome else MEMBER
        return outcome


class Curves:
    """The course of a run, measured as in figure 4 of the 1993 paper."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._scores: list[float] = []
        self._uncertainties: list[float] = []
        self._errors: list[bool] = []
        self._previous: Theory | None = None

    def add(self, theory: Theory) -> None:
        """Measure the theory that follows one more experiment."""
        if self._previous:
            operation, row, outcome = theory.record[-1]
            (expected,) = self._previous.predict(operation, self._world.domain.objects.iloc[[row]])
            self._errors.append(expected != outcome)
        self._scores.append(self._world.exam(self._world.marks(theory)))
        self._uncertainties.append(theory.uncertainty)
        self._previous = theory

    def svg(self, title: str) -> str:
        errors, bits = self._errors, self._uncertainties
        rates = [100 * fmean(errors[:n][-WINDOW:] or [0]) for n in range(len(errors) + 1)]
        x, plots = Axis("Experiments", ticks(len(errors), least_step=1)), []
        for name, values, top in (
            ("Exam score (of 100 random questions)", self._scores, 100),
            ("Mean uncertainty of the rules (bits)", bits, math.ceil(max(*bits, 1))),
            (f"Error rate on the latest {WINDOW} experiments (%)", rates, 100),
        ):
            plots.append(plot(x, Axis(name, (0, top / 2, top)), [Series(list(enumerate(values)))]))
        return side_by_side(title, plots)


def adventure(seed: int = 0) -> World:
    """Table 1 of the 1993 paper. As in its figure 2, the wand transforms only the living."""
    killed = "alive to dead"
    cycle = {"pirate": "dwarf", "magician": "pirate", "dwarf": "magician"}
    laws = {
        "hit with axe": [Law({"vitality": "alive", "shoes": "slippers"}, killed)],
        "wave wand": [
            Law({"vitality": "alive", "shoes": "boots"}, killed),
            Law({"vitality": "alive", "type": "magician"}, "magician to dwarf"),
        ],
        "rub lamp": [Law({"type": old}, f"{old} to {new}") for old, new in cycle.items()],
    }
    return World(_every(CREATURES), laws, seed)


def random_adventure(seed: int = 0, terms: int = 3) -> World:
    """Adventure's objects, and three operations of one to three laws of up to so many terms."""
    _check_terms(terms)
    random = _random(seed)
    laws = {
        name: [
            Law(_terms(CREATURES, int(random.integers(terms)) + 1, random), f"effect {number + 1}")
            for number in range(random.integers(3) + 1)
        ]
        for name in ("push", "pull", "turn")
    }
    return World(_every(CREATURES), laws, seed)


def conjunction(seed: int = 0, terms: int = 2) -> World:
    """Members have all of so many values, among five attributes of five. Half are members."""
    _check_terms(terms)
    attributes, random = _plain_attributes(5), _random(seed)
    laws = _concept(_terms(attributes, terms, random))
    return World(_balanced(attributes, laws, random), laws, seed)


def disjunction(seed: int = 0, terms: int = 2) -> World:
    """Members have any of so many values, among five attributes of five. Half are members."""
    _check_terms(terms)
    attributes, random = _plain_attributes(5), _random(seed)
    laws = _concept(*({name: value} for name, value in _terms(attributes, terms, random).items()))
    return World(_balanced(attributes, laws, random), laws, seed)


def noisy(seed: int = 0, noise: float = 0.1, balanced: bool = False) -> World:
    """Two terms among five attributes of three, with a share of the answers inverted."""
    if not 0 <= noise <= 1:
        raise DidoError(f"{option('noise')} cannot be {noise!r}. Give a share from 0 to 1.")
    attributes, random = _plain_attributes(3), _random(seed)
    laws = _concept(_terms(attributes, 2, random))
    objects = _balanced(attributes, laws, random) if balanced else _every(attributes)
    return World(objects, laws, seed, noise)


def changing(seed: int = 0, at: int = 20, noise: float = 0.0) -> World:
    """Two terms among five attributes of three, and two others after `at` experiments."""
    attributes, random = _plain_attributes(3), _random(seed)
    before = after = _terms(attributes, 2, random)
    while after == before:
        after = _terms(attributes, 2, random)
    return World(_every(attributes), _concept(before), seed, noise, (at, _concept(after)))


def xor(seed: int = 0) -> World:
    """Members differ in two particular bits of six."""
    bits = dict.fromkeys("abcdef", (False, True))
    one, other = _terms(bits, 2, _random(seed))
    return World(_every(bits), _concept({one: True, other: False}, {one: False, other: True}), seed)


def multiplexer(seed: int = 0) -> World:
    """Two address bits say which of four data bits decides."""
    bits = dict.fromkeys(("a1", "a0", "d0", "d1", "d2", "d3"), (False, True))
    laws = _concept(*({"a1": n > 1, "a0": n % 2 == 1, f"d{n}": True} for n in range(4)))
    return World(_every(bits), laws, seed)


WORLDS: Mapping[str, Callable[..., World]] = {
    "adventure": adventure,
    "conjunction": conjunction,
    "disjunction": disjunction,
    "noise": noisy,
    "xor": xor,
    "multiplexer": multiplexer,
    "random": random_adventure,
    "change": changing,
}


def _random(seed: int) -> np.random.Generator:
    # Not the stream of an explorer with the same seed, whose choices would echo the laws.
    return np.random.default_rng([seed, 1989])


def _check_terms(terms: int) -> None:
    if not 1 <= terms <= 5:
        raise DidoError(f"{option('terms')} cannot be {terms!r}. Give 1 to 5.")


def _plain_attributes(n_values: int) -> Attributes:
    return {name: [f"{name}{n + 1}" for n in range(n_values)] for name in "abcde"}


def _terms(attributes: Attributes, n_terms: int, random: np.random.Generator) -> dict[str, Any]:
    names = random.choice(list(attributes), n_terms, replace=False).tolist()
    return {name: attributes[name][int(random.integers(len(attributes[name])))] for name in names}


def _concept(*alternatives: Mapping[str, Any]) -> Laws:
    return {"ask": [Law(terms, MEMBER) for terms in alternatives]}


def _every(attributes: Attributes) -> pd.DataFrame:
    return pd.DataFrame(list(product(*attributes.values())), columns=list(attributes))


def _balanced(attributes: Attributes, laws: Laws, random: np.random.Generator) -> pd.DataFrame:
    """As many members as others. Objects repeat on a side that has too few."""
    objects = _every(attributes)
    is_member = _outcomes(laws["ask"], objects) == MEMBER
    sides = (random.permutation(np.flatnonzero(side)) for side in (is_member, ~is_member))
    rows = np.concatenate([np.resize(side, N_BALANCED // 2) for side in sides])
    return objects.iloc[np.sort(rows)].reset_index(drop=True)


def _outcomes(laws: Sequence[Law], objects: pd.DataFrame) -> NDArray[Any]:
    outcomes = np.full(len(objects), None)
    for terms, outcome in reversed(laws):
        outcomes[np.all([objects[name] == value for name, value in terms.items()], 0)] = outcome
    return outcomes
