"""Checks of the settings that `fit` and `explore` take, each told in the same words."""

from numbers import Integral, Real
from typing import Any, Literal, NoReturn, get_args

from dido_connectors.errors import DidoError

Method = Literal["search", "classic"]


def require_whole(name: str, value: Any, least: int, *, optional: bool = False) -> None:
    if not (optional and value is None) and not (
        isinstance(value, Integral) and int(value) >= least
    ):
        _refuse(name, value, f"a whole number, {least} or more")


def require_number(name: str, value: Any, least: float, below: float, wanted: str) -> None:
    if not (isinstance(value, Real) and least <= float(value) < below):
        _refuse(name, value, wanted)


def require_choice(name: str, value: Any, choices: Any) -> None:
    if value not in get_args(choices):
        _refuse(name, value, " or ".join(map(repr, get_args(choices))))


def _refuse(name: str, value: Any, wanted: str) -> NoReturn:
    raise DidoError(f"The setting {name} cannot be {value!r}. Give {wanted}.")
