"""Brier score against rows drawn: by curiosity, uniformly, and evenly by outcome.

    python benchmarks/curiosity.py TABLE.parquet... --target outcome -o curves.svg

Every fifth row is tested. Each point is the mean of several seeds.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from dido_mine import DidoClassifier


def by_outcome(X: pd.DataFrame, y: np.ndarray, n_rows: int, seed: int) -> DidoClassifier:
    """The same learner on as even a share of each outcome as there is, weighted back."""
    _, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    quotas = np.arange(n_rows + 1)
    quota = quotas[np.minimum(sizes[:, None], quotas).sum(axis=0) <= n_rows].max()
    ranks = pd.Series(np.random.default_rng(seed).random(len(y))).groupby(codes).rank()
    drawn = ranks.to_numpy() <= quota
    weights = (sizes / np.minimum(sizes, quota))[codes[drawn]]
    model = DidoClassifier(None, random_state=seed)
    return model.fit(X[drawn], y[drawn], sample_weight=weights / weights.mean())


def brier(table: pd.DataFrame, target: str, sampling: str, n_rows: int, seed: int) -> float:
    tested = np.arange(len(table)) % 5 == 0
    X, y = table.drop(columns=target), table[target].to_numpy(str)
    if sampling == "by outcome":
        model = by_outcome(X[~tested], y[~tested], n_rows, seed)
    else:
        model = DidoClassifier(None, max_rows=n_rows, sampling=sampling, random_state=seed)
        model.fit(X[~tested], y[~tested])
    happened = y[tested, None] == model.classes_
    squares = ((model.predict_proba(X[tested]) - happened) ** 2).sum(axis=1)
    return (squares + ~happened.any(axis=1)).mean()


def plot(results: pd.DataFrame, path: Path) -> None:
    tables = results.groupby("table")
    plt.rcParams["svg.fonttype"] = "none"
    n_lines = -(-len(tables) // 4)
    figure, grid = plt.subplots(n_lines, 4, figsize=(10, 2.3 * n_lines), layout="constrained")
    for axes in grid.flat:
        axes.set_visible(False)
    for axes, (name, rows) in zip(grid.flat, tables, strict=False):
        curves = rows.pivot(index="rows", columns="sampling", values="brier")
        axes.plot(curves, marker="o", markersize=3, label=curves.columns)
        axes.set(title=name, xscale="log", visible=True)
        axes.set_xticks(curves.index, [f"{n // 1000}k" for n in curves.index])
        axes.minorticks_off()
    figure.legend(*grid.flat[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.supxlabel("Most rows drawn")
    figure.supylabel("Brier score (lower is better)")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("--target", default="outcome")
    parser.add_argument("--rows", type=int, nargs="+", default=[3_000, 8_000, 24_000])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--samplings", nargs="+", default=["curiosity", "uniform", "by outcome"])
    parser.add_argument("-o", "--output", type=Path, help="where to draw the curves")
    options = parser.parse_args()

    found = []
    for path in options.tables:
        table = pd.read_parquet(path)
        for n_rows in options.rows:
            scores = {
                sampling: np.mean(
                    [brier(table, options.target, sampling, n_rows, s) for s in options.seeds]
                )
                for sampling in options.samplings
            }
            print(path.stem, n_rows, *(f"{k} {v:.5f}" for k, v in scores.items()), flush=True)
            found += [(path.stem, n_rows, *score) for score in scores.items()]
    if options.output:
        plot(pd.DataFrame(found, columns=["table", "rows", "sampling", "brier"]), options.output)


if __name__ == "__main__":
    main()
