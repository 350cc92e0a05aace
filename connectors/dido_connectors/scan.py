"""A query that gives a source's columns and the position of each row, cheaply and repeatably."""

import glob
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sqlglot import exp

from dido_connectors.engine import (
    Engine,
    EngineError,
    distinct_names,
    literal,
    parquet_options,
    quoted,
)
from dido_connectors.errors import DidoError
from dido_connectors.spelling import OTHER_TYPE, WHOLE, ZONED, Kind, Spelling
from dido_connectors.table import Field, Levels

MAX_COLUMNS = 20_000
POSITION = "dido position"
QUICK_WRITING = "COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 2048, WRITE_BLOOM_FILTER false"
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
        selected.append(f"{quoted(stored)} AS {quoted(alias)}")
    selected.append(f"{position} AS {quoted(POSITION)}")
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
        f"{quoted(name)}{'::DECIMAL(38, 0)' * type_.endswith('HUGEINT')} AS c{place}"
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
    return literal(glob.escape(str(path.absolute())))


def _field(name: str, alias: str, type_: str) -> Field:
    for pattern, (kind, form) in TYPES.items():
        if re.fullmatch(pattern, type_, re.DOTALL):
            return Field(name, kind, Spelling(form), alias if alias != name else None, type=type_)
    return Field(name, None, type=type_)
