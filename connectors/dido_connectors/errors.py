"""The root of every error that a user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class DidoError(ValueError):
    """Bad input, told in one line: what is wrong, where, and what to do."""


def find_name(wanted: str, names: Iterable[str], what: str = "column") -> str:
    """The name that the user means, whatever its letter case and padding."""
    # pandas lets a number name a column, and a table knows that column by the number's text.
    wanted, names = str(wanted), list(names)
    if wanted in names:
        return wanted
    alike = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
    if len(alike) == 1:
        return alike[0]
    folded = {name.casefold(): name for name in names}
    nearest = alike or [folded[key] for key in get_close_matches(wanted.casefold(), folded, 1)]
    advice = f"Did you mean {nearest[0]!r}?" if nearest else f"The {what}s are {listed(names)}."
    raise DidoError(f"There is no {what} {wanted!r}. {advice}")


def listed(names: Iterable[str], most: int = 12) -> str:
    names = list(names)
    shown = ", ".join(repr(name) for name in names[:most]) or "none"
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
