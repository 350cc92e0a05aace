"""`dido-mine predict`: apply a saved model to a table of any size."""

from pathlib import Path
from typing import Annotated

from typer import Option

from dido_mine.cli.options import Encoding, ModelFile, NoHeader, Query, Source, TableName, Where
from dido_mine.cli.terminal import progress, remark, show
from dido_mine.formatting import printable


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
    encoding: Encoding = None,
    explain: Annotated[
        bool, Option("--explain", help="Add dido_why: the deciding rule's whole definition.")
    ] = False,
) -> None:
    """Copy a table, adding each row's prediction, rule and rates.

    Example: dido-mine predict model.json cases.parquet -o scored.csv
    """
    from dido_mine.model import load
    from dido_mine.outputs import check_output
    from dido_mine.predicting import check_outside, write_predictions

    model = load(model_file)
    check_output(output, inputs=[model_file])
    check_outside(output, source)
    reading = {"table": table, "query": query, "where": where, "encoding": encoding}
    with progress("Predicting"):
        n_rows, notes = write_predictions(
            model, source, output, explain, header=not no_header, **reading
        )
    for note in notes:
        remark(printable(note))
    show(f"Wrote {n_rows:,} rows to {printable(str(output))}.")
