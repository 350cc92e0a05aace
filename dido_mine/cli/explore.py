"""`dido-mine explore`: learn one of the built-in worlds by experiment, and print the theory."""

from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from typer import Argument, BadParameter, Option

from dido_mine.cli.options import AsJson, with_options
from dido_mine.cli.terminal import announcing_compilation, emit_json, progress, show
from dido_mine.formatting import percent
from dido_mine.options import ExploreOptions
from dido_mine.outputs import check_output, write_text

WorldName = Literal[
    "adventure", "conjunction", "disjunction", "noise", "xor", "multiplexer", "random", "change"
]
WORLDS_WITH = {"noise": ("noise",), "terms": ("conjunction", "disjunction", "random")}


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

    from dido_mine.exploration.explore import explore
    from dido_mine.exploration.worlds import WORLDS, Curves

    if plot:
        check_output(plot)
    # Made here, so that a bad seed is refused before a world is built from it.
    checked = ExploreOptions(None, **options)
    world = WORLDS[name](checked.seed, **given)
    curves = Curves(world)
    with progress("Experimenting"), announcing_compilation():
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
