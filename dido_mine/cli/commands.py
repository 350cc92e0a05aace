"""The commands. Each parses its line, calls the library and prints."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import MISSING, Field, replace
from inspect import Parameter, Signature, signature
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

from typer import Argument, BadParameter, Exit, Option, Typer
from typer.core import TyperCommand

from dido_connectors.errors import flag_of, listed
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
from dido_mine.options import (
    ClassWeight,
    ExploreOptions,
    FindOptions,
    FitOptions,
    Format,
    Names,
    SourceOptions,
    command_options,
)
from dido_mine.outputs import check_output, write_text

app = Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file saved by fit -o.")]
Source = Annotated[
    str,
    Argument(
        metavar="SOURCE",
        help="A file such as CSV, Parquet or Excel, a folder, a glob, a server's address, or -.",
    ),
]
Verbose = Annotated[
    bool, Option("--verbose", "-v", help="Also print other sizes, and how the rows were drawn.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON instead of text.")]

Saved = Annotated[
    Path | None, Option("--output", "-o", metavar="MODEL", help="Save the model here.")
]
Report = Annotated[
    Path | None, Option(metavar="FILE", help="Write a report here, as one HTML page.")
]
DryRun = Annotated[
    bool, Option("--dry-run", help="Show how the columns are read, and learn nothing.")
]

_Command = TypeVar("_Command", bound=Callable[..., None])

WorldName = Literal[
    "adventure", "conjunction", "disjunction", "noise", "xor", "multiplexer", "random", "change"
]
WORLDS_WITH = {"noise": ("noise",), "terms": ("conjunction", "disjunction", "random")}

OPTION_GROUPS = {
    "The question": "source target positive cut class_weight exposure versus",
    "The policy": "min_rate max_share monotone rules extend",
    "Output": "output report as_json verbose dry_run",
    "Which rows": "table query where header encoding key",
    "Which columns": "use ignore keep categorical numeric",
    "Size of the rules": "max_conditions max_rules max_rule_conditions min_rule_rows",
    "Evidence": "holdout test_where group weight stability",
    "The search": "seed effort max_rows method sampling",
}

SHIFTED = 3
"""An exit status of its own, so that a scheduled job can tell a shift from a failure."""


def with_options(declaration: Any, without: Sequence[str] = ()) -> Callable[[_Command], _Command]:
    """Add declared options to a command, which receives them in its `**options`."""

    def decorate(command: _Command) -> _Command:
        *own, _ = signature(command).parameters.values()
        added = [_parameter(f) for f in command_options(declaration) if f.name not in without]
        required_first = sorted([*own, *added], key=lambda each: each.default is not each.empty)
        keywords = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in required_first]
        vars(command)["__signature__"] = Signature(keywords)
        return command

    return decorate


def _parameter(declared: Field[Any]) -> Parameter:
    name, type_, default = declared.name, declared.type, declared.default
    metavar, help = declared.metadata["metavar"] or None, declared.metadata["help"]
    if type_ == Names:
        type_, default, help = list[str] | None, None, f"{help} May be repeated."
    parser = _PARSERS.get(name)
    option = Option(flag_of(name), metavar=metavar, help=help, parser=parser)
    if name in ("class_weight", "monotone"):
        type_, option.help = list[str] | None, f"{help} May be repeated."
    if default is True:
        option = Option(
            f"--no-{name}", help=f"Do not {help.lower()}", callback=lambda given: not given
        )
        default = False
    annotation = Annotated[str if parser else type_, option]  # type: ignore[valid-type]
    default = Parameter.empty if default is MISSING else None if default == () else default
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _cuts(text: str) -> str:
    """Left as text, since only the target's values can tell whether 2,500 is one cut or two."""
    try:
        list(map(float, text.split(",")))
    except ValueError:
        raise BadParameter(f"{text!r} is not numbers such as 5,7.5.") from None
    return text


def _cap(text: str) -> int | str | None:
    if text.lower() not in ("auto", "none") and not text.isdecimal():
        raise BadParameter(f"{text!r} is not a count, none or auto.")
    return int(text) if text.isdecimal() else None if text.lower() == "none" else "auto"


