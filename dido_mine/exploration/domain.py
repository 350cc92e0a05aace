"""A domain that is explored by experiment: objects, and operations to try on them."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from dido_connectors.errors import DidoError
from dido_connectors.memory import is_pandas
from dido_connectors.sources import open_table
from dido_mine.data.frames import frame_cases
from dido_mine.data.infer_schema import infer_schema
from dido_mine.options import FitOptions
from dido_mine.rules.network import is_missing

if TYPE_CHECKING:
    import pandas as pd


Outcome: TypeAlias = Hashable
"""What an operation did. None means that nothing happened."""
Operation: TypeAlias = Callable[[Mapping[str, Any]], Outcome]

NO_EFFECT = 0
"""The code of the outcome None, for every operation."""
MAX_EFFECTS = 200


class Experiment(NamedTuple):
    operation: str
    row: int
    """The object's position in `Domain.objects`."""
    outcome: Outcome


@dataclass(eq=False)
class Domain:
    """Each row of `objects` is an object. An operation takes one as a mapping, and may be costly.

    `record` holds the experiments of the latest exploration, even one that failed midway.

    Examples
    --------
    >>> doors = Domain(pd.DataFrame({"locked": [True, False]}), {"push": lambda d: d["locked"]})
    >>> _ = explore(doors, max_experiments=1)
    >>> len(doors.record)
    1
    """

    objects: "pd.DataFrame"
    operations: Mapping[str, Operation]
    record: list[Experiment] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not is_pandas(self.objects) or 0 in self.objects.shape:
            raise DidoError("The objects must be a pandas DataFrame with a row for each.")
        if not isinstance(self.operations, Mapping) or not self.operations:
            raise DidoError('The operations must be a mapping such as {"wave": wave}.')
        for name, operation in self.operations.items():
            if not isinstance(name, str) or not callable(operation):
                raise DidoError(f"The operation {name!r} must be a function, under a text name.")


class BudgetSpent(Exception):
    """Ends a run, from wherever the learner asks for one experiment too many."""


class Experimenter:
    """A domain as a learner sees it: typed columns, and outcomes as small numbers."""

    def __init__(self, domain: Domain, before_experiment: Callable[[], None]) -> None:
        self._domain, self._before_experiment = domain, before_experiment
        self.operations = tuple(domain.operations)
        self.n_objects = len(domain.objects)
        # The schema step wants a target, under a name that no column has.
        target = "outcome" + "_" * max(len(str(name)) for name in domain.objects.columns)
        with open_table(domain.objects.assign(**{target: True})) as table:
            features = infer_schema(table, FitOptions(table, target)).features
        self.cases = frame_cases(domain.objects, features)
        self.features = tuple(
            replace(column, has_gaps=bool(is_missing(self.cases[column.name]).any()))
            for column in features
        )
        self.times = frozenset(column.name for column in self.features if column.kind == "time")
        self._codes: dict[str, dict[Outcome, int]] = {name: {None: 0} for name in self.operations}
        self._columns: dict[Any, Any] = {name: data.array for name, data in domain.objects.items()}

    def outcomes(self, operation: str) -> list[Outcome]:
        """The outcomes met so far, by code."""
        return list(self._codes[operation])

    def recorded(self) -> list[tuple[str, int, int]]:
        """The operation, object and outcome code of every experiment so far."""
        for name, row, _ in self._domain.record:
            if name not in self._codes or not 0 <= row < self.n_objects:
                raise DidoError(f"The record has {name!r} on row {row}, which this domain lacks.")
        return [(name, row, self._code(name, result)) for name, row, result in self._domain.record]

    def perform(self, operation: str, row: int) -> int:
        """Apply an operation to an object, record it, and give the outcome's code."""
        self._before_experiment()
        attributes = {name: _python_scalar(values[row]) for name, values in self._columns.items()}
        outcome = _python_scalar(self._domain.operations[operation](attributes))
        if isinstance(outcome, float) and math.isnan(outcome):
            # It equals nothing, not even itself, so each would count as a new outcome.
            outcome = None
        code = self._code(operation, outcome)
        self._domain.record.append(Experiment(operation, int(row), outcome))
        return code

    def _code(self, operation: str, outcome: Outcome) -> int:
        codes = self._codes[operation]
        try:
            hash(outcome)
        except TypeError:
            kind = type(outcome).__name__
            raise DidoError(f"{operation!r} gave a {kind}. Return a label, or None.") from None
        if outcome not in codes and len(codes) > MAX_EFFECTS:
            raise DidoError(
                f"{operation!r} has given over {MAX_EFFECTS} different outcomes. "
                "If they are measurements, return a band such as 'high' instead."
            )
        return codes.setdefault(outcome, len(codes))


def _python_scalar(value: Any) -> Any:
    """NumPy's scalars as Python's."""
    return value.item() if getattr(value, "ndim", None) == 0 else value
