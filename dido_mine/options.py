"""Every option, declared once with its default, its help and its check.

`fit`, `explore`, the estimator, the command line and the command that a model records are all
made from these classes. The module imports little, so that `--help` starts at once.
"""

import math
import os
import re
import shlex
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, MISSING, Field, dataclass, field, fields
from difflib import get_close_matches
from functools import partial, wraps
from inspect import cleandoc, formatannotation, signature
from numbers import Integral, Real
from pathlib import PurePath
from textwrap import fill
from typing import Any, Literal, NamedTuple, get_args

from dido_connectors.errors import DidoError, as_flags, option

# Not `type` statements: the checks, the flags and the help read what these stand for.
Method = Literal["search", "classic"]
Sampling = Literal["curiosity", "uniform"]
Format = Literal["text", "flat", "csv", "markdown", "rules", "sql", "python", "dot", "svg", "html"]
ClassWeight = Literal["balanced"] | Mapping[Any, float] | None
Names = Sequence[str]

WITHHELD = "<withheld>"
_CLASS_WEIGHTS = "'balanced', or a mapping from outcome to cost"
_SECRET = re.compile(
    r"://|\w:[^\s/\\]+@|\bvalues\s*\(|pass(word|wd|phrase)|pwd|secret|token|credential"
    r"|(api|access|account|encryption|private)[_ -]?key",
    re.IGNORECASE,
)
"""Text with a URL, a login, literal rows or a word for a secret. Masking only a part could miss."""


class Check(NamedTuple):
    accepts: Callable[[Any], bool]
    wanted: str


def _whole(least: int, *others: Any) -> Check:
    return Check(
        lambda n: int(n) >= least if isinstance(n, Integral) else _among(n, others),
        f"a whole number, {least} or more" + "".join(f", or {each!r}" for each in others if each),
    )


def _among(value: Any, choices: Sequence[str | None]) -> bool:
    return isinstance(value, str | None) and value in choices


def _between(least: float, limit: float, wanted: str) -> Check:
    return Check(lambda n: isinstance(n, Real) and least <= float(n) < limit, wanted)


def _one_of(choices: Any) -> Check:
    names = get_args(choices)
    return Check(partial(_among, choices=names), " or ".join(map(repr, names)))


def _option(default: Any, metavar: str | None, help: str, check: Check | None = None) -> Any:
    """`metavar` stands for the value in `--help`. If it is None, the command lacks the option."""
    return field(default=default, metadata={"metavar": metavar, "help": help, "check": check})


@dataclass(kw_only=True, eq=False)
class SourceOptions:
    """Which rows of a source to read."""

    table: str | None = _option(
        None, "NAME", "A table or view, a sheet, or a file in a zip archive."
    )
    query: str | None = _option(None, "SQL", "A SELECT to read instead of a table.")
    where: str | None = _option(None, "SQL", "Read only the rows that satisfy this.")
    header: bool = _option(True, "", "Take the first line of a text file for names.")
    encoding: str | None = _option(
        None, "NAME", "Of a text file that is not in UTF-8, UTF-16 or Windows-1252."
    )
    key: Names = _option((), "COLUMN", "What tells a server's rows apart.")

    def reading(self) -> dict[str, Any]:
        """The keywords for `open_table`."""
        return {each.name: getattr(self, each.name) for each in fields(SourceOptions)}


@dataclass(kw_only=True, eq=False)
class ColumnOptions:
    """What the columns mean."""

    ignore: Names = _option((), "COLUMN", "Columns to leave out: names, or patterns such as *_id.")
    use: Names = _option((), "COLUMN", "Test only these columns: names, or patterns.")
    categorical: Names = _option((), "COLUMN", "Read a column's numbers as codes.")
    numeric: Names = _option(
        (), "COLUMN", "Read a column as numbers, and its words as missing. A target gets means."
    )
    keep: Names = _option((), "COLUMN", "Use a column that would be left out.")
    cut: Sequence[float] | str = _option(
        (), "N,N...", "Make bands of a measured target at these numbers."
    )
    positive: str | float | None = _option(None, "VALUE", "Report this outcome, against the rest.")
    exposure: str | None = _option(
        None, "COLUMN", "The target is a count or a cost per unit of this, such as years insured."
    )
    versus: tuple[str, Any] | None = _option(
        None,
        "COLUMN=VALUE",
        "Compare the other rows with these: a control arm, or an earlier period.",
        Check(
            lambda pair: pair is None or (isinstance(pair, tuple | list) and len(pair) == 2),
            "a column and one of its values",
        ),
    )
    weight: str | None = _option(None, "COLUMN", "How many rows each row stands for.")


