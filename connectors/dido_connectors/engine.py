"""An embedded DuckDB with a scratch folder, whose failures are told in one line."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import duckdb
from sqlglot import exp

from dido_connectors.errors import DidoError
from dido_connectors.waiting import TEMPORARY, Result, interruptibly

if TYPE_CHECKING:
    import pyarrow as pa

CELLS_PER_ROW_GROUP = 2_500_000
"""A Parquet writer holds a whole row group for each thread, so wide tables get short ones."""
SLOW_OPTIMIZER = "common_subexpressions"
"""Its time grows with the square of the columns."""


class EngineError(DidoError):
    """A statement that DuckDB refused."""


class Engine:
    def __init__(self, connection: duckdb.DuckDBPyConnection, scratch: Path) -> None:
        self.connection = connection
        self._scratch = scratch
        self._n_files = 0

    def scratch_file(self, suffix: str) -> Path:
        self._n_files += 1
        return self._scratch / f"{self._n_files}{suffix}"

    def no_room(self, doing: str, reason: str) -> DidoError:
        """Not an `EngineError`, since no other way of reading would fare better."""
        problem = f"its temporary copy in {self._scratch.parent} could not be written ({reason})"
        advice = "Free some space there, or set TMPDIR to a folder with more."
        return DidoError(f"Cannot {doing}: {problem}. {advice}")

    def rows(self, statement: str, doing: str) -> list[tuple[Any, ...]]:
        return self._ask(lambda: self.connection.execute(statement).fetchall(), doing)

    def arrow(self, statement: str, doing: str) -> "pa.Table":
        return self._ask(lambda: self.connection.sql(statement).to_arrow_table(), doing)

    def _ask(self, ask: Callable[[], Result], doing: str) -> Result:
        with explained(doing):
            return interruptibly(ask, self.connection.interrupt)

    def describe(self, query: str, doing: str) -> dict[str, str]:
        """The name and type of each column of a query."""
        return {name: type_ for name, type_, *_ in self.rows(f"DESCRIBE {query}", doing)}

    def copy(self, query: str, path: Path, options: str, doing: str) -> int:
        statement = f"COPY ({query}) TO {literal(path)} ({options}, USE_TMP_FILE false)"
        return self.rows(statement, doing)[0][0]

    @contextmanager
    def streaming(self, n_columns: int) -> Iterator[None]:
        """Bounds a copy, which would fill all memory with rows that wait for their turn."""
        doing = "limit memory"
        [(threads,)] = self.rows("SELECT current_setting('threads')", doing)
        megabytes = max(2, threads) * (200 + 3 * n_columns)
        self.rows(f"SET memory_limit = '{megabytes}MB'", doing)
        try:
            yield
        finally:
            self.rows("RESET memory_limit", doing)


@contextmanager
def start_engine() -> Iterator[Engine]:
    with TemporaryDirectory(prefix="dido-") as scratch:
        TEMPORARY.append(Path(scratch))
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            # The cache would end up holding every file that a pass reads.
            "enable_external_file_cache": False,
            "disabled_optimizers": SLOW_OPTIMIZER,
            "temp_directory": str(Path(scratch, "spill")),
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield Engine(connection, Path(scratch))


@contextmanager
def explained(doing: str) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        # DuckDB follows its reason with the statement, which is ours and not the user's.
        reason = re.sub(r"^[\w ]+ Error: ", "", str(error).split("\n\n")[0])
        # A stream's own error comes wrapped in Arrow's words, and followed by its traceback.
        reason = re.sub(r"(?s)^reading the stream .*?(Invalid: )+|\. Detail: Python .*", "", reason)
        raise EngineError(f"Cannot {doing}: {' '.join(reason.split())[:400]}") from error


def parquet_options(n_columns: int) -> str:
    rows = min(122_880, max(2_048, CELLS_PER_ROW_GROUP // n_columns))
    return f"FORMAT parquet, ROW_GROUP_SIZE {rows}"


def sql(expression: exp.Expr) -> str:
    return expression.sql(dialect="duckdb")


def quoted(name: str) -> str:
    return sql(exp.to_identifier(name, quoted=True))


def literal(text: str | Path) -> str:
    return sql(exp.Literal.string(str(text)))


def distinct_names(names: Sequence[str]) -> list[str]:
    """Names as DuckDB would make them: it ignores letter case, so `a, A` becomes `a, A_1`."""
    taken: dict[str, str] = {}
    for place, name in enumerate(names):
        stem = candidate = name or f"C{place}"
        repeats = 0
        while candidate.lower() in taken:
            repeats += 1
            candidate = f"{stem}_{repeats}"
        taken[candidate.lower()] = candidate
    return list(taken.values())
