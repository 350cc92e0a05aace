"""Honest evidence on tables whose rows are not independent cases.

    python benchmarks/evidence.py --tables 200

For each kind it gives the tables of pure noise that get a rule, the tables with one weak true rule
in which that is found (and in their distinct rows alone), and the ranges that cover the true rate.
"""

import argparse
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dido_mine import Model, fit

type Random = np.random.Generator


class Repeated(NamedTuple):
    table: pd.DataFrame
    options: dict[str, Any] = {}  # noqa: RUF012
    odds: float = 1.0
    """The factor by which repeating multiplied the outcome's odds."""


def cases(n_rows: int, rates: tuple[float, float], random: Random) -> pd.DataFrame:
    """The outcome has the second rate where x0 > 0.5, and the first elsewhere."""
    table = pd.DataFrame(random.normal(size=(n_rows, 5))).add_prefix("x")
    table["age"] = random.integers(18, 90, n_rows)
    for name, n_values in (("region", 12), ("plan", 3)):
        table[name] = np.char.add(name, random.integers(n_values, size=n_rows).astype(str))
    return table.assign(y=random.random(n_rows) < np.where(table["x0"] > 0.5, *rates[::-1]))


def copies(table: pd.DataFrame, random: Random) -> Repeated:
    times = random.choice([3, 10]) if random.random() < 0.5 else random.integers(1, 6, len(table))
    return Repeated(table.loc[table.index.repeat(times)])


def oversampled(table: pd.DataFrame, random: Random) -> Repeated:
    rare, common = table[table["y"]], table[~table["y"]]
    drawn = rare.sample(len(common), replace=True, random_state=random)
    return Repeated(pd.concat([common, drawn]), odds=len(common) / len(rare))


def grouped(table: pd.DataFrame, random: Random, is_named: bool = True) -> Repeated:
    """Patients' visits, at each of which three measurements are taken anew."""
    visits = table.loc[table.index.repeat(random.integers(5, 30, len(table)))]
    visits = visits.rename_axis("patient_id").reset_index()
    visits[["x2", "x3", "x4"]] = random.normal(size=(len(visits), 3))
    return Repeated(visits, {"group": "patient_id"} if is_named else {})


def weighted(table: pd.DataFrame, random: Random) -> Repeated:
    weights = random.choice([5, 20, 2000]) * random.lognormal(0, 0.5, len(table))
    weights = np.ceil(weights) if random.random() < 0.5 else weights
    return Repeated(table.assign(weight=weights), {"weight": "weight"})


class Kind(NamedTuple):
    repeat: Callable[[pd.DataFrame, Random], Repeated]
    n_rows: int
    rates: tuple[float, float]
    """Without and with the true rule, which is weak enough to be missed now and then."""


KINDS = {
    "copies": Kind(copies, 400, (0.35, 0.65)),
    "oversampled": Kind(oversampled, 2_000, (0.01, 0.055)),
    "grouped": Kind(grouped, 400, (0.35, 0.65)),
    "grouped, not named": Kind(partial(grouped, is_named=False), 400, (0.35, 0.65)),
    "weighted": Kind(weighted, 1_000, (0.25, 0.42)),
}


def covered(model: Model, kind: Kind, odds: float, random: Random) -> list[bool]:
    fresh = cases(20_000, kind.rates, random)
    risks = pd.Series(np.where(fresh["x0"] > 0.5, *kind.rates[::-1]))
    rates = risks.groupby(model.apply(fresh)).mean()
    rates = rates * odds / (rates * odds + 1 - rates)
    rules = model.rules().assign(truth=rates).query("rows > 0").dropna(subset="truth")
    return rules["truth"].between(rules["rate_low"], rules["rate_high"]).tolist()


def trial(name: str, seed: int) -> tuple[bool, bool, bool, list[bool]]:
    warnings.simplefilter("ignore")
    kind, random = KINDS[name], np.random.default_rng(seed)
    learn = partial(fit, target="y", positive=True, ladder=False, seed=seed)
    noise = kind.repeat(
        cases(kind.n_rows, (0.7 * kind.rates[0] + 0.3 * kind.rates[1],) * 2, random), random
    )
    true = kind.repeat(distinct := cases(kind.n_rows, kind.rates, random), random)
    alone = {}
    if "patient_id" in true.table:  # So that the same patients are held out.
        distinct, alone = distinct.assign(patient_id=distinct.index), {"group": "patient_id"}
    models = [
        learn(each.table, **each.options) for each in (noise, true, Repeated(distinct, alone))
    ]
    found, found_alone = ("x0" in model.network.root.columns for model in models[1:])
    return (
        models[0].n_conditions > 0,
        found,
        found_alone,
        covered(models[1], kind, true.odds, random),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=KINDS)
    asked = parser.parse_args()
    seeds = range(asked.first_seed, asked.first_seed + asked.tables)
    print("| Kind | Noise with a rule | True rule found | In distinct rows | Ranges that cover |")
    with ProcessPoolExecutor(2) as pool:
        for name in asked.only or KINDS:
            *counts, ranges = zip(*pool.map(partial(trial, name), seeds), strict=True)
            coverage = f"{np.concatenate(ranges).mean():.1%}"
            print("", name, *map(sum, counts), coverage, "", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
