"""The commands. Each parses its line, calls the library and prints."""

import shlex
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import click
from click import BadParameter

from dido_connectors.errors import DidoError, find_name, listed
from dido_mine import __version__
from dido_mine.cli.parameters import Argument, Command, declared, file_option, flag, option
from dido_mine.cli.terminal import (
    emit,
    emit_json,
    printed_file,
    progress,
    remark,
    show,
    text_width,
)
from dido_mine.formatting import WIDTH, percent, plural, printable, quoted
from dido_mine.options import ExploreOptions, FindOptions, FitOptions, Format, SourceOptions
from dido_mine.outputs import check_output, write_text
lazy from dido_connectors.sources import find_files
lazy from dido_mine.api import fit_with, read_rules
lazy from dido_mine.data.table import open_domain
lazy from dido_mine.exploration.labelling.command import label_round
lazy from dido_mine.exploration.theory import explore as explore_domain
lazy from dido_mine.exploration.worlds import WORLDS, Curves
lazy from dido_mine.export.text import as_dict, paragraph
lazy from dido_mine.learn.settings import Settings
lazy from dido_mine.model import load
lazy from dido_mine.predicting.command import check_outside, write_predictions

MODEL = Argument("model_file", "MODEL", "A file saved by fit -o.", Path)
SOURCE = Argument(
    "source",
    "SOURCE",
    "A file such as CSV, Parquet or Excel, a folder, a glob, a server's address, or -.",
)
VERBOSE = flag("-v --verbose", "Also print other sizes, and how the rows were drawn.")
AS_JSON = flag("--json as_json", "Print JSON instead of text.")
SAVED = file_option("-o --output", "Save the model here.", "MODEL")
REPORT = file_option("--report", "Write a report here, as one HTML page.")
DRY_RUN = flag("--dry-run", "Show how the columns are read, and learn nothing.")
LEARNING = SOURCE, SAVED, REPORT, AS_JSON, VERBOSE, DRY_RUN
READING = declared(SourceOptions, without=["key"])

WORLD_NAMES = (
    "adventure",
    "conjunction",
    "disjunction",
    "noise",
    "xor",
    "multiplexer",
    "random",
    "change",
)
WORLDS_WITH = {"noise": ("noise",), "terms": ("conjunction", "disjunction", "random")}
FORMATS_BY_SUFFIX: dict[str, Format] = {
    ".csv": "csv",
    ".md": "markdown",
    ".sql": "sql",
    ".py": "python",
    ".dot": "dot",
    ".svg": "svg",
    ".html": "html",
}
SHIFTED = 3
"""An exit status of its own, so that a scheduled job can tell a shift from a failure."""


