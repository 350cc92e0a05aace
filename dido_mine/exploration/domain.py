"""A domain that is explored by experiment: objects, and operations to try on them."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dido_connectors.errors import DidoError
from dido_connectors.sources import open_table
from dido_mine.data.experiences import Experiences
from dido_mine.data.frames import frame_cases
from dido_mine.data.infer_schema import infer_schema
from dido_mine.data.repeats import cell_hashes
from dido_mine.data.target import is_measurement
from dido_mine.options import ExploreOptions, FitOptions

type Outcome = Hashable
"""What an operation did. None means that nothing happened."""
type Operation = Callable[[Mapping[str, Any]], Outcome]

NO_EFFECT = 0
"""The code of the outcome None, for every operation."""
MAX_EFFECTS = 200
A_NUMBER = "a number"
"""The one outcome that stands for all measurements, where an operation also gives others."""
MAX_GAPS = 0.2
MAX_OBJECTS = 100_000
"""Ranges and lists with more combinations are represented by a sample of this size."""


class _Fields(NamedTuple):
    operation: str
    row: Any
    """The object's label in the index of `Domain.objects`."""
    outcome: Outcome


class Experiment(_Fields):
    digest: int | None = None
    """Of the object's attributes, which shows if its label has passed to another object."""


@dataclass(eq=False)
class Domain:
    """Objects, and operations that take one as a mapping and may be costly.

    `objects` is a DataFrame with a row for each. Or it maps each attribute to a range, as a tuple
    of its ends, or to a list of its values, and then becomes such a DataFrame.
    `record` holds the experiments of the latest exploration, even one that failed midway.

    Examples
    --------
    >>> doors = Domain({"locked": [True, False], "kg": (5, 50)}, {"push": lambda d: d["locked"]})
    >>> _ = explore(doors, max_experiments=1)
    >>> len(doors.objects), len(doors.record)
    (92, 1)
    """

    objects: Any
    operations: Mapping[str, Operation]
    record: list[Experiment] = field(default_factory=list)
    is_listed: bool = field(default=False, init=False, repr=False)
    """The user named each attribute, so none is left out as an identifier."""

    def __post_init__(self) -> None:
        if isinstance(self.objects, Mapping):
            self.is_listed = True
            self.objects = _combinations(self.objects)
        if not isinstance(self.objects, pd.DataFrame) or 0 in self.objects.shape:
            kinds = "a pandas DataFrame with a row for each, or a mapping to ranges and lists"
            raise DidoError(f"The objects must be {kinds}.")
        if not isinstance(self.operations, Mapping) or not self.operations:
            raise DidoError('The operations must be a mapping such as {"wave": wave}.')
        for name, operation in self.operations.items():
            if not isinstance(name, str) or not callable(operation):
                raise DidoError(f"The operation {name!r} must be a function, under a text name.")


def _combinations(attributes: Mapping[Any, Any]) -> pd.DataFrame:
    """Always the same objects for the same attributes, so that a record can be resumed."""
    choices = {name: _choices(name, values) for name, values in attributes.items()}
    sizes = [len(each) if isinstance(each, Sequence) else math.inf for each in choices.values()]
    random, columns = np.random.default_rng(0), {}
    is_whole = math.prod(sizes) <= MAX_OBJECTS
    grid = np.indices(list(map(int, sizes))).reshape(len(sizes), -1) if is_whole and sizes else None
    for place, (name, values) in enumerate(choices.items()):
        if isinstance(values, slice):
            decimals = 5 - math.floor(math.log10(values.stop - values.start))
            numbers = random.uniform(values.start, values.stop, MAX_OBJECTS).round(decimals)
            columns[name] = pd.Series(numbers.clip(values.start, values.stop))
            continue
        picks = random.integers(len(values), size=MAX_OBJECTS) if grid is None else grid[place]
        if isinstance(values, range):
            columns[name] = pd.Series(values.start + values.step * picks)
        else:
            # As objects, so that an operation gets the very values that were listed.
            columns[name] = pd.Series(np.fromiter(values, object)[picks], dtype=object)
    return pd.DataFrame(columns)