@dataclass(kw_only=True, eq=False, repr=False)
class SearchOptions:
    """How large the rules may be, and how hard to try. The estimators have these as parameters."""

    max_conditions: int | Literal["auto"] | None = _option(
        "auto",
        "N|none",
        "The most conditions in all. auto is 16 per outcome or 16 for numbers, and None is no cap.",
        _whole(0, None, "auto"),
    )
    max_rules: int | None = _option(
        None, "N", "The most rules, counting the last ELSE.", _whole(1, None)
    )
    max_rule_conditions: int | None = _option(
        None,
        "N",
        "The most conditions of one rule, with those that it is nested in.",
        _whole(1, None),
    )
    min_rule_rows: int | None = _option(
        None, "N", "The least learning rows, by weight, that a rule decides.", _whole(1, None)
    )
    max_rows: int | None = _option(
        None, "N", "The most rows to draw for learning.", _whole(100, None)
    )
    sampling: Sampling = _option(
        "curiosity",
        "",
        "'curiosity' picks cases where the rules are unsure; 'uniform' picks evenly.",
        _one_of(Sampling),
    )
    effort: float = _option(
        1.0,
        "FACTOR",
        "Search this many times as long as usual.",
        _between(0.01, 1001, "a number from 0.01 to 1000"),
    )


@dataclass(kw_only=True, eq=False, repr=False)
class LearningOptions(SearchOptions):
    """With those that apply to classes alone."""

    class_weight: ClassWeight = _option(
        None,
        "OUTCOME=N",
        "What missing an outcome costs, where the others cost 1; or 'balanced'. It moves "
        "predictions and the borders between them. Rates stay true.",
        Check(lambda w: isinstance(w, Mapping) or _among(w, (None, "balanced")), _CLASS_WEIGHTS),
    )
    method: Method = _option(
        "search",
        "",
        "'search', or 'classic': the algorithm as published, which is less accurate.",
        _one_of(Method),
    )