class _Commands(click.Group):
    """Listed in the order of their use, and found by name as columns are."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        try:
            return self.commands[find_name(cmd_name, self.commands, "command")]
        except DidoError as error:
            raise click.UsageError(str(error)) from error


@click.group(cls=_Commands)
@click.version_option(__version__, message="dido-mine %(version)s")
def app() -> None:
    """Turn a table of cases into a few rules a person can read."""


def command(*parameters: click.Parameter) -> Callable[[Callable[..., None]], Command]:
    return app.command(cls=Command, params=list(parameters))  # type: ignore[return-value]


@command(*LEARNING, *declared(FitOptions))
def fit(**given: Any) -> None:
    """Learn rules from a table and print them.

    Example: dido-mine fit cases.parquet --target outcome -o model.json
    """
    _learn(FitOptions, **given)


@command(*LEARNING, *declared(FindOptions, without=FindOptions.UNUSED))
def find(**given: Any) -> None:
    """List the riskiest rows' rules, each of which can be quoted alone.

    Example: dido-mine find loans.csv --target status --min-rate 65% --max-share 15%
    """
    _learn(FindOptions, **given)


def _learn(
    declaration: type[FitOptions],
    output: Path | None,
    report: Path | None,
    as_json: bool,
    verbose: bool,
    dry_run: bool,
    **given: Any,
) -> None:
    options = declaration(**given)
    if dry_run:
        _show_schema(replace(options, holdout=0), as_json)
        return

    # Checked first, so that a bad path does not cost a whole fit.
    files = [
        check_output(file, [*find_files(options.source), *filter(None, [options.rules])])
        for file in (output, report)
        if file
    ]
    if len(set(files)) < len(files):
        raise BadParameter("--output and --report need different files.")
    shows_ladder = bool(output or report or as_json or verbose)
    with progress("Reading the table") as tell:
        model = fit_with(replace(options, progress=tell, ladder=shows_ladder), Settings())
    if output:
        model.save(output)
    if report:
        write_text(report, f"{model.export('html')}\n")

    if as_json:
        emit_json(as_dict(model.summary))
        return
    show(model.export(width=text_width(), verbose=verbose))
    if report:
        show(f"Wrote the report to {printable(str(report))}.")
    if output:
        path = printable(shlex.quote(str(output)))
        show(f"Saved {path}. Next: dido-mine export {path} --format sql")


def _show_schema(options: FitOptions, as_json: bool) -> None:
    with progress("Reading the table"), open_domain(options, read_rules(options.rules)) as domain:
        schema, n_rows = domain.schema, domain.n_rows
        outcomes = () if schema.is_averaged else domain.strata
    uses, target = {column.name: column.use for column in schema.features}, schema.target.name
    if as_json:
        counts = {"target": target, "outcomes": outcomes, "n_rows": n_rows}
        emit_json(counts | {"columns": uses, "notes": schema.notes})
        return
    kind = (
        f"The outcomes are {listed(map(str, outcomes))}" if outcomes else "The target is averaged"
    )
    opening = f"{n_rows:,} rows. {kind}."
    lines = [f"{use:<18}  {quoted(name)}" for name, use in (uses | {target: "target"}).items()]
    show("\n".join([*map(printable, (opening, *schema.notes)), "", *lines]))


LABEL_OPTIONS = ("use", "ignore", "keep", "categorical", "numeric", "max_conditions", "seed")


@command(
    SOURCE,
    option("--target", "COLUMN", "The column for each row's class.", required=True),
    file_option("--labels", "The CSV file to fill in. The first round makes it.", required=True),
    option(
        "-n n_rows",
        "N",
        "The rows to add.",
        type=click.IntRange(0, 10_000),
        default=30,
        show_default=True,
    ),
    SAVED,
    option(
        "--key",
        "COLUMN",
        "Know rows by this, not by their cells. Give it each round.",
        multiple=True,
    ),
    *READING,
    *declared(FitOptions, only=LABEL_OPTIONS),
)
def label(
    source: str, target: str, labels: Path, n_rows: int, output: Path | None, **options: Any
) -> None:
    """Learn from the labels so far, and add the next rows worth labelling.

    Fill in the target column of the file. To skip a row, leave it empty or write ?. Leave
    dido_row and dido_pick as they are, and delete no rows.

    Example: dido-mine label claims.csv --target fraud --labels labels.csv
    """
    asked, sources = FitOptions(source, target, **options), find_files(source)
    file = check_output(labels, sources)
    if output and check_output(output, sources) == file:
        raise BadParameter("--output and --labels need different files.")
    with progress("Choosing rows"):
        model, n_added, n_waiting, notes = label_round(asked, labels.expanduser(), n_rows)
    if model:
        show(f"{model.export(width=text_width())}\n")
    for line in paragraph(map(printable, notes), text_width()):
        show(line)
    path, target = printable(str(labels)), quoted(target)
    if n_added:
        show(
            f"Added {plural(n_added, 'row')} to {path}. Fill in {target} there, and run this again."
        )
    elif n_rows:
        show(f"Every row has been asked about, so none was added to {path}.")
    if n_waiting:
        show(f"Still without a label: {plural(n_waiting, 'earlier row')}.")
    if output and model:
        model.save(output)
    if output:
        show(
            f"Saved {printable(str(output))}." if model else "No labels yet, so no model was saved."
        )


@command(
    MODEL,
    SOURCE,
    file_option("-o --output", "Write a .csv or .parquet file, not print CSV."),
    flag("--explain", "Add dido_why: the deciding rule's whole definition."),
    *READING,
)
def predict(
    model_file: Path, source: str, output: Path | None, explain: bool, **options: Any
) -> None:
    """Copy a table, adding each row's prediction, rule and rates.

    Example: dido-mine predict model.json cases.parquet -o scored.csv
    """
    model = load(model_file)
    is_printed = output is None or str(output) == "-"
    if output and not is_printed:
        check_output(output, inputs=[model_file])
        check_outside(output, source)
    with printed_file("scored.csv") if is_printed or not output else nullcontext(output) as path:
        with progress("Predicting"):
            n_rows, notes = write_predictions(model, source, path, explain, **options)
        for note in notes:
            remark(printable(note))
    if not is_printed:
        show(f"Wrote {n_rows:,} rows to {printable(str(output))}.")


@command(
    MODEL,
    SOURCE,
    option("--by", "COLUMN", "Break each rule down by this column."),
    file_option("--against", "Show who is newly flagged and cleared, against this model.", "MODEL"),
    REPORT,
    AS_JSON,
    flag("--fail-on-shift", f"Exit with status {SHIFTED} if anything has shifted."),
    *READING,
)
def evaluate(
    model_file: Path,
    source: str,
    by: str | None,
    against: Path | None,
    report: Path | None,
    as_json: bool,
    fail_on_shift: bool,
    **options: Any,
) -> None:
    """Check whether other rows, and their outcomes, are as the rules expect.

    Example: dido-mine evaluate model.json later.parquet --by year
    """
    model, other = load(model_file), load(against) if against else None
    if report:
        check_output(report, [model_file, against or model_file, *find_files(source)])
    with progress("Counting"):
        result = model.evaluate(source, by=by, against=other, **options)
    if report:
        write_text(report, f"{result.as_html()}\n")
    if as_json:
        emit_json(result.to_dict())
    else:
        show(result.as_text(text_width()))
        if report:
            show(f"Wrote the report to {printable(str(report))}.")
    if fail_on_shift and result.has_shifted:
        click.get_current_context().exit(SHIFTED)


@command(
    MODEL,
    option(
        "--format",
        "",
        "Rules to read, a table of them, code, a graph, or the report. By default, what the name "
        "of the output suggests, or else text.",
        type=click.Choice(get_args(Format)),
    ),
    file_option("-o --output", "Write here instead of printing."),
    option("--dialect", "NAME", "For sql: duckdb (default), postgres, sqlite..."),
    option("--table --from", "TABLE", "For sql: the table (default: cases)."),
    VERBOSE,
)
def export(
    model_file: Path,
    format: Format | None,
    output: Path | None,
    dialect: str | None,
    table: str | None,
    verbose: bool,
) -> None:
    """Write a model's rules as text, a table, SQL, Python or a picture.

    Example: dido-mine export model.json --format sql --dialect postgres
    """
    format = format or FORMATS_BY_SUFFIX.get(output.suffix.lower() if output else "", "text")
    if format not in ("sql", "html") and (dialect or table):
        raise BadParameter("--dialect and --table need --format sql or html.")

    rendering = load(model_file).export(
        format,
        dialect=dialect or "duckdb",
        table=table or "cases",
        width=WIDTH if output else text_width(),
        verbose=verbose,
    )
    if output:
        write_text(output, f"{rendering}\n", inputs=[model_file])
    elif format in ("text", "flat"):
        show(rendering)
    else:
        emit(rendering)


@command(
    Argument("name", "WORLD", ", ".join(WORLD_NAMES), click.Choice(WORLD_NAMES)),
    option(
        "--noise", "SHARE", "For noise: the share of answers inverted (default: 0.1).", type=float
    ),
    option(
        "--terms", "N", "For conjunction, disjunction and random: the terms of a rule.", type=int
    ),
    file_option("--plot", "Draw exam score, uncertainty and error rate in an .svg file."),
    AS_JSON,
    *declared(ExploreOptions, without=["sampling"]),
)
def explore(
    name: str,
    noise: float | None,
    terms: int | None,
    plot: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Learn a built-in world by experiment and print the theory.

    Example: dido-mine explore adventure --plot run.svg
    """
    given = {key: value for key, value in (("noise", noise), ("terms", terms)) if value is not None}
    for key in given:
        if name not in WORLDS_WITH[key]:
            raise BadParameter(f"--{key} is only for {', '.join(WORLDS_WITH[key])}.")
    if plot and plot.suffix.lower() != ".svg":
        raise BadParameter("The file's name must end in .svg.", param_hint="'--plot'")

    if plot:
        check_output(plot)
    # Made here, so that a bad seed is refused before a world is built from it.
    checked = ExploreOptions(None, **options)
    world = WORLDS[name](checked.seed, **given)
    curves = Curves(world)
    with progress("Experimenting"):
        theory = explore_domain(world.domain, **options, watch=curves.add if plot else None)
    if plot:
        curves.add(theory)
        write_text(plot, curves.svg(f"{name}: {checked.method} method, seed {checked.seed}"))

    marks = world.marks(theory)
    if as_json:
        run = {"world": name, "method": checked.method, "seed": checked.seed}
        emit_json(run | {"exact": bool(marks.all()), "accuracy": marks.mean()} | theory.summary())
        return
    share = "Exact: right on all" if marks.all() else f"Right on {percent(marks.mean(), 3)}% of the"
    show(f"{theory}\n{share} {marks.size:,} possible experiments, judged by the world's laws.")
