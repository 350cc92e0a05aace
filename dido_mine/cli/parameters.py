"""The command line's parameters: how the declared options become flags, and how help lists them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import MISSING, Field
from itertools import chain
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from click import BadParameter

from dido_connectors.errors import flag_of
from dido_mine.cli.terminal import INTERRUPTED
from dido_mine.options import ClassWeight, Names, command_options

MAX_UNGROUPED = 24
OPTION_GROUPS = {
    "The question": "source target positive cut class_weight exposure versus",
    "The policy": "min_rate max_share monotone rules extend",
    "Output": "output report as_json verbose dry_run",
    "Which rows": "table query where header encoding key",
    "Which columns": "use ignore keep categorical numeric",
    "Size of the rules": "max_conditions max_rules max_rule_conditions min_rule_rows",
    "Evidence": "holdout test_where group weight stability",
    "The search": "seed effort max_rows method sampling",
}


class Argument(click.Argument):
    """One that the help explains."""

    def __init__(self, name: str, metavar: str, help: str, type: Any = str) -> None:
        super().__init__([name], metavar=metavar, type=type)
        self._record = metavar, help

    def get_error_hint(self, ctx: Any) -> str:
        return self._record[0] + " (a path, or - for standard input)" * (self.name == "source")

    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        return self._record


class Command(click.Command):
    """Its help lists its parameters together or, if they are many, under `OPTION_GROUPS`."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records: dict[Any, Any] = {p.name: p.get_help_record(ctx) for p in self.get_params(ctx)}
        groups = {"Arguments and options": list(records)}
        if len(records) > MAX_UNGROUPED:
            groups = {title: names.split() for title, names in OPTION_GROUPS.items()}
            groups["Output"] += records.keys() - set(chain(*groups.values()))  # Click's --help.
        for title, names in groups.items():
            with formatter.section(title):
                formatter.write_dl([records[name] for name in names if name in records])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # Click would print an empty line, and raise another error.
            ctx.exit(INTERRUPTED)


def option(flags: str, metavar: str, help: str, **settings: Any) -> click.Option:
    return click.Option(flags.split(), metavar=metavar or None, help=help, **settings)


def flag(flags: str, help: str) -> click.Option:
    return option(flags, "", help, is_flag=True)


def file_option(flags: str, help: str, metavar: str = "FILE", **settings: Any) -> click.Option:
    return option(flags, metavar, help, type=Path, **settings)


def declared(
    declaration: Any, only: Collection[str] = (), without: Collection[str] = ()
) -> list[click.Option]:
    """The flags of the options that a class in `options.py` declares."""
    wanted = (each for each in command_options(declaration) if each.name in (only or [each.name]))
    return [_declared(each) for each in wanted if each.name not in without]


def _declared(field: Field[Any]) -> click.Option:
    name, default, help = field.name, field.default, field.metadata["help"]
    flags, metavar = f"{flag_of(name)} {name}", field.metadata["metavar"]
    help = help.replace("None", "none")
    if default is False:
        return flag(flags, help)
    if default is True:
        negated: Any = {"is_flag": True, "callback": lambda _, __, given: not given}
        return option(f"--no-{name} {name}", "", f"Do not {help.lower()}", **negated)
    if field.type == Names or name in _REPEATED:
        parse = _REPEATED.get(name, list)
        repeated: Any = {"multiple": True, "callback": lambda _, __, texts: parse(texts)}
        return option(flags, metavar, f"{help} May be repeated.", **repeated)
    type_ = _PARSERS.get(name) or (get_args(field.type) or [field.type])[0]
    if get_origin(field.type) is Literal:
        type_ = click.Choice(get_args(field.type))
    if default is MISSING:
        return option(flags, metavar, help, type=type_, required=True)
    default = None if default == () else default
    return option(flags, metavar, help, type=type_, default=default, show_default=True)


def _cuts(text: str) -> str:
    """Left as text, since only the target's values can tell whether 2,500 is one cut or two."""
    try:
        list(map(float, text.split(",")))
    except ValueError:
        raise BadParameter(f"{text!r} is not numbers such as 5,7.5.") from None
    return text


def _cap(text: str) -> int | str | None:
    if text.lower() not in ("auto", "none") and not text.isdecimal():
        raise BadParameter(f"{text!r} is not a count, none or auto.")
    return int(text) if text.isdecimal() else None if text.lower() == "none" else "auto"


def _pair(text: str) -> tuple[str, str]:
    column, found, value = text.partition("=")
    if not (column and found):
        raise BadParameter(f"{text!r} is not a column and a value, such as arm=control.")
    return column.strip(), value.strip()


def _costs(texts: Sequence[str]) -> ClassWeight:
    if not texts or [text.lower() for text in texts] == ["balanced"]:
        return "balanced" if texts else None
    return dict(map(_cost, texts))


def _cost(text: str) -> tuple[str, float]:
    outcome, _, number = text.rpartition("=")
    try:
        return outcome.strip(), float(number if outcome.strip() else "")
    except ValueError:
        raise BadParameter(f"{text!r} is not an outcome and a number, such as fraud=20.") from None


def _direction(text: str) -> tuple[str, str]:
    column, _, way = text.rpartition("=")
    if not column or way.strip().lower() not in ("up", "down"):
        raise BadParameter(f"{text!r} is not such as income=down or debt=up.")
    return column.strip(), way.strip().lower()


_PARSERS: dict[str, Callable[[str], Any]] = {
    "versus": _pair,
    "max_conditions": _cap,
    "cut": _cuts,
    **dict.fromkeys(["rules", "min_rate", "max_share"], str),
}
"""For the options whose types in Python the command line cannot give."""
_REPEATED: dict[str, Callable[[Sequence[str]], Any]] = {
    "class_weight": _costs,
    "monotone": lambda texts: dict(map(_direction, texts)) or None,
}
