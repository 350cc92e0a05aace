"""Time and peak memory of each command on each source, as ratios to a peer in the same run.

    python benchmarks/speed.py --rows 10000000 --only 'fit * large' 'predict*'

Each figure is the median of a few whole processes, ours and the peer's in turn, with the kernels
already compiled. The times of `estimator predict` are the call's alone. The tables come from
`planted.py`.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from memory import Peak

HERE = Path(__file__).resolve().parent
SMALL_ROWS = 10_000
PREDICTED_ROWS = 1_000_000
SOURCES = {"parquet": ".parquet", "folder": ".parts", "csv": ".csv", "duckdb": ".duckdb"}

Command = tuple[str, ...]
"""The arguments of a Python process. It is run in the folder of the tables."""

IMPORT: Command = ("-c", "import pandas, sklearn.tree")


class Line(NamedTuple):
    name: str
    ours: Command
    peer_name: str
    peer: Command


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def dido(arguments: str) -> Command:
    return ("-m", "dido_mine", *arguments.split())


def job(arguments: str) -> Command:
    return (str(HERE / "jobs.py"), *arguments.split())


def fit(source: str) -> Command:
    return dido(f"fit {source} --target outcome")


def lines(large_rows: int) -> Iterator[Line]:
    yield Line("help", dido("--help"), "import pandas, sklearn", IMPORT)
    for form in ("text", "sql"):
        ours = dido(f"export model.json --format {form}")
        yield Line(f"export {form}", ours, "import pandas, sklearn", IMPORT)
    for size, n_rows in (("small", SMALL_ROWS), ("large", large_rows)):
        yield from _fits(size, n_rows)
        for source, suffix in SOURCES.items():
            output = "out.csv" if source == "csv" else "out.parquet"
            ours = dido(f"predict model.json {n_rows}{suffix} -o {output}")
            copy = job(f"duckdb_copy {n_rows}{suffix} {output}")
            yield Line(f"predict {source} {size}", ours, "DuckDB's copy", copy)
    for size, n_rows in (("one", 1), ("million", PREDICTED_ROWS)):
        given = f"model.json {SMALL_ROWS}.parquet {n_rows}"
        ours, tree = job(f"predict_estimator {given}"), job(f"predict_tree {given}")
        yield Line(f"estimator predict {size}", ours, "sklearn encoder and tree", tree)


def _fits(size: str, n_rows: int) -> Iterator[Line]:
    parquet = f"{n_rows}.parquet"
    fits = {source: fit(f"{n_rows}{suffix}") for source, suffix in SOURCES.items()}
    fits |= {door: job(f"fit_{door} {parquet}") for door in ("frame", "estimator")}
    for source, ours in fits.items():
        if size == "small":
            peer = "import pandas, sklearn", IMPORT
        else:
            peer = (
                "DuckDB's read",
                job(f"duckdb_read {n_rows}.{'csv' if source == 'csv' else 'parquet'}"),
            )
        yield Line(f"fit {source} {size}", ours, *peer)
    if size == "large":
        boosting = job(f"lightgbm_round {parquet}")
        yield Line("fit against LightGBM", fit(parquet), "one LightGBM round", boosting)


def make(name: str, folder: Path) -> None:
    """Write the input that an argument names, if it names one that is not there yet."""
    stem, suffix = Path(name).stem, Path(name).suffix
    if (folder / name).exists():
        return
    if name == "model.json":
        run((*fit(f"{SMALL_ROWS}.parquet"), f"--output={name}"), folder)
    elif stem.isdecimal() and suffix == ".parquet":
        run((str(HERE / "planted.py"), f"--rows={stem}", "--", f"./{name}"), folder)
    elif stem.isdecimal() and suffix in SOURCES.values():
        run(job(f"convert {stem}.parquet ./{name}"), folder)


def run(command: Command, folder: Path) -> Cost:
    for argument in command:
        if argument == Path(argument).name:
            make(argument, folder)
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *command], cwd=folder, stdout=subprocess.PIPE) as child:
        peak = Peak(child.pid)
        printed, _ = child.communicate()
    seconds = time.perf_counter() - start
    if child.returncode:
        sys.exit(f"Failed: python {' '.join(command)}")
    if printed.startswith(b"seconds "):
        seconds = float(printed.split()[1])
    return Cost(seconds, peak.megabytes)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=1_000_000, help="the rows of a large table")
    parser.add_argument("--only", nargs="+", default=["*"], help="patterns of the lines to run")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    every = list(lines(options.rows))
    chosen = [line for line in every if any(fnmatchcase(line.name, p) for p in options.only)]
    if not chosen:
        parser.error(f"no line matches. The lines are: {', '.join(line.name for line in every)}")

    print("| Line | Seconds | Peak MB | Peer | Its seconds | Its peak MB | Ratio of times |")
    print("|---|--:|--:|---|--:|--:|--:|")
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        make("model.json", folder)  # This also compiles the kernels.
        for line in chosen:
            pairs = [
                (run(line.ours, folder), run(line.peer, folder)) for _ in range(options.repeats)
            ]
            ours, peer = map(_median, zip(*pairs, strict=True))
            cells = [line.name, *_cells(ours), line.peer_name, *_cells(peer)]
            print(f"| {' | '.join(cells)} | {ours.seconds / peer.seconds:.2f} |", flush=True)


def _median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(median, zip(*costs, strict=True)))


def _cells(cost: Cost) -> tuple[str, str]:
    return f"{cost.seconds:.3g}", f"{cost.megabytes:,.0f}"


if __name__ == "__main__":
    main()
