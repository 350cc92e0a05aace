"""`dido-mine fit`: learn rules, print them, and save them if asked."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import BadParameter, Option

from dido_mine.cli.options import Encoding, NoHeader, Query, Source, TableName, Where
from dido_mine.cli.terminal import emit, progress, remark, show
from dido_mine.formatting import printable

COMPILING = "Compiling the search for this machine. It takes about ten seconds, once."


def fit(
    source: Source,
    target: Annotated[str, Option(metavar="COLUMN", help="The column of outcomes to predict.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="MODEL", help="Save the model here.")
    ] = None,
    report_file: Annotated[
        Path | None,
        Option("--report", metavar="FILE", help="Write a report here, as one HTML page."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of text.")] = False,
    table: TableName = None,
    query: Query = None,
    where: Where = None,
    no_header: NoHeader = False,
    encoding: Encoding = None,
    key: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="What tells a server's rows apart. May be repeated."),
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Leave a column out. May be repeated.")
    ] = None,
    categorical: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Read a column's numbers as codes. May be repeated."),
    ] = None,
    numeric: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="Read a column as numbers, and its words as missing. May be repeated.",
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Use a column that would be left out. May be repeated."),
    ] = None,
    cut: Annotated[
        str | None,
        Option(metavar="N,N...", help="Make bands of a measured target at these numbers."),
    ] = None,
    positive: Annotated[
        str | None, Option(metavar="VALUE", help="Report this outcome, against all the rest.")
    ] = None,
    weight: Annotated[
        str | None, Option(metavar="COLUMN", help="How many cases each row stands for.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show how the columns are read, and learn nothing.")
    ] = False,
    max_conditions: Annotated[
        str, Option(metavar="N|none", help="The most conditions in all; auto is 16 per outcome.")
    ] = "auto",
    max_rules: Annotated[
        int | None, Option(metavar="N", help="The most rules, counting the last ELSE.")
    ] = None,
    max_rule_conditions: Annotated[
        int | None, Option(metavar="N", help="The most conditions in one IF.")
    ] = None,
    min_rule_rows: Annotated[
        int | None, Option(metavar="N", help="The least learning rows that a rule decides.")
    ] = None,
    max_rows: Annotated[
        int | None, Option(metavar="N", help="The most rows to draw for learning.")
    ] = None,
    method: Annotated[
        Literal["search", "classic"], Option(help="Our search, or the algorithm as published.")
    ] = "search",
    sampling: Annotated[
        Literal["curiosity", "uniform"],
        Option(help="Draw more rows where the rules are unsure, or draw evenly."),
    ] = "curiosity",
    effort: Annotated[
        float, Option(metavar="FACTOR", help="Search this many times as long as usual.")
    ] = 1.0,
    holdout: Annotated[
        float, Option(metavar="SHARE", help="The share of rows set aside to judge the rules.")
    ] = 0.2,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Keep rows that share this value on one side.")
    ] = None,
    test_where: Annotated[
        str | None, Option(metavar="SQL", help="Hold out the rows that satisfy this, not a share.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same rules.")] = 0,
) -> None:
    """Learn rules from a table and print them.

    Example: dido-mine fit cases.parquet --target outcome -o model.json
    """
    cap = _cap(max_conditions)
    reading: dict[str, Any] = {
        "table": table,
        "query": query,
        "where": where,
        "header": not no_header,
        "encoding": encoding,
        "key": key or (),
    }
    uses: dict[str, Any] = {
        "ignore": [*(ignore or ()), *(key or ())],
        "categorical": categorical or (),
        "numeric": numeric or (),
        "keep": keep or (),
        "cut": _cuts(cut),
        "positive": positive,
        "weight": weight,
        "group": group,
        "test_where": test_where,
    }
    if dry_run:
        _show_schema(source, target, reading, uses, as_json)
        return

    from dido_connectors.sources import find_files
    from dido_mine import fitting
    from dido_mine.export.records import summary
    from dido_mine.learn.kernels.compiling import announcing
    from dido_mine.outputs import check_output, replacing

    # Checked first, so that a bad path does not cost a whole fit.
    files = [check_output(file, find_files(source)) for file in (output, report_file) if file]
    if len(set(files)) < len(files):
        raise BadParameter("--output and --report need different files.")
    with progress("Reading the table") as report, announcing(lambda: remark(COMPILING)):
        model = fitting.fit(
            source,
            target,
            **reading,
            **uses,
            max_conditions=cap,
            max_rules=max_rules,
            max_rule_conditions=max_rule_conditions,
            min_rule_rows=min_rule_rows,
            max_rows=max_rows,
            method=method,
            sampling=sampling,
            effort=effort,
            holdout=holdout,
            seed=seed,
            progress=report,
        )
    if output:
        model.save(output)
    if report_file:
        with replacing(report_file) as draft:
            draft.write_bytes(f"{model.export('html')}\n".encode())

    if as_json:
        emit(json.dumps(summary(model.schema, model.network, model.history), indent=2))
        return
    show(str(model))
    if report_file:
        show(f"Wrote the report to {printable(str(report_file))}.")
    if output:
        path = printable(shlex.quote(str(output)))
        show(f"Saved {path}. Next: dido-mine export {path} --format sql")


def _show_schema(
    source: str, target: str, reading: dict[str, Any], uses: dict[str, Any], as_json: bool
) -> None:
    from dido_connectors.sources import open_table
    from dido_mine.data.infer_schema import expecting_uses
    from dido_mine.data.table import prepare
    from dido_mine.export.printed import columns

    expect = expecting_uses(target, uses["categorical"], uses["numeric"], reading["query"])
    with progress("Reading the table"), open_table(source, expect=expect, **reading) as table:
        schema, domain = prepare(table, target, **uses)
    if as_json:
        emit(json.dumps(columns.summary(schema, domain.outcomes, domain.n_rows), indent=2))
    else:
        show(columns.render(schema, domain.outcomes, domain.n_rows))


def _cuts(text: str | None) -> str | tuple[()]:
    """Left as text, since only the target's values can tell whether 2,500 is one cut or two."""
    try:
        return text if text is not None and list(map(float, text.split(","))) else ()
    except ValueError:
        raise BadParameter(
            f"{text!r} is not numbers such as 5,7.5.", param_hint="'--cut'"
        ) from None


def _cap(text: str) -> int | Literal["auto"] | None:
    match text.lower():
        case "auto":
            return "auto"
        case "none":
            return None
        case digits if digits.isdecimal():
            return int(digits)
    raise BadParameter(f"{text!r} is not a count, none or auto.", param_hint="'--max-conditions'")
