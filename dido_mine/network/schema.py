"""What each column means. It is decided once, stored in the model, and replayed ever after."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["number", "time", "text", "boolean"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    nominal: bool
    """Tested by lists of categories rather than thresholds: text, booleans and numeric codes."""


@dataclass(frozen=True)
class Schema:
    features: tuple[Column, ...]
    """The columns that rules may test, in the source's order."""
    target: Column
    notes: tuple[str, ...] = ()
    """Each decision about a column that the user should hear of, in one sentence."""
