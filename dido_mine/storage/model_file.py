"""Writing and reading a model file. docs/model-file.md describes the format."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dido_connectors.errors import DidoError
from dido_mine.network.cases import Label
from dido_mine.network.history import History
from dido_mine.network.rules import Network, Rule
from dido_mine.network.schema import Schema
from dido_mine.storage.consistency import check_counts, check_figures, check_history, check_rules
from dido_mine.storage.limits import check_bytes, check_shape
from dido_mine.storage.typed_json import Mismatch, decode, encode

FORMAT = "dido-mine model"
VERSION = 1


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
    text = json.dumps(document, indent=1) + "\n"
    # A file that could not be loaded again is not worth writing.
    check_bytes(len(text), "The model")
    check_shape(document["root"], "The model")
    return text


def read(path: Path) -> tuple[Schema, Network, History]:
    document = _document(path)
    check_shape(document.get("root"), f"The model file {path}")
    try:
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
    """The file's JSON object, less the format and version, which are checked here."""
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
    version = document.pop("version", None)
    if document.pop("format", None) != FORMAT or type(version) is not int or version < 1:
        raise not_a_model
    if version > VERSION:
        raise DidoError(
            f"The model file {path} has version {version}, and this dido-mine reads up to "
            f"version {VERSION}. Upgrade dido-mine."
        )
    return document


def _infinity(constant: str) -> float:
    if constant == "NaN":
        raise ValueError("no part of a model is NaN")
    return float(constant)
