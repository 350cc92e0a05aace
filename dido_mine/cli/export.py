"""`dido-mine export`: render a saved model."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from dido_mine.cli.options import ModelFile
from dido_mine.cli.terminal import emit, show
from dido_mine.export import Format


def export(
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
    from dido_mine.outputs import replacing

    rendering = load(model_file).export(format, dialect=dialect or "duckdb", table=table or "cases")
    if output:
        with replacing(output, inputs=[model_file]) as draft:
            draft.write_bytes(f"{rendering}\n".encode())
    elif format in ("text", "flat"):
        show(rendering)
    else:
        emit(rendering)
