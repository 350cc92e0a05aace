"""The values of a schema's columns, by each route that must agree."""

import duckdb
import numpy as np

from dido_connectors.sources import open_table
from dido_mine.data.apply_schema import expecting, expressions
from dido_mine.data.frames import drawn_cases, frame_cases
from dido_mine.data.infer_schema import expecting_uses, infer_schema
from dido_mine.options import FitOptions
from dido_mine.rules.dialects.base import Dialect
from dido_mine.rules.network import Categories


def plain(cases):
    """Lists that can be compared, in which 3 differs from 3.0 and None is a missing value."""
    return {
        name: [values.labels[code] if code >= 0 else None for code in values.codes]
        if isinstance(values, Categories)
        else [None if np.isnan(value) else float(value) for value in values]
        for name, values in cases.items()
    }


def columns_of(schema):
    return [*schema.features, schema.target]


def read(source, target="y", header=True, **options):
    asked = FitOptions(source, target, **options)
    expect = expecting_uses(asked)
    with open_table(source, header=header, expect=expect) as table:
        schema = infer_schema(table, asked)
        return schema, _drawn(table, columns_of(schema))


def replayed(source, columns):
    with open_table(source, expect=expecting(columns)) as table:
        return _drawn(table, columns)


def from_frame(frame, columns):
    return plain(frame_cases(frame, columns))


def from_exported_sql(path, columns):
    dialect = Dialect()
    dialect.all_text = True
    selected = ", ".join(dialect.column(f'"{c.alias or c.name}"', c) for c in columns)
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'Asia/Tokyo'")
        rows = connection.sql(
            f"SELECT {selected} FROM read_csv('{path}', all_varchar = true)"
        ).to_arrow_table()
    return plain(drawn_cases(rows.rename_columns([column.name for column in columns]), columns))


def _drawn(table, columns):
    return plain(drawn_cases(table.draw(expressions(table, columns)), columns))
