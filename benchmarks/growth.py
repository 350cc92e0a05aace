"""How each command's time and memory grow at ten times the columns, outcomes, categories or rules.

    python benchmarks/growth.py [--only columns rules]

Each command runs at a usual size and at ten times that. Its growth stands beside that of its
input and output together, which it should not exceed.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from speed import Command, dido, job, run

USUAL = {"columns": 500, "outcomes": 100, "categories": 2_000, "rules": 100, "both": 100}
"""`both` grows the rules and the outcomes at once, and so the model a hundred times."""


def commands(what: str, name: str) -> dict[str, Command]:
    model = f"{name}.json"
    lines = {}
    if what not in ("rules", "both"):
        lines["fit csv"] = f"fit {name}.csv --target outcome -o {name}.csv.json"
        lines["fit parquet"] = f"fit {name}.parquet --target outcome -o {model}"
    lines |= {
        "predict csv": f"predict {model} {name}.csv -o {name}.out.csv",
        "predict csv to parquet": f"predict {model} {name}.csv -o {name}.csv.parquet",
        "predict parquet": f"predict {model} {name}.parquet -o {name}.out.parquet",
        "evaluate": f"evaluate {model} {name}.parquet",
    }
    for form in ("text", "csv", "sql", "python", "html"):
        lines[f"export {form}"] = f"export {model} --format {form} -o {name}.out-{form}"
    return {label: dido(line) for label, line in lines.items()}


def n_bytes(command: Command, folder: Path) -> int:
    """Of the files that a command read and wrote."""
    return sum((folder / word).stat().st_size for word in command if (folder / word).is_file())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=USUAL, default=list(USUAL))
    print("| Ten times the | Command | Seconds | Peak MB | Time grew | Memory grew | Files grew |")
    print("|---|---|--:|--:|--:|--:|--:|")
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for what in parser.parse_args().only:
            sizes = (USUAL[what], 10 * USUAL[what])
            for size in sizes:
                run(job(f"grown {what} {size}"), folder)
            usual, large = (commands(what, f"{what}{size}") for size in sizes)
            for label in usual:
                before, after = run(usual[label], folder), run(large[label], folder)
                files = n_bytes(large[label], folder) / n_bytes(usual[label], folder)
                growth = (after.seconds / before.seconds, after.megabytes / before.megabytes, files)
                cells = [what, label, f"{after.seconds:.3g}", f"{after.megabytes:,.0f}"]
                print(
                    f"| {' | '.join([*cells, *(f'{each:.1f}' for each in growth)])} |", flush=True
                )


if __name__ == "__main__":
    main()
