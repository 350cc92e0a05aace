"""What chosen labels are worth against random ones, on a folder of Parquet tables.

    python benchmarks/labels.py TABLES --target outcome --seeds 1 -o labels.svg

Of each table's first 12,000 rows, every fifth is the test and the rest are the pool. Errors are
geometric means over the tables, after adding 0.005.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from dido_mine import Labeller, fit
from dido_mine.export.pictures import GUIDE, ORANGE, Axis, Dot, Series, plot, side_by_side, ticks

BATCH = 30
CHOSEN, RANDOM = (60, 120, 210, 300), (60, 120, 210, 300, 600, 1_200)


def measure(table: pd.DataFrame, target: str, seed: int) -> dict:
    table = table.astype({target: str})
    test, pool = table.iloc[::5], table.drop(table.index[::5])
    labeller, found = Labeller(pool.drop(columns=target), seed=seed), {}
    for n_labels in range(BATCH, CHOSEN[-1] + 1, BATCH):
        start = time.perf_counter()
        labeller.tell(pool.loc[labeller.ask(BATCH).index, target])
        if n_labels in CHOSEN:
            model, seconds = labeller.model, time.perf_counter() - start
            found[f"chosen {n_labels}"] = error = (model.predict(test) != test[target]).mean()
    for n_labels in RANDOM:
        rows = pool.sample(min(n_labels, len(pool)), random_state=seed)
        guess = rows[target].iloc[0]
        if rows[target].nunique() > 1:
            words = list(rows.select_dtypes(exclude=["number", "datetime"]))
            guess = fit(rows, target, holdout=0, ladder=False, categorical=words).predict(test)
        found[f"random {n_labels}"] = (guess != test[target]).mean()
    start = time.perf_counter()
    fit(pool, target)
    low, high = (model.summary.measures[f"accuracy_{end}"] for end in ("low", "high"))
    return found | {
        "round over fit": seconds / (time.perf_counter() - start),
        "covers": low <= 1 - error <= high,
        "width": high - low,
        "conditions": model.n_conditions,
    }


def picture(errors: pd.Series) -> str:
    chosen, random = (
        [(n, 100 * errors[f"{name} {n}"]) for n in sizes]
        for name, sizes in (("chosen", CHOSEN), ("random", RANDOM))
    )
    x, y = (
        Axis("Labels", range(0, RANDOM[-1] + 1, 300)),
        Axis("Error", ticks(100 * errors.max()), "%"),
    )
    dots = [Dot(chosen[-1], "chosen", ORANGE), Dot(random[-2], "random")]
    lines = [Series(chosen, f'stroke="{ORANGE}" stroke-width="1.8"'), Series(random, GUIDE)]
    return side_by_side("Error against labels", [plot(x, y, lines, dots)])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tables", type=Path)
    parser.add_argument("--target", default="outcome")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("-o", "--output", type=Path, default=Path("labels.svg"))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    runs = pd.DataFrame(
        {
            (path.stem, seed): measure(table.iloc[:12_000], options.target, seed)
            for path in sorted(options.tables.glob("*.parquet"))
            if len(table := pd.read_parquet(path)) >= 2_000
            for seed in range(options.seeds)
        }
    ).T.astype(float)
    by_table = runs.groupby(level=0).mean()
    errors = np.exp(np.log(by_table.filter(regex="chosen|random") + 0.005).mean())
    print(by_table.round(3).to_string(), errors.round(4).to_string(), sep="\n")
    print(runs[["round over fit", "width", "conditions"]].median().to_string())
    print(f"The range covers the truth in {runs['covers'].mean():.0%} of {len(runs)} runs.")
    options.output.write_text(picture(errors), "utf-8")


if __name__ == "__main__":
    main()
