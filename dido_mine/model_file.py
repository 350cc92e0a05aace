"""The model file: versioned JSON that is checked on loading. docs/model-file.md has the format.

msgspec checks each value against the annotations. The checks here are of how the parts fit.
"""

import hashlib
import json
import shlex
from contextlib import suppress
from dataclasses import fields
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, cast, get_args

import msgspec
import numpy as np
from msgspec import Meta, Struct

from dido_connectors.errors import IN_COMMAND, DidoError, option
from dido_connectors.sniffing import CLOCKS, DATES
from dido_connectors.spelling import (
    DECIMAL_COMMA,
    DECIMAL_POINT,
    OFFSETS,
    OTHER_TYPE,
    WHOLE,
    WRITTEN,
    ZONED,
)
from dido_mine.metrics.moments import EXPOSURE, N_SUMS, WEIGHT, Origin
from dido_mine.objectives.base import Objective
from dido_mine.objectives.classes import Classes, Trials
from dido_mine.objectives.means import Differences, Means
from dido_mine.rules.history import ExplorationStop, History
from dido_mine.rules.network import (
    MAX_CONDITIONS,
    MAX_LEVELS,
    MAX_RULES,
    Condition,
    Label,
    Network,
    OneOf,
    Profile,
    Rule,
    Share,
    Shortlist,
    Threshold,
)
from dido_mine.rules.schema import MAX_OUTCOMES, Column, Schema, lowered

FORMAT, VERSION = "dido-mine model", 2
MAX_BYTES = 64_000_000

type _Amount = Annotated[float, Meta(ge=0, lt=1e100)]
"""Low enough that sums and products stay finite."""
_FORMS = {
    "number": {"", WRITTEN, WHOLE, DECIMAL_POINT, DECIMAL_COMMA},
    "time": {"", WRITTEN, ZONED, OFFSETS, *(date + clock for date in DATES for clock in CLOCKS)},
    "text": {"", WRITTEN, OTHER_TYPE},
    "boolean": {"", WRITTEN},
}
_KINDS = {int: "number", float: "number", datetime: "time", str: "text", bool: "boolean"}


class _Contents(Struct):
    schema: Schema
    root: Rule
    learned: list[list[float]]
    held_out: list[list[float]]
    history: History
    outcomes: Annotated[tuple[Label, ...], Meta(max_length=MAX_OUTCOMES)] = ()
    costs: tuple[_Amount, ...] | None = None
    origin: Origin | None = None
    reported: Literal[0, 1] | None = None
    inflation: tuple[Annotated[float, Meta(ge=1, lt=1e100)], ...] | None = None
    shrinkage: tuple[Share, ...] | None = None
    credits: tuple[tuple[Share, ...], ...] | None = None
    shortlist: Shortlist | None = None
    profile: Profile | None = None


def dumps(schema: Schema, objective: Objective, network: Network, history: History) -> str:
    contents = _Contents(
        schema=schema,
        root=network.root,
        learned=network.learned.tolist(),
        held_out=network.held_out.tolist(),
        history=history,
        inflation=network.design_effects,
        shrinkage=network.shrinkage,
        credits=network.credits,
        shortlist=network.shortlist,
        profile=network.profile,
        **{f.name: getattr(objective, f.name) for f in fields(cast(Any, objective)) if f.compare},
    )
    document = {"format": FORMAT, "version": VERSION}
    document |= msgspec.to_builtins(contents, enc_hook=lambda scalar: scalar.item())
    text = json.dumps(document | {"checksum": _checksum(document)}, indent=1) + "\n"
    # A file that could not be loaded again is not worth writing.
    _check_limit("The model", len(text), MAX_BYTES, "bytes")
    _check_size("The model", document["root"])
    return text


def load_parts(path: Path) -> tuple[Schema, Objective, Network, History]:
    try:
        with path.open("rb") as file:
            # A huge table given by mistake is turned away before it is read.
            is_json = file.peek().lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
            if is_json:
                _check_limit(f"The model file {path}", path.stat().st_size, MAX_BYTES, "bytes")
            return loads(file.read(MAX_BYTES) if is_json else b"", str(path))
    except OSError as error:
        raise DidoError(f"Cannot read the model file {path}: {error.strerror}.") from error


def loads(text: bytes, name: str = "<text>") -> tuple[Schema, Objective, Network, History]:
    document, file = _document(text, name), f"The model file {name}"
    _check_size(file, document.get("root"))
    try:
        is_first_version = document["version"] == 1
        is_intact = is_first_version or document.pop("checksum", None) == _checksum(document)
        del document["format"], document["version"]
        document = _from_version_1(document) if is_first_version else document
        parts = msgspec.convert(document, _Contents)
        # Encoding also refuses half of a surrogate pair, which is valid JSON but no text.
        _check_keys(document, json.loads(msgspec.json.encode(parts)))
        _check_rules(parts.root, parts.schema)
        _check_sums(parts)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise DidoError(f"{file} is damaged: {error!s:.200}.") from error
    except RecursionError as error:
        raise DidoError(f"{file} is damaged: it is nested too deeply.") from error
    if not is_intact:
        problem = f"{file} was edited, so its figures may not be those of its rules."
        raise DidoError(f"{problem} Restore it, or fit again.")
    learned, held_out = np.array(parts.learned), np.array(parts.held_out)
    network = Network(
        parts.root,
        learned,
        held_out,
        parts.inflation,
        parts.shrinkage,
        parts.credits,
        parts.shortlist,
        parts.profile,
    )
    return parts.schema, _objective(parts), network, parts.history