@dataclass(eq=False)
class FitOptions(LearningOptions, ColumnOptions, SourceOptions):
    source: Any = _option(
        MISSING,
        None,
        "A path, a pattern, a server's address, or pandas, polars, Arrow or Spark data.",
    )
    target: str = _option(
        MISSING, "COLUMN", "The column of outcomes to predict: categories, or numbers to average."
    )
    _: KW_ONLY
    rules: Any = _option(
        None, "FILE", "Count these rules as written: a rules file, or a saved model."
    )
    extend: bool = _option(False, "", "Keep those rules, and learn more after and beneath them.")
    holdout: float = _option(
        0.2,
        "SHARE",
        "The share of rows set aside to judge the rules.",
        _between(0, 1, "a share of at least 0 and below 1"),
    )
    group: str | None = _option(None, "COLUMN", "Hold out together the rows that share this value.")
    test_where: str | None = _option(
        None, "SQL", "Hold out the rows that satisfy this, not a share."
    )
    seed: int = _option(0, "N", "The same seed gives the same result.", _whole(0))
    stability: bool = _option(
        False, "", "Refit on other samples, and say which rules recur and how many decisions flip."
    )
    ladder: bool = _option(True, None, "Also try smaller and larger models, for the record.")
    progress: Callable[[str], None] | None = _option(None, None, "Is told of each step in words.")
    COMMAND = "fit"

    def __post_init__(self) -> None:
        if not isinstance(self.target, Hashable) or isinstance(self.target, tuple):
            raise DidoError(
                "The target is the name of a column of the source, and not its values. For X and "
                "y, use fit(X.assign(outcome=y), 'outcome'), or DidoClassifier().fit(X, y)."
            )
        index = getattr(getattr(self.source, "index", None), "names", ())
        if self.target in index and self.target not in getattr(self.source, "columns", ()):
            raise DidoError(f"{self.target!r} is in the frame's index. Use frame.reset_index().")
        _check(self)
        cut = _plain(self.cut)
        self.cut = [] if cut is None else cut if isinstance(cut, list | str) else [cut]
        if self.extend and self.rules is None:
            raise DidoError(
                f"{option('extend')} needs the rules to extend. Give {option('rules')}."
            )
        if self.rules is not None and self.method == "classic":
            raise DidoError(f"{option('method', 'classic')} cannot start from {option('rules')}.")

    def provenance(self) -> dict[str, Any]:
        """For `History`: which rows were read, and how to learn the same rules. No secret stays."""
        given = {
            each.name: _shareable(value) if each.metadata["metavar"] == "SQL" else value
            for each in fields(self)
            if each.kw_only and each.name not in ("ladder", "progress", "rules")
            if (value := _plain(getattr(self, each.name))) != _plain(each.default)
        }
        is_path = isinstance(self.source, str | os.PathLike)
        path = _shareable(os.fspath(self.source)) if is_path else None
        if has_file := isinstance(self.rules, str | os.PathLike):
            given["rules"] = _shareable(os.fspath(self.rules))
        has_object = self.rules is not None and not has_file
        if path is not None and not has_object:
            flags = (word for name, value in given.items() for word in as_flags(name, value))
            words = ["dido-mine", self.COMMAND, path, "--target", str(self.target), *flags]
            command = shlex.join(words)
        else:
            keywords = "".join(f", {name}={value!r}" for name, value in given.items())
            keywords += ", rules=rules" * has_object
            source = "frame" if path is None else repr(path)
            command = f"dido_mine.{self.COMMAND}({source}, {self.target!r}{keywords})"
        population = _population(path, given)
        return {"population": population, "command": command, "query": given.get("query", "")}


@dataclass(eq=False, kw_only=True)
class FindOptions(FitOptions):
    min_rate: float | str | None = _option(
        None,
        "RATE",
        "The least rate, or mean, of all flagged rows together, to be met on new rows.",
        Check(lambda n: n is None or math.isfinite(_fraction(n)), "a number such as 0.65 or 65%"),
    )
    max_share: float | str | None = _option(
        None,
        "SHARE",
        "The most of all rows to flag.",
        Check(lambda n: n is None or 0 < _fraction(n) <= 1, "a share such as 0.15 or 15%"),
    )
    monotone: Mapping[str, Literal["up", "down"]] | None = _option(
        None,
        "COLUMN=up|down",
        "With up, a higher value never lowers a row's rate. With down, it never raises it.",
        Check(
            lambda m: (
                m is None
                or (isinstance(m, Mapping) and all(_among(v, ("up", "down")) for v in m.values()))
            ),
            "up or down for each column",
        ),
    )
    COMMAND = "find"
    UNUSED = ("versus", "class_weight", "method")

    def __post_init__(self) -> None:
        for name in self.UNUSED:
            if getattr(self, name) != getattr(FitOptions, name):
                raise DidoError(f"find has no {option(name)}. Leave it out, or use fit.")
        super().__post_init__()

    @property
    def least_rate(self) -> float | None:
        return None if self.min_rate is None else _fraction(self.min_rate)

    @property
    def capacity(self) -> float | None:
        return None if self.max_share is None else _fraction(self.max_share)


def _fraction(value: Any) -> float:
    """A number, which may be written as a percentage. Anything else is NaN."""
    try:
        return float(re.sub(r"\s*%\s*$", "e-2", value) if isinstance(value, str) else value)
    except TypeError, ValueError:
        return math.nan


def as_in_fit(name: str) -> Any:
    declared = FitOptions.__dataclass_fields__[name]
    return field(default=declared.default, metadata=declared.metadata)


