"""Writing and reading a model file. docs/model-file.md describes the format."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dido_connectors.errors import DidoError
from dido_mine.rules.conditions import Label
from dido_mine.rules.network import History, Network, Rule
from dido_mine.rules.schema import Schema
from dido_mine.storage.consistency import check_counts, check_figures, check_history, check_rules
from dido_mine.storage.limits import check_bytes, check_shape
from dido_mine.storage.migration import from_version_1
from dido_mine.storage.typed_json import Mismatch, decode, encode

FORMAT = "dido-mine model"
VERSION = 2


@dataclass(frozen=True)
class _Contents:
    schema: Schema
    outcomes: tuple[Label, ...]
    costs: tuple[float, ...] | None
    root: Rule
    learned: tuple[tuple[float, ...], ...]
    held_out: tuple[tuple[float, ...], ...]
    history: History
    reported: int | None = None
    inflation: tuple[float, ...] | None = None


def dumps(schema: Schema, network: Network, history: History) -> str:
    contents = _Contents(
        schema=schema,
        outcomes=network.outcomes,
        costs=network.costs,
        root=network.root,
        learned=tuple(map(tuple, network.learned.tolist())),
        held_out=tuple(map(tuple, network.held_out.tolist())),
        history=history,
        reported=network.reported,
        inflation=network.inflation,
    )
    document = {"format": FORMAT, "version": VERSION} | encode(contents, _Contents)
    text = json.dumps(document | {"checksum": _checksum(document)}, indent=1) + "\n"
    # A file that could not be loaded again is not worth writing.
    check_bytes(len(text), "The model")
    check_shape(document["root"], "The model")
    return text


def read(path: Path) -> tuple[Schema, Network, History]:
    document = _document(path)
    check_shape(document.get("root"), f"The model file {path}")
    try:
        is_first_version = document["version"] == 1
        is_intact = is_first_version or document.pop("checksum", None) == _checksum(document)
        del document["format"], document["version"]
        document = from_version_1(document) if is_first_version else document
        contents: _Contents = decode(document, _Contents, "model")
        check_rules(contents.root, contents.schema)
        check_counts(
            contents.root, contents.outcomes, contents.costs, contents.learned, contents.held_out
        )
        check_history(contents.history)
        check_figures(contents.root, contents.outcomes, contents.reported, contents.inflation)
    except Mismatch as error:
        raise DidoError(f"The model file {path} is damaged: {error}.") from error
    except RecursionError as error:
        raise DidoError(f"The model file {path} is damaged: it is nested too deeply.") from error
    if not is_intact:
        problem = f"The model file {path} was edited, so its figures may not be those of its rules."
        raise DidoError(f"{problem} Restore it, or fit again.")
    learned, held_out = np.array(contents.learned), np.array(contents.held_out)
    network = Network(
        contents.root,
        contents.outcomes,
        learned,
        held_out,
        contents.costs,
        contents.reported,
        contents.inflation,
    )
    return contents.schema, network, contents.history


def _document(path: Path) -> dict[str, Any]:
    """The file's JSON object, whose format and version are checked here."""
    not_a_model = DidoError(f"{path} is not a whole model file. `dido-mine fit -o` writes one.")
    try:
        with path.open("rb") as file:
            # A huge table given by mistake is turned away before it is read.
            if not file.peek().lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
                raise ValueError("not a JSON object")
            check_bytes(path.stat().st_size, f"The model file {path}")
            document = json.load(file, parse_constant=_infinity)
    except DidoError:
        raise
    except OSError as error:
        raise DidoError(f"Cannot read the model file {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise not_a_model from error
    version = document.get("version")
    if document.get("format") != FORMAT or type(version) is not int or version < 1:
        raise not_a_model
    if version > VERSION:
        raise DidoError(
            f"The model file {path} has version {version}, and this dido-mine reads up to "
            f"version {VERSION}. Upgrade dido-mine."
        )
    return document


def _checksum(document: dict[str, Any]) -> str:
    """The same after a tool has sorted the keys, changed the spacing, or written 1.0 as 1."""
    text = json.dumps(json.loads(json.dumps(document), parse_int=float), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def _infinity(constant: str) -> float:
    if constant == "NaN":
        raise ValueError("no part of a model is NaN")
    return float(constant)