def _objective(parts: _Contents) -> Objective:
    if parts.origin is not None:
        return (Differences if parts.schema.versus else Means)(parts.origin)
    is_explored = parts.history.stop in get_args(ExplorationStop.__value__)
    kind = Trials if is_explored and not parts.history.teaching else Classes
    return kind(parts.outcomes, parts.costs, parts.reported)


def _document(text: bytes, path: str) -> dict[str, Any]:
    """The file's JSON object, whose format and version are checked here."""
    writer = "`dido-mine fit -o`" if IN_COMMAND.get() else "`Model.save`"
    not_a_model = DidoError(f"{path} is not a whole model file. {writer} writes one.")
    try:
        document = json.loads(text, parse_constant=_infinity)
    except (ValueError, RecursionError) as error:
        raise not_a_model from error
    if not isinstance(document, dict):
        raise not_a_model
    version = document.get("version")
    if document.get("format") != FORMAT or type(version) is not int or version < 1:
        raise not_a_model
    if version > VERSION:
        raise DidoError(
            f"The model file {path} has version {version}, and this dido-mine reads up to "
            f"version {VERSION}. Upgrade dido-mine."
        )
    return document


def _from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    """Whatever is out of shape is left for the checks that follow to name."""
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        for column in (*document["schema"]["features"], document["schema"]["target"]):
            # A spelling was its form alone, and 40% was 40.
            percent = "points" if column["kind"] == "number" else None
            column["spelling"] = {"form": column.get("spelling", ""), "percent": percent}
            column["merged"] = [[lowered(key), label] for key, label in column.get("merged", [])]
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        words = shlex.split(document["history"]["command"])
        document["history"]["query"] = words[words.index("--query") + 1]
    return document


