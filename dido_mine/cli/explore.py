"""`dido-mine explore`: learn one of the built-in worlds by experiment, and print the theory."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from dido_mine.cli.fit import COMPILING
from dido_mine.cli.terminal import emit, progress, remark, show

WorldName = Literal[
    "adventure", "conjunction", "disjunction", "noise", "xor", "multiplexer", "random", "change"
]
WORLDS_WITH = {"noise": ("noise",), "terms": ("conjunction", "disjunction", "random")}


def explore(
    name: Annotated[
        WorldName,
        Argument(
            metavar="WORLD",
            help="adventure, conjunction, disjunction, noise, xor, multiplexer, random or change.",
        ),
    ],
    method: Annotated[
        Literal["search", "classic"],
        Option(help="Remember, search and verify, or follow the published algorithm."),
    ] = "search",
    noise: Annotated[
        float | None,
        Option(metavar="SHARE", help="For noise: the share of answers inverted (default: 0.1)."),
    ] = None,
    terms: Annotated[
        int | None,
        Option(metavar="N", help="For conjunction, disjunction and random: the terms of a rule."),
    ] = None,
    max_experiments: Annotated[
        int, Option(metavar="N", min=1, help="Stop after this many experiments.")
    ] = 1_000,
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", help="Draw exam score, uncertainty and error rate in an .svg file."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of text.")] = False,
    seed: Annotated[
        int, Option(metavar="N", min=0, help="The same seed gives the same world and run.")
    ] = 0,
) -> None:
    """Learn a built-in world by experiment and print the theory.

    Example: dido-mine explore adventure --plot run.svg
    """
    settings = _settings(name, noise=noise, terms=terms)
    if plot and plot.suffix.lower() != ".svg":
        raise BadParameter("The file's name must end in .svg.", param_hint="'--plot'")

    from dido_mine import explore as run_exploration
    from dido_mine.cli.curves import Curves
    from dido_mine.exploration.worlds import WORLDS
    from dido_mine.formatting import percent
    from dido_mine.learn.kernels.compiling import announcing
    from dido_mine.outputs import check_output, replacing

    if plot:
        check_output(plot, inputs=[])
    world = WORLDS[name](seed, **settings)
    curves = Curves(world)
    with progress("Experimenting"), announcing(lambda: remark(COMPILING)):
        theory = run_exploration(
            world.domain,
            method=method,
            seed=seed,
            max_experiments=max_experiments,
            watch=curves.add if plot else None,
        )
    if plot:
        curves.add(theory)
        with replacing(plot) as draft:
            draft.write_text(curves.svg(f"{name}: {method} method, seed {seed}"), encoding="utf-8")

    marks = world.marks(theory)
    if as_json:
        run = {"world": name, "method": method, "seed": seed}
        verdict = {"exact": bool(marks.all()), "accuracy": float(marks.mean())}
        emit(json.dumps(run | verdict | theory.summary(), indent=2))
        return
    share = "Exact: right on all" if marks.all() else f"Right on {percent(marks.mean(), 3)}% of the"
    show(f"{theory}\n{share} {marks.size:,} possible experiments, judged by the world's laws.")


def _settings(name: str, **options: Any) -> dict[str, Any]:
    given = {option: value for option, value in options.items() if value is not None}
    for option in given:
        if name not in WORLDS_WITH[option]:
            raise BadParameter(f"--{option} is only for {', '.join(WORLDS_WITH[option])}.")
    return given
