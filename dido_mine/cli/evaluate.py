"""`dido-mine evaluate`: see whether a saved model's rules hold on other rows."""

import json
from typing import Annotated

from typer import Exit, Option

from dido_mine.cli.options import Encoding, ModelFile, NoHeader, Query, Source, TableName, Where
from dido_mine.cli.terminal import emit, progress, show

SHIFTED = 3
"""An exit status of its own, so that a scheduled job can tell a shift from a failure."""


def evaluate(
    model_file: ModelFile,
    source: Source,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Break each rule down by this column.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of text.")] = False,
    fail_on_shift: Annotated[
        bool,
        Option(
            "--fail-on-shift", help=f"Exit with status {SHIFTED} if a rule or a column has shifted."
        ),
    ] = False,
    table: TableName = None,
    query: Query = None,
    where: Where = None,
    no_header: NoHeader = False,
    encoding: Encoding = None,
) -> None:
    """Check whether each rule still holds on other rows.

    Example: dido-mine evaluate model.json later.parquet --by year
    """
    from dido_mine.model import load

    model = load(model_file)
    with progress("Counting"):
        result = model.evaluate(
            source,
            by=by,
            table=table,
            query=query,
            where=where,
            header=not no_header,
            encoding=encoding,
        )
    if as_json:
        emit(json.dumps(result.to_dict(), indent=2))
    else:
        show(str(result))
    if fail_on_shift and (result.shifted or result.shifted_columns):
        raise Exit(SHIFTED)
