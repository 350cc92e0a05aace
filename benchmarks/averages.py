"""Means, rates and differences: honesty on simulated tables, and accuracy against single trees.

python benchmarks/averages.py honesty --tables 200
python benchmarks/averages.py differences              needs EconML
python benchmarks/averages.py exposure TABLE.parquet...   with `outcome` and `exposure`
python benchmarks/averages.py large --rows 10000000    needs LightGBM
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from dido_mine import fit, load
from memory import Peak

type Random = np.random.Generator
KINDS = ("normal", "log-normal", "counts", "costs", "versus 1:1", "versus 1:9", "versus, skewed")
LEAF_SIZES = (25, 100, 400, 1600)


def cases(n_rows: int, random: Random) -> pd.DataFrame:
    table = pd.DataFrame(random.normal(size=(n_rows, 6))).add_prefix("x")
    return table.assign(region=np.char.add("r", random.integers(8, size=n_rows).astype(str)))


def truth(kind: str, table: pd.DataFrame, strength: float) -> np.ndarray:
    """Each row's true mean, rate or difference. A strength of 0 makes them all equal."""
    if kind.startswith("versus"):
        return 0.5 + strength * (
            1.5 * ((table["x0"] > 0) & (table["x1"] > -0.5)) - (table["x2"] > 1)
        )
    return np.exp(strength * (0.8 * (table["x0"] > 0.5) + 0.5 * (table["x1"] > 0)))


def simulated(kind: str, n_rows: int, strength: float, random: Random) -> tuple[pd.DataFrame, Any]:
    """A table with the target `y`, and the options that fit it."""
    table = cases(n_rows, random)
    means, skewed = truth(kind, table, strength), random.lognormal(-0.72, 1.2, n_rows)
    if kind.startswith("versus"):
        arm = random.random(n_rows) < (0.1 if "1:9" in kind else 0.5)
        level = 3 * (table["x3"] > 0) + 2 * table["x4"] + 2 * (table["x0"] > 1)
        noise = (
            (skewed - 1) * np.exp(table["x3"] > 0)
            if "skewed" in kind
            else random.normal(size=n_rows)
        )
        return table.assign(arm=arm, y=level + arm * means + noise), {"versus": ("arm", False)}
    if kind in ("counts", "costs"):
        years = random.uniform(0.05, 1, n_rows)
        counts = random.poisson(means * years * random.gamma(1, 1, n_rows) / 2)
        return table.assign(years=years, y=2 * counts * (skewed if kind == "costs" else 1)), {
            "exposure": "years"
        }
    y = means * skewed if kind == "log-normal" else means + random.normal(size=n_rows)
    return table.assign(y=y), {"numeric": ["y"]}


def trial(kind: str, seed: int) -> tuple[bool, list[bool]]:
    random = np.random.default_rng(seed)
    (noise, options), (table, _) = (simulated(kind, 3_000, s, random) for s in (0, 1))
    null, model = (fit(t, "y", ladder=False, seed=seed, **options) for t in (noise, table))
    fresh = cases(20_000, random)
    truths = pd.Series(np.asarray(truth(kind, fresh, 1))).groupby(model.apply(fresh)).mean()
    name = "difference" if kind.startswith("versus") else "mean"
    rules = model.rules().assign(truth=truths).dropna(subset=["truth", name])
    return null.n_conditions > 0, rules["truth"].between(
        rules[f"{name}_low"], rules[f"{name}_high"]
    ).tolist()


def honesty(asked: argparse.Namespace) -> None:
    print("| Kind | No true rule, yet a rule | Ranges that cover |")
    with ProcessPoolExecutor(2) as pool:
        for kind in asked.only or KINDS:
            seeds = range(asked.first_seed, asked.first_seed + asked.tables)
            false, ranges = zip(*pool.map(partial(trial, kind), seeds), strict=True)
            print(f"| {kind} | {sum(false)} | {np.concatenate(ranges).mean():.1%} |", flush=True)


