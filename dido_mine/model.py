"""A model: a network of rules, with the schema that it reads and the story of its learning."""

from dataclasses import dataclass

from dido_mine.network.history import History
from dido_mine.network.rules import Network
from dido_mine.network.schema import Schema


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    network: Network
    history: History

    @property
    def n_conditions(self) -> int:
        return self.network.root.n_conditions

    @property
    def n_rows(self) -> int:
        return self.history.n_rows