def _costs(texts: Sequence[str] | None) -> ClassWeight:
    if not texts or [text.lower() for text in texts] == ["balanced"]:
        return "balanced" if texts else None
    costs = {}
    for text in texts:
        outcome, _, number = text.rpartition("=")
        with suppress(ValueError):
            costs[outcome.strip()] = float(number)
        if not outcome.strip() or outcome.strip() not in costs:
            problem = f"{text!r} is not an outcome and a number, such as fraud=20."
            raise BadParameter(problem, param_hint="'--cost'")
    return costs


def _directions(texts: Sequence[str] | None) -> dict[str, str] | None:
    pairs = [text.rpartition("=") for text in texts or ()]
    for column, _, way in pairs:
        if not column or way.strip().lower() not in ("up", "down"):
            problem = (
                f"{column + '=' * bool(column) + way!r} is not such as income=down or debt=up."
            )
            raise BadParameter(problem, param_hint="'--monotone'")
    return {column.strip(): way.strip().lower() for column, _, way in pairs} or None


def _pair(text: str) -> tuple[str, str]:
    column, found, value = text.partition("=")
    if not (column and found):
        raise BadParameter(f"{text!r} is not a column and a value, such as arm=control.")
    return column.strip(), value.strip()


_PARSERS: dict[str, Callable[[str], Any]] = {
    "versus": _pair,
    "max_conditions": _cap,
    "cut": _cuts,
    **dict.fromkeys(["positive", "rules", "min_rate", "max_share"], str),
}
"""For the options whose types in Python the command line cannot give."""


