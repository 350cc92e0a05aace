"""An embedded DuckDB with a scratch folder, and the scans that it makes of any local source."""

import glob
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
from sqlglot import exp
lazy import pyarrow as pa

from dido_connectors.errors import DidoError
from dido_connectors.spelling import OTHER_TYPE, WHOLE, ZONED, Kind, Spelling
from dido_connectors.table import POSITION, Field, Levels
from dido_connectors.waiting import TEMPORARY, interruptibly

CELLS_PER_ROW_GROUP = 2_500_000
"""A Parquet writer holds a whole row group for each thread, so wide tables get short ones."""
SLOW_OPTIMIZER = "common_subexpressions"
"""Its time grows with the square of the columns."""

MAX_COLUMNS = 20_000
QUICK_WRITING = "COMPRESSION uncompressed, WRITE_BLOOM_FILTER false"
UNWRITTEN = re.compile(r'IO Error: Could not write (to )?file ".*": (?P<reason>.*)')

TYPES: dict[str, tuple[Kind, str]] = {
    r"U?(TINYINT|SMALLINT|INTEGER|BIGINT)": ("number", WHOLE),
    r"FLOAT|DOUBLE|U?HUGEINT|BIGNUM|DECIMAL\(.*\)": ("number", ""),
    r"BOOLEAN": ("boolean", ""),
    r"VARCHAR": ("text", ""),
    r'ENUM\(.*\)|UUID|TIME|TIME_NS|TIME WITH TIME ZONE|"?NULL"?': ("text", OTHER_TYPE),
    r"DATE|TIMESTAMP(_S|_MS|_NS)?": ("time", ""),
    r"TIMESTAMP(TZ_NS|.* WITH TIME ZONE)": ("time", ZONED),
}
"""The kind and the form of each DuckDB type."""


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

    def without_scratch(self, message: str) -> str:
        return re.sub(rf"{re.escape(str(self._scratch))}[\\/]\d+[\\/]", "", message)

    def no_room(self, doing: str, reason: str) -> DidoError:
        """Not an `EngineError`, since no other way of reading would fare better."""
        problem = f"its temporary copy in {self._scratch.parent} could not be written ({reason})"
        advice = "Free some space there, or set TMPDIR to a folder with more."
        return DidoError(f"Cannot {doing}: {problem}. {advice}")

    def rows(self, statement: str, doing: str) -> list[tuple[Any, ...]]:
        return self._ask(lambda: self.connection.execute(statement).fetchall(), doing)

    def arrow(self, statement: str, doing: str) -> pa.Table:
        return self._ask(lambda: self.connection.sql(statement).to_arrow_table(), doing)

    def _ask[Result](self, ask: Callable[[], Result], doing: str) -> Result:
        with explained(doing):
            return interruptibly(ask, self.connection.interrupt)

    def describe(self, query: str, doing: str) -> dict[str, str]:
        """The name and type of each column of a query."""
        return {name: type_ for name, type_, *_ in self.rows(f"DESCRIBE {query}", doing)}

    def copy(self, query: str, path: Path, options: str, doing: str) -> int:
        statement = f"COPY ({query}) TO {sql_string(path)} ({options}, USE_TMP_FILE false)"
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
            # On a wide file, reading ahead takes half as much memory again, and saves no time.
            connection.execute("SET read_ahead_depth = 0; SET disable_parquet_prefetching = true")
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
    # By default, a seventh of the time goes on large dictionaries that are then given up.
    return f"FORMAT parquet, ROW_GROUP_SIZE {rows}, DICTIONARY_SIZE_LIMIT {rows // 32}"


def sql(expression: exp.Expr) -> str:
    return expression.sql(dialect="duckdb")


def identifier(name: str) -> str:
    return sql(exp.to_identifier(name, quoted=True))


def sql_string(text: str | Path) -> str:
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


@dataclass(frozen=True)
class Scan:
    query: str
    fields: Mapping[str, Field]
    levels: Callable[[], Levels] = dict
    """Looked up on demand, since only learning needs them."""

    @cached_property
    def aliases(self) -> dict[str, str]:
        """What the query calls each column."""
        return dict(zip(self.fields, distinct_names(list(self.fields)), strict=True))

    def column(self, name: str) -> exp.Expr:
        return exp.column(self.aliases[name], quoted=True)


def scan_of(relation: str, types: Mapping[str, str], position: str, names: Sequence[str]) -> Scan:
    """A scan of a relation whose columns have these `types`, and these `names` in the source."""
    check_names(names)
    fields, selected = {}, []
    for name, alias, stored in zip(names, distinct_names(names), types, strict=True):
        fields[name] = _field(name, alias, types[stored])
        selected.append(f"{identifier(stored)} AS {identifier(alias)}")
    selected.append(f"{position} AS {identifier(POSITION)}")
    return Scan(f"SELECT {', '.join(selected)} FROM {relation}", fields)


def check_names(names: Sequence[str]) -> None:
    if not names:
        raise DidoError("The table has no columns.")
    if len(names) > MAX_COLUMNS:
        excess = f"The table has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}."
        raise DidoError(f"{excess} Save a copy with only those that matter.")
    name, repeats = Counter([*names, POSITION]).most_common(1)[0]
    if repeats > 1:
        raise DidoError(f"Two columns are named {name!r}. Rename one of them.")


def staged(
    engine: Engine,
    query: str,
    doing: str,
    names: Sequence[str] | None = None,
    types: Mapping[str, str] | None = None,
) -> Scan:
    """Run a query once, into a temporary Parquet file that gives its rows lasting positions.

    `types` saves planning the query twice, for a caller that knows them or has no use for them.
    """
    types = types or engine.describe(f"FROM ({query}\n)", doing)
    # Parquet would round the widest integers to doubles.
    selected = ", ".join(
        f"{identifier(name)}{'::DECIMAL(38, 0)' * type_.endswith('HUGEINT')} AS c{place}"
        for place, (name, type_) in enumerate(types.items())
    )
    path = engine.scratch_file(".parquet")
    options = f"{parquet_options(len(types))}, {QUICK_WRITING}"
    try:
        engine.copy(f"SELECT {selected} FROM ({query}\n)", path, options, doing)
    except EngineError as error:
        if unwritten := UNWRITTEN.match(str(error.__cause__)):
            raise engine.no_room(doing, unwritten["reason"]) from error
        raise
    stored = {f"c{place}": type_ for place, type_ in enumerate(types.values())}
    relation = f"read_parquet({path_literal(path)}, hive_partitioning = false)"
    return scan_of(relation, stored, "file_row_number", names or list(types))


def path_literal(path: Path) -> str:
    """DuckDB takes every path for a pattern, and would read `d1.csv` for `d[1].csv`."""
    return sql_string(glob.escape(str(path.absolute())))


def _field(name: str, alias: str, type_: str) -> Field:
    for pattern, (kind, form) in TYPES.items():
        if re.fullmatch(pattern, type_, re.DOTALL):
            return Field(name, kind, Spelling(form), alias if alias != name else None, type=type_)
    return Field(name, None, type=type_)
