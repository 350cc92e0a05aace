"""What each column means. It is decided once, stored in the model, and applied to all later rows.

The Python export copies `category` and what it calls, which may use only the standard library.
"""

import hashlib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

from sqlglot import exp

from dido_connectors.spelling import PADDING, WHOLE, Kind, Spelling, is_number
from dido_connectors.table import Levels
from dido_mine.rules.network import Cases, Label, is_missing
from dido_mine.rules.sql import literal

MAX_SEEN = 10_000
"""The most categories of one column that a model remembers."""
DIGEST_LENGTH = 6
"""So short that many values share each digest, and so long that few unseen values find one."""
WHOLE_CODE = "(?=.)0*([0-9]*)([.]0)?|(-[0-9]+)([.]0)?"


MAX_OUTCOMES = 1_000


@dataclass(frozen=True)
class Seen:
    """What the fit saw of a column's categories, without their names."""

    digests: str | None
    """Of their keys, sorted and joined. None if there were too many."""
    singletons: float = 0.0
    """The share of rows whose category no other row had: how many new ones to expect."""
    twins: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Each key that a named category shares with another, with the digests of them all."""
    has_numbers: bool = False
    """Whether some were numbers or booleans in writing, which another source may have typed."""

    def __contains__(self, label: object) -> bool:
        return self.digests is None or digest(key_of(str(label))) in self._digests

    @property
    def n_categories(self) -> int:
        return len(self._digests)

    @cached_property
    def _digests(self) -> set[str]:
        return set(re.findall("." * DIGEST_LENGTH, self.digests or ""))


def lowered(text: str) -> str:
    """Letter by letter, as SQL engines do it."""
    return text.replace("\u0130", "i").lower().replace("\u03c2", "\u03c3")


@lru_cache(MAX_SEEN)
def key_of(text: str) -> str:
    """What `Trial` shares with ` TRIAL`, and `02134` with `2134` and `2134.0`."""
    key = lowered(text.strip(PADDING))
    code = re.fullmatch(WHOLE_CODE, key)
    return code[1] or code[3] or "0" if code else key


@lru_cache(MAX_SEEN)
def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:DIGEST_LENGTH]


def category(
    cell: Any, labels: Mapping[str, str], twins: Mapping[str, Sequence[str]], has_numbers: bool
) -> str:
    """The label that a cell means, given those of some keys. Raises `ValueError` if in doubt."""
    text = str(cell)
    if not isinstance(cell, str):
        if not has_numbers:
            raise ValueError(cell)
        if text.lower() not in ("true", "false"):
            # A number has lost its zeros, so it is never exactly one of two twins.
            text = f"{int(cell)}.0" if float(cell).is_integer() else repr(float(cell))
            if any(is_number(key) and key != text == key.rstrip("0") for key in labels):
                raise ValueError(cell)
    key = key_of(text)
    if key in twins and digest(text) not in twins[key]:
        raise ValueError(cell)
    return labels.get(key, text)


@dataclass(frozen=True)
class Column:
    """Two columns are equal if they mean the same, however their sources wrote them."""

    name: str
    kind: Kind
    nominal: bool
    """Tested by lists of categories rather than thresholds: text, booleans and numeric codes."""
    spelling: Spelling = field(default=Spelling(), compare=False)
    alias: str | None = field(default=None, compare=False)
    """The name that DuckDB gives the column when it reads that source, if that is another."""
    merged: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    """The categories that are read in any spelling: each one's `key_of`, with its label."""
    levels: tuple[str, ...] = ()
    """Ordered categories, from the lowest. Conditions test a value's place here, from 0."""
    cuts: tuple[float, ...] = ()
    """For a measured target, the highest number of each band but the last."""
    positive: Label | None = None
    """For a target, the outcome that is set against all the rest."""
    has_gaps: bool = field(default=True, compare=False)
    """False if none of the rows that were learned from lacked a value. Values are read alike."""
    seen: Seen | None = field(default=None, compare=False)
    """For a column of categories that the rules test."""
    values: tuple[Label, ...] = field(default=(), compare=False)
    """All that the table had, if they are so few that naming one is simpler than a condition."""

    @cached_property
    def known(self) -> tuple[dict[str, str], dict[str, tuple[str, ...]], bool]:
        """What `category` needs to know of a column of text."""
        seen = Seen(None) if self.seen is None else self.seen
        return dict(self.merged), dict(seen.twins), seen.has_numbers

    def is_new(self, label: Label | None) -> bool:
        """Whether a category is one that the fit is known not to have seen."""
        known = self.levels or self.seen
        return label is not None and known is not None and label not in known

    @property
    def is_whole_code(self) -> bool:
        return self.nominal and self.spelling.form == WHOLE

    @property
    def use(self) -> str:
        """What the column is read as, in words."""
        if self.kind == "text":
            return "ordered categories" if self.levels else "categories"
        return "codes" if self.kind == "number" and self.nominal else f"{self.kind}s"

    @property
    def binary_labels(self) -> tuple[str, str]:
        """What the rest and the positive outcome are called."""
        label = str(self.positive)
        return f"not {label}", label

    @property
    def bands(self) -> list[str]:
        ends = [str(cut).removesuffix(".0") for cut in self.cuts]
        lows, highs = ["", *(f"over {end}" for end in ends)], [f"up to {end}" for end in ends]
        return [f"{low} {high}".strip() for low, high in zip(lows, [*highs, ""], strict=True)]

    @property
    def recoded_kind(self) -> Kind:
        is_banded = self.cuts or self.positive is not None
        return "number" if self.levels else "text" if is_banded else self.kind

    def as_outcome(self, value: exp.Expr) -> exp.Expr:
        """A target's value as rules see it: its band, its side, or itself."""
        if self.cuts:
            tests = [*(value <= literal(cut) for cut in self.cuts), value > literal(self.cuts[-1])]
            bands = zip(tests, self.bands, strict=True)
            value = exp.Case(ifs=[exp.If(this=test, true=literal(band)) for test, band in bands])
        if self.positive is None:
            return value
        rest, positive = map(literal, self.binary_labels)
        chosen = literal(self.positive)
        return exp.case().when(value.eq(chosen), positive).when(value.neq(chosen), rest)


