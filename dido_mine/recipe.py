"""What a fit was asked, in words that a model can carry to whoever it is sent to."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

WITHHELD = "<withheld>"

_FREE_TEXT = ("source", "query", "where", "test_where")
_SECRET = re.compile(
    r"://|\w:[^\s/\\]+@|\bvalues\s*\(|pass(word|wd|phrase)|pwd|secret|token|credential"
    r"|(api|access|account|encryption|private)[_ -]?key",
    re.IGNORECASE,
)
"""Text with a URL, a login, literal rows or a word for a secret. Masking only a part could miss."""
_IDLE = ("progress", "ladder")
"""These leave the rules as they are."""
_PYTHON_ONLY = ("class_weight",)


def recipe(arguments: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """For `History`: which rows `fit` read when given `arguments`, and how to repeat it."""
    source = arguments["source"]
    path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    options = {
        name: _shareable(name, value)
        for name, default in defaults.items()
        if name not in _IDLE and (value := _plain(arguments[name])) != _plain(default)
    }
    path, target = _shareable("source", path), arguments["target"]
    if path is None or any(name in options for name in _PYTHON_ONLY):
        keywords = "".join(f", {name}={value!r}" for name, value in options.items())
        command = f"dido_mine.fit({'frame' if path is None else repr(path)}, {target!r}{keywords})"
    else:
        flags = (word for option in options.items() for word in _flag(*option))
        command = shlex.join(["dido-mine", "fit", path, "--target", str(target), *flags])
    query = options.get("query", "")
    return {"population": _population(path, options), "command": command, "query": query}


def _plain(value: Any) -> Any:
    """Lists and Python's own scalars, which compare and print simply."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    return np.asarray(sorted(value) if isinstance(value, set) else value).tolist()


def _shareable(name: str, value: Any) -> Any:
    return WITHHELD if name in _FREE_TEXT and _SECRET.search(str(value)) else value


def _flag(name: str, value: Any) -> Iterator[str]:
    values = value if isinstance(value, list) else [value]
    if name == "header":
        yield "--no-header"
    elif name == "cut":
        yield from (
            "--cut",
            value if isinstance(value, str) else ",".join(map(str, map(float, values))),
        )
    else:
        for each in values:
            yield from (f"--{name.replace('_', '-')}", "none" if each is None else str(each))


def _population(path: str | None, options: Mapping[str, Any]) -> str:
    rows = "a data frame" if path is None else PurePath(path).name or path
    if path == WITHHELD:
        rows = "a source whose address is withheld"
    if "table" in options:
        rows = f"{options['table']} in {rows}"
    if "query" in options:
        rows = f"a query of {rows}"
    return f"{rows} where {options['where']}" if "where" in options else rows
