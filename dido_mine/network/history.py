"""How a network came to be: the rows read, the rows drawn, and why the learner stopped."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

Stop: TypeAlias = Literal["every row drawn", "no more gain", "row budget spent"]
ExplorationStop: TypeAlias = Literal[
    "every rule verified", "every rule fixated", "experiment budget spent", "still exploring"
]


@dataclass(frozen=True)
class History:
    n_rows: int
    """All the rows read, with or without an outcome, or all the experiments made."""
    n_skipped: int
    """Rows without an outcome."""
    draws: tuple[int, ...]
    """The rows drawn in each round."""
    stop: Literal[Stop, ExplorationStop]

    @property
    def explored(self) -> bool:
        """Whether the evidence is chosen experiments, and so no fair sample of anything."""
        return self.stop in get_args(ExplorationStop)