def _checksum(document: dict[str, Any]) -> str:
    """The same after a tool has sorted the keys, changed the spacing, or written 1.0 as 1."""
    text = json.dumps(json.loads(json.dumps(document), parse_int=float), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def _infinity(constant: str) -> float:
    if constant == "NaN":
        raise ValueError("no part of a model is NaN")
    return float(constant)


def _check_size(model: str, root: Any) -> None:
    """`root` is JSON that nothing has checked yet, since converting a huge one would take long."""

    def items(rule: Any, key: str) -> Any:
        found = rule.get(key) if isinstance(rule, dict) else None
        return found if isinstance(found, list | tuple) else ()

    rules, n_rules, n_conditions, n_levels = [root], 0, 0, 0
    while rules:
        n_rules += len(rules)
        _check_limit(model, n_rules, MAX_RULES, "rules")
        _check_limit(model, n_levels, MAX_LEVELS, "levels of exceptions")
        n_conditions += sum(len(items(rule, "conditions")) for rule in rules)
        _check_limit(model, n_conditions, MAX_CONDITIONS, "conditions")
        rules = [exception for rule in rules for exception in items(rule, "exceptions")]
        n_levels += 1


def _check_limit(model: str, count: int, most: int, what: str) -> None:
    if count > most:
        advice = f"Fit again with a smaller {option('max_conditions')}."
        raise DidoError(f"{model} exceeds the limit of {most:,} {what}. {advice}")


def _check_keys(given: Any, kept: Any) -> None:
    """msgspec skips a key that a dataclass lacks, and a misspelt one would take its default."""
    if isinstance(given, dict):
        for key, value in given.items():
            _require(key in kept, f"it has the unknown key {key!r}")
            _check_keys(value, kept[key])
    elif isinstance(given, list) and given and isinstance(given[0], dict):
        for pair in zip(given, kept, strict=True):
            _check_keys(*pair)


def _check_rules(root: Rule, schema: Schema) -> None:
    columns = {column.name: column for column in schema.features}
    _require(len(columns) == len(schema.features), "two columns have one name")
    for column in (*schema.features, *schema.outcome_columns, *schema.queried):
        _require(_is_coherent(column), f"column {column.name!r} is described wrongly")
    _require(not any(column.cuts for column in schema.features), "only the target can be cut")
    _require(all(c.positive is None for c in schema.features), "only the target can be positive")
    _require(not root.conditions, "the root rule has conditions")
    for number, rule in enumerate(root.walk(), start=1):
        _require(rule is root or bool(rule.conditions), f"rule {number} has no conditions")
        for condition in rule.conditions:
            name = condition.column
            _require(name in columns, f"rule {number} tests the unknown column {name!r}")
            _require(_suits(condition, columns[name]), f"rule {number} does not suit {name!r}")


def _check_sums(parts: _Contents) -> None:
    n_rules, effects = parts.root.n_rules, parts.inflation
    _require(len(parts.learned) == len(parts.held_out) == n_rules, "each rule needs its counts")
    _require(
        parts.schema.is_averaged == (parts.origin is not None), "its target is of another kind"
    )
    (_check_counts if parts.origin is None else _check_moments)(parts)
    _require(effects is None or len(effects) == n_rules, "each rule needs its inflation")
    shrinkage = parts.shrinkage
    _require(not shrinkage or len(shrinkage) == n_rules - 1, "each exception needs its shrinkage")
    if parts.credits:
        sizes = [len(division.exception.conditions) for division in parts.root.divisions()]
        _require(list(map(len, parts.credits)) == sizes, "each condition needs its credit")
    if stability := parts.history.stability:
        _require(
            len(stability.recurrences) == len(stability.flips) == n_rules,
            "each rule needs its stability",
        )
    if teaching := parts.history.teaching:
        _require(
            len(teaching.answered) == n_rules and bool(parts.profile), "each rule needs its labels"
        )
    if profile := parts.profile:
        _require(len(profile.rows) == n_rules and any(profile.rows), "each rule needs its rows")
        _require(all(n <= sum(profile.rows) for _, n in profile.gaps), "it has more gaps than rows")
    _require(parts.root.is_list == (parts.shortlist is not None), "its list is described wrongly")
    if shortlist := parts.shortlist:
        _require(
            len(shortlist.alone) == len(parts.root.exceptions) == n_rules - 1,
            "its list is not flat",
        )
        sums = [
            *shortlist.alone,
            *(s for lead in shortlist.leads for s in (lead.learned, lead.held_out)),
        ]
        _require(
            all(len(each) == len(parts.learned[0]) for each in sums), "each rule needs its sums"
        )
    _require(parts.history.n_skipped <= parts.history.n_rows, "it skipped more rows than it read")


def _check_counts(parts: _Contents) -> None:
    outcomes = parts.outcomes
    _require(len(set(map(type, outcomes))) == 1, "it needs outcomes of one type")
    _require(len(set(outcomes)) == len(outcomes), "an outcome is listed twice")
    for row in (*parts.learned, *parts.held_out, *([] if parts.costs is None else [parts.costs])):
        _require(len(row) == len(outcomes), "each outcome needs its counts and cost")
        _require(all(0 <= count < 1e100 for count in row), "a count is out of range")
    _check_rows(parts, list(map(any, parts.learned)))
    _require(all(r.then in (None, *outcomes) for r in parts.root.walk()), "a THEN is no outcome")
    _require(parts.reported is None or len(outcomes) == 2, "the reported outcome is not of two")


def _check_moments(parts: _Contents) -> None:
    n_sums = N_SUMS * (2 if parts.schema.versus else 1)
    for row in (*parts.learned, *parts.held_out):
        _require(len(row) == n_sums and np.isfinite(row).all().item(), "each rule needs its sums")
    _check_rows(parts, [min(*r[WEIGHT::N_SUMS], *r[EXPOSURE::N_SUMS]) > 0 for r in parts.learned])
    _require(
        all(isinstance(r.then, float | int | None) for r in parts.root.walk()),
        "a THEN is no number",
    )


def _check_rows(parts: _Contents, have_rows: list[bool]) -> None:
    rules = zip(parts.root.walk(), have_rows, strict=True)
    are_filled = all(has_rows or rule.is_given for rule, has_rows in rules)
    _require(are_filled and any(any(row) for row in parts.learned), "a rule has no learning rows")


def _is_coherent(column: Column) -> bool:
    is_text, cuts = column.kind == "text", list(column.cuts)
    return (
        column.spelling.form in _FORMS[column.kind]
        and 1800 <= column.spelling.first_year <= 9000
        and (column.seen is None or 0 <= column.seen.singletons <= 1)
        and len(set(column.levels)) == len(column.levels)
        and (not column.levels or (is_text and not column.nominal))
        and (not cuts or (column.kind == "number" and cuts == sorted(set(cuts))))
        and (is_text or not column.merged)
        and all(_KINDS[type(value)] == column.kind for value in column.values)
        and (column.nominal or not column.values or (not is_text and len(column.values) == 2))
    )


def _suits(condition: Condition, column: Column) -> bool:
    match condition:
        case Threshold(value=value) if column.levels:
            return type(value) is float and 0 <= value < len(column.levels)
        case Threshold(value=value):
            return not column.nominal and _KINDS[type(value)] == column.kind
        case OneOf(labels=labels) if column.levels:
            return all(type(each) is int and 0 <= each < len(column.levels) for each in labels)
        case OneOf(labels=labels):
            return all(_KINDS[type(each)] == column.kind for each in labels)
    return True


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise msgspec.ValidationError(problem)
