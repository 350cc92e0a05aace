"""The last step of a search: each condition as simply as its rows allow, with short thresholds."""

import math
import sys
from datetime import datetime

import numpy as np

from dido_connectors.spelling import NA
from dido_mine.data.experiences import Experiences
from dido_mine.rules.network import (
    Categories,
    Comparison,
    Condition,
    IsMissing,
    Numbers,
    OneOf,
    Rows,
    Rule,
    Threshold,
    is_missing,
)

FEW_CATEGORIES = 8

TIME_UNITS = ("Y", "M", "D", "h", "m", "s", "ms")
FIRST_TIME, LAST_TIME = (
    int(np.datetime64(end, "us").astype(int))
    for end in ("0001-01-01T00", "9999-12-31T23:59:59.999999")
)
YEAR = 366 * 86_400e6
REAL_TIMES = (-300 * YEAR, 230 * YEAR)


def reword(root: Rule, seen: Experiences) -> Rule:
    """The same division of these rows, with short thresholds and nothing that decides no row.

    Given rules stay as they are.
    """
    cases = seen.cases

    def simplest(condition: Condition, rows: Rows) -> Condition:
        """`rows` are those that this condition alone decides."""
        name = condition.column
        values = cases[name][rows]
        if isinstance(condition, IsMissing):
            return condition
        missing = is_missing(values)
        passes = condition.matches(values)[~missing]
        if passes.all() or not passes.any():
            return IsMissing(condition.column, negated=bool(passes.any()))
        condition = condition.replace(or_missing=condition.or_missing and bool(missing.any()))
        if isinstance(values, Categories):
            assert isinstance(condition, OneOf)
            met = {
                values.labels[code] for code in np.flatnonzero(np.bincount(values.codes[~missing]))
            }
            # R writes a gap as NA, which is a word here and a gap again when pandas reads the file.
            if NA in met and not is_missing(cases[name]).any():
                condition = condition.replace(
                    or_missing=(NA in condition.labels) != condition.negated
                )
            listed, others = met & set(condition.labels), met - set(condition.labels)
            # Among a few categories, "is one year" reads better than "is not monthly".
            if (
                condition.negated
                and len(others) <= len(listed)
                and seen.n_categories(name) <= FEW_CATEGORIES
            ):
                return condition.replace(labels=tuple(sorted(others)), negated=False)
            return condition.replace(labels=tuple(sorted(listed)))
        assert isinstance(condition, Threshold)
        probabilities = seen.probabilities[rows][~missing]
        distinct, is_time = seen.distinct(name), name in seen.times
        return centred(condition, values[~missing], probabilities, distinct, is_time)

    def exceptions(rule: Rule, rows: Rows) -> tuple[Rule, ...]:
        kept: list[Rule] = []
        for exception in rule.exceptions:
            conditions = list(exception.conditions)
            passes = [test.matches(cases[test.column][rows]) for test in conditions]
            taken = np.all(passes, axis=0)
            if not taken.any():
                continue
            if taken.all():
                return (*kept, *exceptions(exception, rows))
            for slot in reversed(range(len(conditions))):
                others = np.all([*passes[:slot], *passes[slot + 1 :], taken | True], axis=0)
                if passes[slot][others].all():
                    del conditions[slot], passes[slot]
                else:
                    conditions[slot] = simplest(conditions[slot], rows[others])
                    passes[slot] = conditions[slot].matches(cases[conditions[slot].column][rows])
            kept.append(Rule(tuple(conditions), exceptions(exception, rows[taken])))
            rows = rows[~taken]
        return tuple(kept)

    places = root.given.route(cases, len(seen))
    return root.extended(
        Rule((), exceptions(each, np.flatnonzero(places == place)) if each.exceptions else ())
        for place, each in enumerate(root.extensions())
    )


def centred(
    threshold: Threshold, values: Numbers, probabilities: Numbers, distinct: Numbers, is_time: bool
) -> Threshold:
    """A threshold that divides `values` as this one does. `distinct` is the whole column's."""
    below = values <= threshold.cut
    low, high = float(values[below].max()), float(values[~below].min())
    if math.isfinite(high - low):
        # The middle half of the gap is the safest for unseen rows. Widen it to values that the
        # column has, so that whole numbers stay whole.
        # If one side was drawn more thinly, most of the gap is rows of its kind that went unseen.
        thinness = [1 / probabilities[values == end].max() for end in (low, high)]
        share = thinness[0] / sum(thinness)
        middle, margin = low + share * (high - low), min(share, 1 - share) * (high - low) / 2
        first = int(np.searchsorted(distinct, middle - margin, side="right")) - 1
        last = int(np.searchsorted(distinct, middle + margin))
        first = min(first, int(np.searchsorted(distinct, high)) - 1)
        low, high = float(distinct[first]), float(distinct[max(last, first + 1)])
    if is_time:
        comparison: Comparison = ">=" if threshold.above else "<"
        return Threshold(
            threshold.column, comparison, roundest_time(low, high), threshold.or_missing
        )
    return threshold.replace(value=shortest_decimal(low, high))


def shortest_decimal(low: float, high: float) -> float:
    """The number with the fewest digits in [low, high), and of those the nearest to the middle."""
    if math.isinf(low):
        if high == -sys.float_info.max:
            return low
        low = max(-sys.float_info.max, -2 * abs(high) - 1)
    if math.isinf(high):
        high = min(sys.float_info.max, 2 * abs(low) + 1)
    if low <= 0 < high:
        return 0.0
    if high - low == 1 and low.is_integer():
        return low
    middle = low / 2 + high / 2
    for decimals in range(17):
        # The middle may round up to `high` itself, and then `low` may be as short.
        for candidate in (float(f"{middle:.{decimals}e}"), float(f"{low:.{decimals}e}")):
            if low <= candidate < high and not _is_single_precision_of(high, candidate):
                return candidate
    return low


def _is_single_precision_of(value: float, number: float) -> bool:
    """A float32 0.2 lies just above 0.2, and would seem to break a rule that says <= 0.2."""
    return abs(number) < 1e38 and float(np.float32(number)) == value


def roundest_time(low: float, high: float) -> datetime:
    """The start of a year, or else a month, a day and so on, in (low, high] near the middle."""
    low, high = (min(max(end, FIRST_TIME), LAST_TIME) for end in (low, high))
    # Next to a stand-in for "never", such as 9999-12-31, the middle would be millennia away.
    if low < REAL_TIMES[0] < high - YEAR:
        low = min(high, REAL_TIMES[1]) - YEAR
    elif high > REAL_TIMES[1] > low + YEAR:
        high = low + YEAR
    middle = np.datetime64(int(low + high) // 2, "us")
    for unit in TIME_UNITS:
        start = middle.astype(f"datetime64[{unit}]")
        for candidate in np.array([start, start + np.array(1, f"timedelta64[{unit}]")]).astype(
            "datetime64[us]"
        ):
            if low < math.nextafter(float(candidate.astype(int)), -math.inf) < high:
                return candidate.item()
    return np.datetime64(min(int(high), LAST_TIME), "us").item()
