"""Error against size, a dot a table, as ratios to one peer.

    python benchmarks/plot.py results.csv --peer c50py -o docs/error-against-size.svg

Give further files to add peers that were measured elsewhere on the same folds. Each needs the
columns table, learner, error and conditions.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.ticker import NullFormatter

from accuracy import OFFSETS

COLOURS = ("#1f6fb2", "#d9822b", "#7a7a7a", "#3a9b5c")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", nargs="+")
    parser.add_argument("--peer", required=True)
    parser.add_argument("--show", nargs="+", default=["dido", "cart-cv"])
    parser.add_argument("-o", "--output", required=True)
    options = parser.parse_args()

    results = pd.concat(map(pd.read_csv, options.results)).set_index(["learner", "table"])
    figures = results[["conditions", "error"]] + pd.Series(OFFSETS)[["conditions", "error"]]
    plt.rcParams["svg.fonttype"] = "none"
    _, axes = plt.subplots(figsize=(7.5, 4.6), layout="constrained")
    for name, colour in zip(options.show, COLOURS, strict=False):
        ratios = (figures.loc[name] / figures.loc[options.peer]).dropna()
        size, error = np.exp(np.log(ratios).mean())
        axes.scatter(ratios["conditions"], ratios["error"].clip(0.3, 3), 14, colour, alpha=0.5)
        label = f"{name}: {error:.2f} of the error, {size:.2f} of the conditions"
        axes.scatter(
            size, error, 130, colour, marker="D", edgecolors="white", label=label, zorder=3
        )
    axes.axhline(1, color="black", linewidth=0.6)
    axes.axvline(1, color="black", linewidth=0.6)
    axes.set(xscale="log", yscale="log", xlabel=f"Conditions, as a ratio to {options.peer}")
    axes.set_ylabel(f"Error, as a ratio to {options.peer} (clipped to 0.3-3)")
    axes.set_yticks([0.3, 0.5, 0.7, 1, 1.5, 2, 3], ["0.3", "0.5", "0.7", "1", "1.5", "2", "3"])
    axes.set_xticks([0.01, 0.1, 1], ["0.01", "0.1", "1"])
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.legend(loc="upper left", title="Geometric means (a dot is one table)")
    plt.savefig(options.output, metadata={"Date": None} if options.output.endswith("svg") else {})


if __name__ == "__main__":
    main()
