"""`dido-mine predict`: apply a saved model to a table of any size."""

from pathlib import Path
from typing import Annotated

from typer import Option

from dido_mine.cli.options import ModelFile, NoHeader, Query, Source, TableName, Where
from dido_mine.cli.terminal import progress, show
from dido_mine.export.words.quoting import printable


def predict(
    model_file: ModelFile,
    source: Source,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The .csv or .parquet file to write.")
    ],
    table: TableName = None,
    query: Query = None,
    where: Where = None,
    no_header: NoHeader = False,
    explain: Annotated[
        bool, Option("--explain", help="Add dido_why: the deciding rule's whole definition.")
    ] = False,
) -> None:
    """Copy a table, adding each row's prediction, rule and rates.

    Example: dido-mine predict model.json cases.parquet -o scored.csv
    """
    from dido_connectors.duck import PARQUET_OUTPUTS
    from dido_connectors.files import check_output
    from dido_connectors.sources import check_outside, open_table
    from dido_mine.domains.reading.replay import expressions
    from dido_mine.export.programs.sql import added_columns
    from dido_mine.model import load

    model = load(model_file)
    check_output(output, inputs=[model_file])
    check_outside(output, source)
    explained = model.schema if explain else None
    is_text = not output.name.lower().endswith(PARQUET_OUTPUTS)
    with (
        progress("Predicting"),
        open_table(source, table=table, query=query, where=where, header=not no_header) as rows,
    ):
        columns = expressions(rows, model.tested_columns)
        added = added_columns(model.network, columns, explained, for_spreadsheets=is_text)
        n_rows = rows.write(output, added)
    show(f"Wrote {n_rows:,} rows to {printable(str(output))}.")