class GroupedCommand(TyperCommand):
    """Lists its options under the headings of `OPTION_GROUPS`."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        records = {p.name: p.get_help_record(ctx) for p in self.get_params(ctx)}
        groups = {title: names.split() for title, names in OPTION_GROUPS.items()}
        groups["Output"] += sorted(records.keys() - set(chain(*groups.values())))  # Click's --help.
        for title, names in groups.items():
            with formatter.section(title):
                formatter.write_dl([records[name] for name in names if name in records])


@app.command("fit", cls=GroupedCommand)
@with_options(FitOptions)
def fit_command(
    source: Source,
    output: Saved = None,
    report: Report = None,
    as_json: AsJson = False,
    verbose: Verbose = False,
    dry_run: DryRun = False,
    **options: Any,
) -> None:
    """Learn rules from a table and print them.

    Example: dido-mine fit cases.parquet --target outcome -o model.json
    """
    options["class_weight"] = _costs(options["class_weight"])
    _learn(FitOptions(source, **options), output, report, as_json, verbose, dry_run)


@app.command("find", cls=GroupedCommand)
@with_options(FindOptions, without=FindOptions.UNUSED)
def find_command(
    source: Source,
    output: Saved = None,
    report: Report = None,
    as_json: AsJson = False,
    verbose: Verbose = False,
    dry_run: DryRun = False,
    **options: Any,
) -> None:
    """List the riskiest rows' rules, each of which can be quoted alone.

    Example: dido-mine find loans.csv --target status --min-rate 65% --max-share 15%
    """
    options["monotone"] = _directions(options["monotone"])
    _learn(FindOptions(source, **options), output, report, as_json, verbose, dry_run)


def _learn(
    options: FitOptions,
    output: Path | None,
    report: Path | None,
    as_json: bool,
    verbose: bool,
    dry_run: bool,
) -> None:
    if dry_run:
        _show_schema(replace(options, holdout=0), as_json)
        return

    from dido_connectors.sources import find_files
    from dido_mine.api import fit_with
    from dido_mine.export.text import as_dict
    from dido_mine.learn.settings import Settings

    # Checked first, so that a bad path does not cost a whole fit.
    files = [
        check_output(file, [*find_files(options.source), *filter(None, [options.rules])])
        for file in (output, report)
        if file
    ]
    if len(set(files)) < len(files):
        raise BadParameter("--output and --report need different files.")
    with progress("Reading the table") as tell:
        model = fit_with(replace(options, progress=tell), Settings())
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
    from dido_mine.api import read_rules
    from dido_mine.data.table import open_domain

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


LABEL_OPTIONS = "table query where header encoding use ignore keep categorical numeric"
LABEL_OPTIONS += " max_conditions seed"


@app.command("label")
@with_options(
    FitOptions, [f.name for f in command_options(FitOptions) if f.name not in LABEL_OPTIONS.split()]
)
def label_command(
    source: Source,
    target: Annotated[str, Option(metavar="COLUMN", help="The column for each row's class.")],
    labels: Annotated[
        Path, Option(metavar="FILE", help="The CSV file to fill in. The first round makes it.")
    ],
    n_rows: Annotated[
        int, Option("-n", metavar="N", min=0, max=10_000, help="The rows to add.")
    ] = 30,
    output: Saved = None,
    key: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Know rows by this, not by their cells. Give it each round."),
    ] = None,
    **options: Any,
) -> None:
    """Learn from the labels so far, and add the next rows worth labelling.

    Fill in the target column of the file. To skip a row, leave it empty or write ?. Leave
    dido_row and dido_pick as they are, and delete no rows.

    Example: dido-mine label claims.csv --target fraud --labels labels.csv
    """
    from dido_connectors.sources import find_files
    from dido_mine.exploration.labelling.command import label_round
    from dido_mine.export.text import paragraph

    asked, sources = FitOptions(source, target, key=key or (), **options), find_files(source)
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


@app.command("predict")
@with_options(SourceOptions, without=["key"])
def predict_command(
    model_file: ModelFile,
    source: Source,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="FILE", help="Write a .csv or .parquet file, not print CSV."
        ),
    ] = None,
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


@app.command("evaluate")
@with_options(SourceOptions, without=["key"])
def evaluate_command(
    model_file: ModelFile,
    source: Source,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Break each rule down by this column.")
    ] = None,
    against: Annotated[
        Path | None,
        Option(metavar="MODEL", help="Show who is newly flagged and cleared, against this model."),
    ] = None,
    report: Report = None,
    as_json: AsJson = False,
    fail_on_shift: Annotated[
        bool,
        Option("--fail-on-shift", help=f"Exit with status {SHIFTED} if anything has shifted."),
    ] = False,
    **options: Any,
) -> None:
    """Check whether other rows, and their outcomes, are as the rules expect.

    Example: dido-mine evaluate model.json later.parquet --by year
    """
    from dido_connectors.sources import find_files
    from dido_mine.model import load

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
        raise Exit(SHIFTED)


@app.command("export")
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
    verbose: Verbose = False,
) -> None:
    """Write a model's rules as text, a table, SQL, Python or a picture.

    Example: dido-mine export model.json --format sql --dialect postgres
    """
    if format not in ("sql", "html") and (dialect or table):
        raise BadParameter("--dialect and --table need --format sql or html.")

    from dido_mine.model import load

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


@app.command("explore")
@with_options(ExploreOptions, without=["sampling"])
def explore_command(
    name: Annotated[WorldName, Argument(metavar="WORLD", help=", ".join(get_args(WorldName)))],
    noise: Annotated[
        float | None,
        Option(metavar="SHARE", help="For noise: the share of answers inverted (default: 0.1)."),
    ] = None,
    terms: Annotated[
        int | None,
        Option(metavar="N", help="For conjunction, disjunction and random: the terms of a rule."),
    ] = None,
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", help="Draw exam score, uncertainty and error rate in an .svg file."),
    ] = None,
    as_json: AsJson = False,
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

    from dido_mine.exploration.theory import explore
    from dido_mine.exploration.worlds import WORLDS, Curves

    if plot:
        check_output(plot)
    # Made here, so that a bad seed is refused before a world is built from it.
    checked = ExploreOptions(None, **options)
    world = WORLDS[name](checked.seed, **given)
    curves = Curves(world)
    with progress("Experimenting"):
        theory = explore(world.domain, **options, watch=curves.add if plot else None)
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
