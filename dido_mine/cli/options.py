"""The command line's parameters: those that commands share, and those made from `options.py`."""

from collections.abc import Callable, Sequence
from dataclasses import MISSING, Field
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, BadParameter, Option

from dido_mine.options import Names, command_options

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file saved by fit -o.")]
Source = Annotated[
    str,
    Argument(
        metavar="SOURCE",
        help="A CSV, Parquet, Excel or DuckDB file, a folder, a glob, or a server's address.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON instead of text.")]

_Command = TypeVar("_Command", bound=Callable[..., None])


def with_options(declaration: Any, without: Sequence[str] = ()) -> Callable[[_Command], _Command]:
    """Add declared options to a command, which receives them in its `**options`."""

    def decorate(command: _Command) -> _Command:
        *own, _ = signature(command).parameters.values()
        added = [
            _parameter(each) for each in command_options(declaration) if each.name not in without
        ]
        required_first = sorted([*own, *added], key=lambda each: each.default is not each.empty)
        keywords = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in required_first]
        vars(command)["__signature__"] = Signature(keywords)
        return command

    return decorate


def _parameter(declared: Field[Any]) -> Parameter:
    name, type_, default = declared.name, declared.type, declared.default
    metavar, help = declared.metadata["metavar"] or None, declared.metadata["help"]
    if type_ == Names:
        type_, default, help = list[str] | None, None, f"{help} May be repeated."
    flag, parser = "--" + name.replace("_", "-"), _PARSERS.get(name)
    option = Option(flag, metavar=metavar, help=help, parser=parser)
    if default is True:
        option = Option(
            f"--no-{name}", help=f"Do not {help.lower()}", callback=lambda given: not given
        )
        default = False
    annotation = Annotated[str if parser else type_, option]  # type: ignore[valid-type]
    default = Parameter.empty if default is MISSING else None if default == () else default
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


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


_PARSERS: dict[str, Callable[[str], Any]] = {"max_conditions": _cap, "cut": _cuts, "positive": str}
"""For the options whose types in Python the command line cannot give."""
