"""`dido-mine predict`, `evaluate` and `export`: the commands that use a saved model."""

from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Exit, Option

from dido_mine.cli.options import AsJson, ModelFile, Source, with_options
from dido_mine.cli.terminal import emit, emit_json, progress, remark, show
from dido_mine.formatting import printable
from dido_mine.options import Format, SourceOptions
from dido_mine.outputs import check_output, write_text

SHIFTED = 3
"""An exit status of its own, so that a scheduled job can tell a shift from a failure."""


@with_options(SourceOptions, without=["key"])
def predict_command(
    model_file: ModelFile,
    source: Source,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The .csv or .parquet file to write.")
    ],
    explain: Annotated[
        bool, Option("--explain", help="Add dido_why: the deciding rule's whole definition.")
    ] = False,
    **options: Any,
) -> None:
    """Copy a table, adding each row's prediction, rule and rates.

    Example: dido-mine predict model.json cases.parquet -o scored.csv
    """
    from dido_mine.model import load
    from dido_mine.predicting import check_outside, write_predictions

    model = load(model_file)
    check_output(output, inputs=[model_file])
    check_outside(output, source)
    with progress("Predicting"):
        n_rows, notes = write_predictions(model, source, output, explain, **options)
    for note in notes:
        remark(printable(note))
    show(f"Wrote {n_rows:,} rows to {printable(str(output))}.")


@with_options(SourceOptions, without=["key"])
def evaluate_command(
    model_file: ModelFile,
    source: Source,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Break each rule down by this column.")
    ] = None,
    as_json: AsJson = False,
    fail_on_shift: Annotated[
        bool,
        Option(
            "--fail-on-shift", help=f"Exit with status {SHIFTED} if a rule or a column shifted."
        ),
    ] = False,
    **options: Any,
) -> None:
    """Check whether each rule still holds on other rows.

    Example: dido-mine evaluate model.json later.parquet --by year
    """
    from dido_mine.model import load

    model = load(model_file)
    with progress("Counting"):
        result = model.evaluate(source, by=by, **options)
    if as_json:
        emit_json(result.to_dict())
    else:
        show(str(result))
    if fail_on_shift and (result.shifted or result.shifted_columns):
        raise Exit(SHIFTED)


def export_command(
    model_file: ModelFile,
    format: Annotated[
        Format, Option(help="Rules to read, a table of them, code, a graph, or the report.")
    ] = "text",
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write here instead of printing."),
    ] = None,
    dialect: Annotated[
        str | None, Option(metavar="NAME", help="For sql: duckdb (default), postgres, sqlite...")
    ] = None,
    table: Annotated[
        str | None,
        Option("--table", "--from", metavar="TABLE", help="For sql: the table (default: cases)."),
    ] = None,
) -> None:
    """Write a model's rules as text, a table, SQL, Python or a picture.

    Example: dido-mine export model.json --format sql --dialect postgres
    """
    if format not in ("sql", "html") and (dialect or table):
        raise BadParameter("--dialect and --table need --format sql or html.")

    from dido_mine.model import load

    rendering = load(model_file).export(format, dialect=dialect or "duckdb", table=table or "cases")
    if output:
        write_text(output, f"{rendering}\n", inputs=[model_file])
    elif format in ("text", "flat"):
        show(rendering)
    else:
        emit(rendering)
