"""Opens a table on a server, with a driver that is installed only as an extra."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

from dido_connectors.duck import DuckTable
from dido_connectors.engine import start_engine
from dido_connectors.errors import DidoError, option
from dido_connectors.memory import scan_memory
from dido_connectors.remote.table import RemoteTable
from dido_connectors.table import Table


@contextmanager
def open_remote(
    engine: str,
    source: Any,
    table: str | None,
    query: str | None,
    where: str | None,
    key: Sequence[str],
    copying: bool,
) -> Iterator[Table]:
    is_named = table is not None or query is not None
    if isinstance(source, str) and not is_named:
        raise DidoError(f"Give the {option('table')} or {option('query')} to read from the server.")
    if is_named and not isinstance(source, str):
        raise DidoError("A DataFrame is already a table. Leave out the table and the query.")
    with _driver(engine).connect(source, table, query, where) as server:
        if not copying:
            yield RemoteTable(server, key)
            return
        # Every row must travel anyway, so the local engine does the rest.
        with start_engine() as local:
            yield DuckTable(local, scan_memory(local, server.stream()))


def _driver(engine: str) -> ModuleType:
    try:
        return import_module(f"dido_connectors.remote.{engine}")
    except ImportError as error:
        raise DidoError(
            f"This source needs {error.name}. In a clone of dido-mine, run: "
            f'pip install ".[{engine}]"'
        ) from error
