"""Error, size and fitting time against other learners, on a folder of Parquet tables.

    python benchmarks/accuracy.py TABLES --target outcome -o results.csv

Rows should be shuffled: a row's fold is its position modulo 5. Tables of under 10,000 rows run
all five folds, larger ones the first. Figures are geometric means of ratios, ours over the peer's.
"""

import argparse
import multiprocessing
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from learners import LEARNERS

OFFSETS = {"error": 0.005, "conditions": 1.0, "seconds": 0.0}
"""Added before taking ratios, so that no zero decides a mean."""


def one_fold(name: str, table: pd.DataFrame, target: str, fold: int, results) -> None:
    warnings.simplefilter("ignore")
    learner, tested = LEARNERS[name], np.arange(len(table)) % 5 == fold
    X, y = table.drop(columns=target), table[target].to_numpy(str)
    train = X[~tested].reset_index(drop=True), y[~tested]
    if name.startswith("dido"):
        # Loading the compiled search is paid once in a process, as the peers' imports are.
        learner.build().fit(np.arange(900.0).reshape(-1, 3), np.arange(300) % 100 < 50)
    start = time.perf_counter()
    results.send(None)
    model = learner.build().fit(*train)
    results.send(time.perf_counter() - start)
    results.send(((model.predict(X[tested]) != y[tested]).mean(), learner.n_conditions(model)))


def measure(name: str, table: pd.DataFrame, target: str, n_folds: int, limit: float) -> dict:
    """Each fit has its own process, to be stopped at the limit. That then counts as its time."""
    found = []
    for fold in range(n_folds):
        ours, theirs = multiprocessing.Pipe()
        arguments = (name, table, target, fold, theirs)
        child = multiprocessing.Process(target=one_fold, args=arguments)
        child.start()
        theirs.close()
        try:
            ours.recv()
            if not ours.poll(limit):
                return {"seconds": limit, "stopped": True}
            seconds, (error, conditions) = ours.recv(), ours.recv()
        except EOFError:  # The learner failed on this table, and has printed why.
            return {}
        finally:
            child.kill()
            child.join()
        found.append({"error": error, "conditions": conditions, "seconds": seconds})
    return pd.DataFrame(found).mean().to_dict()


def ratios(results: pd.DataFrame) -> pd.DataFrame:
    by_learner = {name: rows.set_index("table") for name, rows in results.groupby("learner")}
    summary = {}
    for name, peer in by_learner.items():
        if not name.startswith("dido"):
            ours = by_learner["dido" + "".join(name.partition("@")[1:])]
            summary[name] = {"tables": len(peer), "stopped": peer["stopped"].notna().sum()}
            for figure, offset in OFFSETS.items():
                ratio = (ours[figure] + offset) / (peer[figure] + offset)
                summary[name][figure] = np.exp(np.log(ratio).mean())
    return pd.DataFrame(summary).T.round(3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", type=Path)
    parser.add_argument("--target", default="outcome")
    parser.add_argument("--learners", nargs="+", default=list(LEARNERS), choices=LEARNERS)
    parser.add_argument("--folds", type=int, default=5, help="the most folds to run")
    parser.add_argument("--limit", type=float, default=600, help="seconds until a fit is stopped")
    parser.add_argument("-o", "--output", type=Path, default=Path("results.csv"))
    options = parser.parse_args()

    rows = []
    for path in sorted(options.tables.glob("*.parquet")):
        table = pd.read_parquet(path)
        n_folds = min(options.folds, 5 if len(table) < 10_000 else 1)
        for name in dict.fromkeys(["dido", *options.learners]):
            if LEARNERS[name].two_outcomes_only and table[options.target].nunique() > 2:
                continue
            if found := measure(name, table, options.target, n_folds, options.limit):
                rows.append({"table": path.stem, "learner": name, **found})
                print(rows[-1], flush=True)
    results = pd.DataFrame(rows, columns=["table", "learner", *OFFSETS, "stopped"])
    results.to_csv(options.output, index=False)
    print(ratios(results))


if __name__ == "__main__":
    main()