def differences(asked: argparse.Namespace) -> None:
    """The peer's leaf size is the best of four on the test rows, which flatters it."""
    from econml.grf import CausalForest

    for kind in ("versus 1:1", "versus 1:9"):
        found = []
        for seed in range(6):
            random = np.random.default_rng(seed)
            (table, options), fresh = simulated(kind, 20_000, 1, random), cases(20_000, random)
            start, true = time.perf_counter(), np.asarray(truth(kind, fresh, 1))
            model = fit(table, "y", holdout=0, ladder=False, **options)
            ours = [np.mean((model.predict(fresh) - true) ** 2), time.perf_counter() - start]
            X, new = (pd.get_dummies(each[list(fresh)], dtype=float) for each in (table, fresh))
            depth, errors = max(1, int(np.ceil(np.log2(model.n_conditions + 1)))), []
            start = time.perf_counter()
            for size in LEAF_SIZES:
                whole = {
                    "max_samples": 1.0,
                    "honest": False,
                    "criterion": "het",
                    "inference": False,
                    "max_features": None,
                }
                tree = CausalForest(
                    1, max_depth=depth, min_samples_leaf=size, subforest_size=1, **whole
                )
                tree.fit(X, 1.0 * table["arm"], table["y"])
                errors.append(np.mean((tree.predict(new)[:, 0] - true) ** 2))
            found.append([*ours, min(errors), time.perf_counter() - start])
        error, seconds, their_error, their_seconds = np.mean(found[1:], axis=0)  # One warms up.
        print(
            f"{kind}: error {error:.4f} against {their_error:.4f}, "
            f"{seconds:.2f} s against {their_seconds:.2f}"
        )


def exposure(asked: argparse.Namespace) -> None:
    from sklearn.metrics import mean_poisson_deviance
    from sklearn.tree import DecisionTreeRegressor

    for path in asked.paths:
        table = pd.read_parquet(path)
        is_test, X = (
            np.arange(len(table)) % 5 == 0,
            pd.get_dummies(table.drop(columns=["outcome", "exposure"])),
        )
        train, test, rates = table[~is_test], table[is_test], table["outcome"] / table["exposure"]
        model = fit(train, "outcome", exposure="exposure", max_conditions=16, holdout=0)
        tree = DecisionTreeRegressor(criterion="poisson", max_leaf_nodes=33, random_state=0)
        tree.fit(X[~is_test], rates[~is_test], train["exposure"])
        ours, theirs = (
            mean_poisson_deviance(rates[is_test], found, sample_weight=test["exposure"])
            for found in (model.predict(test), tree.predict(X[is_test]))
        )
        print(f"{path.stem}: {ours:.5f} with {model.n_conditions} conditions, against {theirs:.5f}")


JOBS = {
    "dido-mine": "from dido_mine.cli import main; "
    "main(['fit', 't.parquet', '--target', 'y', '-o', 'm.json'])",
    "LightGBM": "import lightgbm, pandas; X = pandas.read_parquet('t.parquet'); y = X.pop('y'); "
    "X = X.astype({n: 'category' for n in X if n[0] == 'k'}); "
    "lightgbm.train({'verbose': -1, 'num_leaves': 17}, lightgbm.Dataset(X, y), 1)",
}


def large(asked: argparse.Namespace) -> None:
    """Twenty columns, four broad rules, and a pocket of 1 row in 10,000 that is 6 deviations up."""
    numbers = ", ".join(f"round(random(), 4) AS x{n}" for n in range(14))
    kinds = ", ".join(f"'v' || floor(random() * {4 * n})::INT AS k{n}" for n in range(1, 7))
    pocket = "x8 BETWEEN 0.4 AND 0.42 AND x9 > 0.98 AND k1 = 'v1'"
    mean = "20 * (x0 > 0.6 AND x1 < 0.5)::INT + 15 * (k2 IN ('v1', 'v5') AND x2 > 0.3)::INT"
    mean += f" - 10 * (x3 > 0.8)::INT + 60 * ({pocket})::INT"
    noise = "10 * sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random())"
    with tempfile.TemporaryDirectory() as folder:
        path, rows = (
            Path(folder, "t.parquet"),
            f"SELECT {numbers}, {kinds} FROM range({asked.rows})",
        )
        duckdb.sql(f"SELECT *, round(100 + {mean} + {noise}, 2) AS y FROM ({rows})").write_parquet(
            str(path)
        )
        for name, code in JOBS.items():
            start = time.perf_counter()
            child = subprocess.Popen([sys.executable, "-c", code], cwd=folder)
            peak = Peak(child.pid)
            if child.wait():
                sys.exit(f"{name} failed.")
            print(f"{name}: {time.perf_counter() - start:.1f} s, {peak.megabytes:.0f} MB")
        inside = duckdb.sql(f"SELECT *, 100 + {mean} AS truth FROM '{path}' WHERE {pocket}").df()
        errors = abs(load(Path(folder, "m.json")).predict(inside) - inside["truth"])
        print(f"{(errors < 30).mean():.0%} of the pocket's {len(inside)} rows are found")


def main() -> None:
    jobs = {job.__name__: job for job in (honesty, differences, exposure, large)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", choices=jobs)
    parser.add_argument("paths", type=Path, nargs="*")
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=KINDS)
    parser.add_argument("--rows", type=int, default=10_000_000)
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    jobs[asked.job](asked)


if __name__ == "__main__":
    main()
