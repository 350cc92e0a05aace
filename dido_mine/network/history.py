"""How a network came to be: the rows read, the rows drawn, and why the learner stopped."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias, get_args

Stop: TypeAlias = Literal["every row drawn", "no more gain", "row budget spent"]
ExplorationStop: TypeAlias = Literal[
    "every rule verified", "every rule fixated", "experiment budget spent", "still exploring"
]


@dataclass(frozen=True, order=True)
class Standing:
    """How well a network does on the learning rows that were drawn, weighted back to the table."""

    n_conditions: int
    n_rules: int
    accuracy: float
    uncertainty: float
    """The mean entropy of a row's rule, in bits."""


@dataclass(frozen=True)
class History:
    n_rows: int
    """All the rows read, with or without an outcome, or all the experiments made."""
    n_skipped: int
    """Rows without an outcome."""
    draws: tuple[int, ...]
    """The rows drawn in each round."""
    stop: Literal[Stop, ExplorationStop]
    rounds: tuple[Standing, ...] = ()
    """The theory after each round."""
    ladder: tuple[Standing, ...] = ()
    """The final theory among some smaller and larger ones, by size."""
    is_capped: bool = False
    """More conditions or rules would have paid, but for a cap."""
    population: str = field(default="", compare=False)
    """Which rows were read, in words."""
    command: str = field(default="", compare=False)
    """The command line, or the Python call, that learns the same rules. It holds no secrets."""
    query: str = field(default="", compare=False)
    """The query that the rows came from, which may have made some of the columns."""

    @property
    def explored(self) -> bool:
        """Whether the evidence is chosen experiments, and so no fair sample of anything."""
        return self.stop in get_args(ExplorationStop)
