"""Opens a table on a server, with a driver that is installed only as an extra."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

from dido_connectors.errors import DidoError
from dido_connectors.remote.table import RemoteTable


@contextmanager
def open_remote(
    engine: str,
    source: Any,
    table: str | None,
    query: str | None,
    where: str | None,
    key: Sequence[str],
) -> Iterator[RemoteTable]:
    is_named = table is not None or query is not None
    if isinstance(source, str) and not is_named:
        raise DidoError("Say what to read from the server, with --table or --query.")
    if is_named and not isinstance(source, str):
        raise DidoError("A DataFrame is already a table. Leave out the table and the query.")
    with _driver(engine).connect(source, table, query, where) as server:
        yield RemoteTable(server, key)


def _driver(engine: str) -> ModuleType:
    try:
        return import_module(f"dido_connectors.remote.{engine}")
    except ImportError as error:
        raise DidoError(
            f"This source needs {error.name}. In a clone of dido-mine, run: "
            f'pip install ".[{engine}]"'
        ) from error
