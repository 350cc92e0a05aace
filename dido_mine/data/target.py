"""What can serve as a target: a few categories, or a measurement to average or to cut."""

import math
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

from dido_connectors.errors import DidoError, find_name, option
from dido_connectors.table import Field
from dido_mine.options import FitOptions
from dido_mine.rules.network import Label
from dido_mine.rules.schema import MAX_OUTCOMES, Column

MAX_GRADES, MAX_WHOLE_GRADES = 20, 50
"""More different numbers than this are a measurement. Whole ones often number classes."""


def is_measurement(numbers: Collection[Any]) -> bool:
    """`numbers` are the target's different values in its first rows."""
    is_whole = all(float(number).is_integer() for number in numbers)
    return len(numbers) > (MAX_WHOLE_GRADES if is_whole else MAX_GRADES)


def refuse_options_for_classes(options: FitOptions) -> None:
    """For a target that is averaged."""
    given = {
        option("class_weight"): options.class_weight is not None,
        option("method", "classic"): options.method == "classic",
        option("positive"): options.positive is not None and options.versus is None,
        option("cut"): bool(options.cut),
    }
    for name in filter(given.get, given):
        advice = f"make bands of it with {option('cut')}, or name it in {option('categorical')}"
        if options.versus or options.exposure:
            advice = f"leave out {option('versus' if options.versus else 'exposure')}"
        problem = f"{name} is for classes, and the rules would average {options.target!r}."
        raise DidoError(f"{problem} Leave it out, or {advice}.")


def refuse_too_many(name: str, n_values: int) -> None:
    if n_values > MAX_OUTCOMES:
        raise DidoError(
            f"The target {name!r} has more values than the limit of {MAX_OUTCOMES:,}. "
            f"Choose a column of categories, or make bands of numbers with {option('cut')}."
        )


def checked_cuts(
    field: Field, cuts: Sequence[float] | str, values: Collection[Any]
) -> tuple[float, ...]:
    """`cuts` may be as the command line gave them. `values` are some of the target's."""
    if field.kind != "number":
        reason = field.doubt or "Leave it out"
        raise DidoError(f"{option('cut')} needs numbers, which {field.name!r} lacks. {reason}.")
    cuts = _parsed_cuts(cuts, values) if isinstance(cuts, str) else cuts
    if not all(isinstance(cut, Real) and math.isfinite(cut) for cut in cuts):
        raise DidoError(f"Cannot cut at {list(cuts)}. Give finite numbers.")
    return tuple(sorted(set(map(float, cuts))))


def _parsed_cuts(text: str, values: Collection[Any]) -> list[float]:
    """A comma parts two cuts, unless it may as well set off thousands."""
    for found in re.finditer(r"(?<![\d.])(?=(-?[1-9]\d{0,2}(,\d{3})+)(?!\d))", text):
        whole = found[1].replace(",", "")
        if ",0" in found[1] or min(values, default=0) <= int(whole) <= max(values, default=0):
            apart = found[1].replace(",", ".0,")
            advice = f"Write {whole}" + f", or {apart} for separate cuts" * (",0" not in found[1])
            problem = f"In {option('cut')}, {found[1]} may be one number or several."
            raise DidoError(f"{problem} {advice}.")
    return list(map(float, text.split(",")))


def ordered_outcomes(found: set[Any], target: Column) -> tuple[Label, ...]:
    """The values found in all the rows, in order."""
    name = target.name
    if not found:
        raise DidoError(f"The target {name!r} has no value in any row. Choose another column.")
    if len(found) == 1:
        raise DidoError(
            f"The target {name!r} has one value, {found.pop()!r}. Rules need two outcomes or more."
        )
    refuse_too_many(name, len(found))
    if target.positive is not None:
        return target.binary_labels
    if all(isinstance(value, float) and value.is_integer() for value in found):
        found = {int(value) for value in found}
    return tuple(sorted(found, key=target.bands.index) if target.cuts else sorted(found))


def find_outcome(wanted: Label, outcomes: Sequence[Label], what: str = "outcome") -> Label:
    """The outcome that the user means, though a command line can only give it as text."""
    by_name = {str(outcome): outcome for outcome in outcomes}
    if not isinstance(outcomes[0], str):
        with suppress(TypeError, ValueError):
            return outcomes[outcomes.index(float(wanted))]
    return by_name[find_name(str(wanted), by_name, what)]
