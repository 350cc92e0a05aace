"""The root of every error that a user can mend, and the words that their messages share."""

import shlex
from collections.abc import Collection, Iterable
from contextvars import ContextVar
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType
from typing import Any

IN_COMMAND = ContextVar("in_command", default=False)
"""Whether the user is at the command line, and not in Python."""


class DidoError(ValueError):
    """Bad input, told in one line: what is wrong, where, and what to do."""


def option(name: str, *value: Any) -> str:
    """An option, perhaps with a value, as the user would write it: `--max-rows` or `max_rows`."""
    if IN_COMMAND.get():
        return shlex.join(as_flags(name, *value)) if value else flag_of(name)
    return f"`{name}={value[0]!r}`" if value else f"`{name}`"


def flag_of(name: str) -> str:
    return "--cost" if name == "class_weight" else f"--{name.replace('_', '-')}"


def as_flags(name: str, value: Any) -> list[str]:
    """The words of a command line that give an option this value."""
    flag, values = flag_of(name), value if isinstance(value, list) else [value]
    if name == "header":
        return [] if value else ["--no-header"]
    if name in ("stability", "extend"):
        return [flag] if value else []
    if name == "versus":
        values = ["=".join(map(str, value))]
    if isinstance(value, dict):
        values = [f"{key}={str(number).removesuffix('.0')}" for key, number in value.items()]
    if name == "cut" and values[1:]:
        values = [",".join(str(float(cut)) for cut in values)]  # 2,500 may be one number.
    words = ("none" if each is None else str(each) for each in values)
    return [part for word in words for part in (flag, word)]


def import_extra(module: str, extra: str) -> ModuleType:
    """A module that needs a library which is not installed by default."""
    try:
        return import_module(module)
    except ImportError as error:
        command = f'pip install ".[{extra}]"'
        problem = f"This source needs {error.name}."
        raise DidoError(f"{problem} In a clone of dido-mine, run: {command}") from error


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


def chosen_table(wanted: str | None, names: Collection[str], path: object) -> str:
    """The table of a database that the user means, which need not be named if it is alone."""
    if wanted is None and len(names) != 1:
        raise DidoError(f"Give a {option('table')} of {path}. It has {listed(names)}.")
    return next(iter(names)) if wanted is None else find_name(wanted, names, "table")


def listed(names: Iterable[str], most: int = 12) -> str:
    names = list(names)
    shown = ", ".join(repr(name) for name in names[:most]) or "none"
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