@dataclass(frozen=True)
class Versus:
    """The two groups of rows that are compared."""

    column: Column
    control: Label
    others: tuple[Label, ...]
    """The column's other values, which are pooled."""


@dataclass(frozen=True)
class Schema:
    features: tuple[Column, ...]
    """The columns that rules may test, in the source's order."""
    target: Column
    notes: tuple[str, ...] = ()
    """Each decision about a column that the user should hear of, in one sentence."""
    weight: str | None = None
    """The column that says how many cases each row stands for."""
    group: str | None = None
    """The column whose rows belong together, such as a patient's visits."""
    queried: tuple[Column, ...] = ()
    """The columns of a text file as the fit's query saw them, to read later files alike."""

    exposure: str | None = None
    """The column of which the target is so much per unit."""
    versus: Versus | None = None
    reserved: tuple[str, ...] = ()
    """The features that would be left out, but that the user's own rules test."""

    @property
    def is_averaged(self) -> bool:
        """Whether rules give means of the target, and not its classes."""
        return self.versus is not None or not self.target.nominal

    @property
    def outcome_columns(self) -> list[Column]:
        """All that counting needs besides the tested columns."""
        numbers = (Column(n, "number", nominal=False) for n in (self.weight, self.exposure) if n)
        return [self.target, *numbers, *([self.versus.column] if self.versus else [])]

    def with_gaps(self, cases: Cases) -> Schema:
        """Knowing which columns have gaps in these rows."""
        features = (
            replace(c, has_gaps=bool(is_missing(cases[c.name]).any())) for c in self.features
        )
        return replace(self, features=tuple(features))

    def tested(self, names: Collection[str]) -> tuple[Column, ...]:
        return tuple(column for column in self.features if column.name in names)

    @cached_property
    def levels(self) -> Levels:
        """The ordered columns whose thresholds are printed by name: levels, or two numbers."""
        ordered = (column for column in self.features if not column.nominal)
        return {c.name: c.levels or c.values for c in ordered if c.levels or c.values}

    @cached_property
    def open_ended(self) -> Schema:
        """For words that are exact also for rows with gaps or values that the fit never saw."""
        features = (replace(column, has_gaps=True, values=()) for column in self.features)
        return replace(self, features=tuple(features))