@dataclass(eq=False)
class ExploreOptions:
    domain: Any = _option(MISSING, None, "A `Domain`: objects, and operations to try on them.")
    _: KW_ONLY
    method: Method = as_in_fit("method")
    seed: int = as_in_fit("seed")
    max_experiments: int | None = _option(
        None,
        "N",
        "Make this many experiments. Without it, stop once the rules are verified, or at 1,000.",
        _whole(1, None),
    )
    max_conditions: int | Literal["auto"] | None = _option(
        "auto",
        "N|none",
        "The most conditions for each operation. auto is as in fit, but spares exact rules.",
        _whole(0, None, "auto"),
    )
    repeatable: bool = _option(False, None, "An object always answers alike, so never ask twice.")
    catch: type[Exception] | tuple[type[Exception], ...] = _option(
        (),
        None,
        "An operation's error of this kind is an outcome, under the name of its class.",
        Check(
            lambda kinds: all(
                isinstance(kind, type) and issubclass(kind, Exception)
                for kind in (kinds if isinstance(kinds, tuple) else [kinds])
            ),
            "a class of exceptions, or a tuple of them",
        ),
    )
    sampling: Sampling = as_in_fit("sampling")
    resume: bool = _option(False, None, "Go on from `domain.record`, whose experiments count too.")
    watch: Callable[[Any], None] | None = _option(
        None, None, "Is given the theory so far before each experiment."
    )

    def __post_init__(self) -> None:
        _check(self)
        if self.method == "classic" and isinstance(self.max_conditions, Integral):
            raise DidoError(f"{option('method', 'classic')} has no {option('max_conditions')}.")


def command_options(declaration: Any) -> list[Field[Any]]:
    return [each for each in fields(declaration) if each.metadata["metavar"] is not None]


def describe_options(declaration: Any, docstring: str | None) -> str:
    """A docstring with the options' help in place of `{options}`."""
    entries = (
        f"{each.name} : {formatannotation(each.type)}\n"
        + fill(each.metadata["help"], 88, initial_indent=" " * 4, subsequent_indent=" " * 4)
        for each in sorted(fields(declaration), key=lambda each: bool(each.kw_only))
        if each.metadata and each.name not in getattr(declaration, "UNUSED", ())
    )
    return cleandoc(docstring or "").replace("{options}", "\n".join(entries))


def takes[**Arguments, Options, Result](
    declaration: Callable[Arguments, Options],
) -> Callable[[Callable[[Options], Result]], Callable[Arguments, Result]]:
    """Give a function of one options object the signature and the help of those options."""

    def decorate(function: Callable[[Options], Result]) -> Callable[Arguments, Result]:
        @wraps(function)
        def public(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            for name in kwargs.keys() - shown.parameters.keys():
                meant = get_close_matches(name.replace("cost", "class_weight"), shown.parameters, 1)
                advice = "".join(f" Did you mean {each!r}?" for each in meant)
                problem = f"{function.__name__}() got an unexpected keyword argument {name!r}."
                raise TypeError(problem + advice)
            shown.bind(*args, **kwargs)  # Or a missing argument would be blamed on the class.
            return function(declaration(*args, **kwargs))

        result = signature(function).return_annotation
        shown = signature(declaration).replace(return_annotation=result)
        vars(public)["__signature__"] = shown
        public.__doc__ = describe_options(declaration, function.__doc__)
        return public

    return decorate


def _check(options: Any) -> None:
    """Refuse a bad value, and make a list of a lone name."""
    for each in fields(options):
        value, check = getattr(options, each.name), each.metadata["check"]
        if check and not check.accepts(value):
            raise DidoError(f"{option(each.name)} cannot be {value!r}. Give {check.wanted}.")
        if each.type == Names:
            names = [] if value is None else [value] if isinstance(value, str) else _plain(value)
            setattr(options, each.name, list(map(str, names)))


def _plain(value: Any) -> Any:
    """Lists and Python's own scalars, which compare and print simply."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(map(_plain, sorted(value, key=str) if isinstance(value, set) else value))
    return value


def _shareable(text: str) -> str:
    return WITHHELD if _SECRET.search(str(text)) else text


def _population(path: str | None, given: Mapping[str, Any]) -> str:
    rows = "a data frame" if path is None else PurePath(path).name or path
    if path == "-":
        rows = "standard input"
    if path == WITHHELD:
        rows = "a source whose address is withheld"
    if "table" in given:
        rows = f"{given['table']} in {rows}"
    if "query" in given:
        rows = f"a query of {rows}"
    return f"{rows} where {given['where']}" if "where" in given else rows
