"""How a network came to be: the rows read, the rows drawn, and why the learner stopped."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Stop: TypeAlias = Literal["every row drawn", "no more gain", "row budget spent"]


@dataclass(frozen=True)
class History:
    n_rows: int
    """All the rows read, with or without an outcome."""
    n_skipped: int
    """Rows without an outcome."""
    draws: tuple[int, ...]
    """The rows drawn in each round."""
    stop: Stop