def _choices(name: Any, values: Any) -> Sequence[Any] | slice:
    """A slice stands for all the numbers between its ends."""
    if not isinstance(values, tuple):
        if isinstance(values, list | range | np.ndarray | pd.Series) and len(values):
            return values if isinstance(values, range) else list(values)
    elif len(values) == 2 and all(_is_number(end) and abs(end) < 1e18 for end in values):
        low, high = values
        if isinstance(low, Integral) and isinstance(high, Integral) and low <= high:
            return range(int(low), int(high) + 1)
        if low <= high:
            return slice(float(low), float(high)) if low < high else [low]
    wanted = "a range such as (0.5, 30.0), from the lower number, or a list of its values"
    raise DidoError(f"The attribute {name!r} cannot be {values!r:.60}. Give {wanted}.")


class BudgetSpent(Exception):
    """Ends a run, from wherever the learner asks for one experiment too many."""


class Experimenter:
    """A domain as a learner sees it: typed columns, and outcomes as small numbers."""

    def __init__(self, options: ExploreOptions, before_experiment: Callable[[], None]) -> None:
        self.options, self._before_experiment = options, before_experiment
        self._domain = domain = options.domain
        self.operations, self.n_objects = tuple(domain.operations), len(domain.objects)
        # A tuple, or any other object, is a category under its text.
        objects = domain.objects.copy(deep=False)
        for name in (name for name, cells in domain.objects.items() if _is_odd(cells)):
            objects[name] = objects[name].map(str, na_action="ignore")
        with open_table(objects) as table:
            kept = ["*"] if domain.is_listed else []
            schema = infer_schema(table, FitOptions(table, "\0", keep=kept), has_target=False)
        self.notes = schema.notes
        self.cases = frame_cases(domain.objects, schema.features)
        self.features = schema.with_gaps(self.cases).features
        self.objects = Experiences.unanswered(self.cases, self.n_objects, self.features)
        self.times = self.objects.times
        self._columns: dict[Any, Any] = {name: data.array for name, data in domain.objects.items()}
        # An index that repeats cannot tell objects apart, so their places stand in for it.
        index = domain.objects.index
        self._index = index if index.is_unique else pd.RangeIndex(self.n_objects)
        self._codes: dict[str, dict[Outcome, int]] = {name: {None: 0} for name in self.operations}
        self._results: dict[str, list[tuple[int, int]]] = {name: [] for name in self.operations}
        self._known: dict[tuple[str, int], int] = {}
        self._earlier = [self._resumed(entry) for entry in domain.record]
        domain.record = [self._noted(*entry) for entry in self._earlier]

    @cached_property
    def contents(self) -> Any:
        """Equal for objects that an operation cannot tell apart."""
        columns = (c.map(repr) if c.dtype == object else c for _, c in self._domain.objects.items())
        return pd.util.hash_pandas_object(pd.concat(columns, axis=1), index=False).to_numpy(
            np.uint64
        )

    def is_numeric(self, operation: str) -> bool:
        """Whether it gives measurements, and not a few labels that happen to be numbers."""
        numbers = [float(each) for each in self._codes[operation] if _is_number(each)]  # type: ignore[arg-type]
        n_results, has_fractions = len(self._results[operation]), any(x % 1 for x in numbers)
        are_all_new = has_fractions and len(numbers) >= max(5, 0.8 * n_results)
        return self.options.method != "classic" and (are_all_new or is_measurement(numbers))

    def view(self, operation: str) -> tuple[list[Outcome], list[tuple[int, Any]]]:
        """The outcomes met so far, and each experiment's object with the place of its outcome.

        If it gave measurements, but for a few gaps, there are no outcomes and each has its number.
        """
        outcomes, results = list(self._codes[operation]), self._results[operation]
        if not self.is_numeric(operation):
            return outcomes, results
        given = [(row, outcomes[code]) for row, code in results]
        others = [outcome for _, outcome in given if not _is_number(outcome)]
        if set(others) <= {None} and len(others) <= MAX_GAPS * len(given):
            return [], given
        given = [(row, A_NUMBER if _is_number(outcome) else outcome) for row, outcome in given]
        outcomes = list(dict.fromkeys([None, *(outcome for _, outcome in given)]))
        return outcomes, [(row, outcomes.index(outcome)) for row, outcome in given]

    def recorded(self) -> list[tuple[str, int, int]]:
        """The operation, object and outcome code of every experiment of an earlier run."""
        return [(name, row, self._codes[name][outcome]) for name, row, outcome in self._earlier]

    def perform(self, operation: str, row: int) -> int:
        """Apply an operation to an object, record it, and give the outcome's code."""
        self._before_experiment()
        if self.options.repeatable and (operation, row) in self._known:
            return self._known[operation, row]
        try:
            outcome = self._domain.operations[operation](self._attributes(row))
        except self.options.catch as error:
            outcome = type(error).__name__
        self._domain.record.append(self._noted(operation, row, _as_outcome(operation, outcome)))
        if len(self._codes[operation]) > MAX_EFFECTS and self._has_too_many(operation):
            problem = f"{operation!r} has given over {MAX_EFFECTS} different outcomes."
            raise DidoError(f"{problem} Return one of a few labels instead.")
        return self._known[operation, row]

    def _has_too_many(self, operation: str) -> bool:
        return not self.is_numeric(operation) or len(self.view(operation)[0]) > MAX_EFFECTS

    def _attributes(self, row: int) -> dict[Any, Any]:
        return {name: _python_scalar(values[row]) for name, values in self._columns.items()}

    def _digest(self, row: int) -> int:
        cases = {name: self.cases[name][np.array([row])] for name in sorted(self.cases)}
        return int(cell_hashes(Experiences.unanswered(cases, 1, ()))[0])

    def _noted(self, operation: str, row: int, outcome: Outcome) -> Experiment:
        codes = self._codes[operation]
        self._known[operation, row] = code = codes.setdefault(outcome, len(codes))
        self._results[operation].append((row, code))
        experiment = Experiment(operation, self._index[[row]].tolist()[0], outcome)
        experiment.digest = self._digest(row)
        return experiment

    def _resumed(self, entry: Any) -> tuple[str, int, Outcome]:
        """An entry of a record, which JSON may have made a list or a mapping."""
        try:
            values = (
                [entry[name] for name in Experiment._fields]
                if isinstance(entry, Mapping)
                else entry
            )
            operation, label, outcome = map(_as_tuple, values)
        except KeyError, TypeError, ValueError:
            wanted = "an operation, the label of an object and an outcome"
            raise DidoError(
                f"The record holds {entry!r:.60}. Each entry must be {wanted}."
            ) from None
        where = f"The record has {operation!r} on row {label!r}"
        if operation not in self._codes or label not in self._index:
            raise DidoError(f"{where}, which this domain lacks.")
        row = int(self._index.get_indexer(pd.Index([label]))[0])
        if getattr(entry, "digest", None) not in (None, self._digest(row)):
            raise DidoError(f"{where}, which is now another object. Keep each object's index.")
        return operation, row, _as_outcome(operation, outcome)


def _as_outcome(operation: str, result: Any) -> Outcome:
    outcome = _python_scalar(result)
    try:
        hash(outcome)
    except TypeError:
        kind = type(outcome).__name__
        raise DidoError(f"{operation!r} gave a {kind}. Return a label, a number or None.") from None
    # NaN equals nothing, not even itself, so each would count as a new outcome.
    return None if isinstance(outcome, float) and math.isnan(outcome) else outcome


def _is_odd(cells: pd.Series) -> bool:
    return cells.dtype == object and not all(map(pd.api.types.is_scalar, cells.iloc[:1_000]))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and abs(float(value)) < 1e100


def _as_tuple(value: Any) -> Any:
    return tuple(map(_as_tuple, value)) if isinstance(value, list) else value


def _python_scalar(value: Any) -> Any:
    """NumPy's scalars as Python's."""
    return value.item() if getattr(value, "ndim", None) == 0 else value
