"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file saved by fit -o.")]
Source = Annotated[
    str,
    Argument(
        metavar="SOURCE",
        help="A CSV, Parquet, Excel or DuckDB file, a folder, a glob, or a server's address.",
    ),
]
TableName = Annotated[
    str | None, Option("--table", metavar="NAME", help="A table or view, or an Excel sheet.")
]
Query = Annotated[
    str | None, Option("--query", metavar="SQL", help="A SELECT to read instead of a table.")
]
Where = Annotated[
    str | None, Option("--where", metavar="SQL", help="Read only the rows that satisfy this.")
]
NoHeader = Annotated[
    bool, Option("--no-header", help="The first line of a text file is a row, not names.")
]
Encoding = Annotated[
    str | None,
    Option(
        "--encoding",
        metavar="NAME",
        help="Of a text file that is not in UTF-8, UTF-16 or Windows-1252.",
    ),
]
