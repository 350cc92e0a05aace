"""`dido-mine fit`: learn rules, print them, and save them if asked."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from dido_connectors.errors import listed
from dido_mine.cli.options import AsJson, Source, with_options
from dido_mine.cli.terminal import announcing_compilation, emit_json, progress, show
from dido_mine.formatting import printable, quoted
from dido_mine.options import FitOptions
from dido_mine.outputs import check_output, write_text


@with_options(FitOptions)
def fit_command(
    source: Source,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="MODEL", help="Save the model here.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write a report here, as one HTML page.")
    ] = None,
    as_json: AsJson = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show how the columns are read, and learn nothing.")
    ] = False,
    **options: Any,
) -> None:
    """Learn rules from a table and print them.

    Example: dido-mine fit cases.parquet --target outcome -o model.json
    """
    if dry_run:
        _show_schema(FitOptions(source, **options), as_json)
        return

    from dido_connectors.sources import find_files
    from dido_mine.api import fit
    from dido_mine.export.tables import as_dict

    # Checked first, so that a bad path does not cost a whole fit.
    files = [check_output(file, find_files(source)) for file in (output, report) if file]
    if len(set(files)) < len(files):
        raise BadParameter("--output and --report need different files.")
    with progress("Reading the table") as tell, announcing_compilation():
        model = fit(source, **options, progress=tell)
    if output:
        model.save(output)
    if report:
        write_text(report, f"{model.export('html')}\n")

    if as_json:
        emit_json(as_dict(model.summary))
        return
    show(str(model))
    if report:
        show(f"Wrote the report to {printable(str(report))}.")
    if output:
        path = printable(shlex.quote(str(output)))
        show(f"Saved {path}. Next: dido-mine export {path} --format sql")


def _show_schema(options: FitOptions, as_json: bool) -> None:
    from dido_mine.data.table import open_domain

    with progress("Reading the table"), open_domain(options) as domain:
        schema, outcomes, n_rows = domain.schema, domain.strata, domain.n_rows
    uses, target = {column.name: column.use for column in schema.features}, schema.target.name
    if as_json:
        counts = {"target": target, "outcomes": outcomes, "n_rows": n_rows}
        emit_json(counts | {"columns": uses, "notes": schema.notes})
        return
    opening = f"{n_rows:,} rows. The outcomes are {listed(map(str, outcomes))}."
    lines = [f"{use:<18}  {quoted(name)}" for name, use in (uses | {target: "target"}).items()]
    show("\n".join([*map(printable, (opening, *schema.notes)), "", *lines]))
