"""What each mechanism of the learner and the explorer gains: switch it off, and measure again.

    python benchmarks/ablation.py tables TABLES --seeds 0 1 2
    python benchmarks/ablation.py worlds --seeds $(seq 1000 1019)

TABLES is a folder of shuffled Parquet tables. A row's fold is its position modulo 5, and a table of
10,000 rows or more runs only the first fold. If `x.test.parquet` lies beside `x.parquet`, it is the
test table instead, and its column `pocket`, if it has one, numbers the planted pockets from 1.
"""

import argparse
import math
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from dido_mine.api import fit_with
from dido_mine.exploration import worlds
from dido_mine.exploration.theory import explore_with
from dido_mine.exploration.verification import ExplorerSettings
from dido_mine.learn.settings import Settings
from dido_mine.options import ExploreOptions, FitOptions

USUAL = Settings()
SEARCH_WITHOUT = {
    "greedy-start": {"greedy_work": 0},
    "penalty-schedules": {"growing": tuple(s._replace(multiplier=1) for s in USUAL.growing)},
    "refining": {"refining": tuple(s._replace(work=0) for s in USUAL.refining)},
    "restarts": {"attempt_losses": (0, 0)},
    "quench": {"quench": USUAL.quench[-1:]},
    "overshoot": {"overshoot": 0, "multiplier_step": 1},
    "regrouping": {"regroup_steps": ()},
    "pockets": {"pocket_contrasts": 0},
    "first-scan": {"scans_first": False},
    "pruning": {"pruning_work": 0, "min_evidence": -math.inf},
    "first-rules": {"first_discount": 1e3},
    "shrinkage": {"shrinkage": 0},
    "exceptions": {"nearly_exact": 0},
    "thresholds": {"threshold_passes": 0},
    "error-penalty": {"error_penalty": 0},
    "size-penalty": {"elasticity": 0},
    "dispersion": {"penalty_per_dispersion": 0, "size_penalty_per_dispersion": 0},
    "reweighting": {"reweights_rare": False},
    "uniform-share": {"uniform_share": 1e-3},
    "even-share": {"even_share": 0},
    "early-stop": {"min_rounds": 99},
    "later-effort": {"later_effort": 1},
}
EXPLORER_WITHOUT = {
    "rivals": {"n_rivals": 0},
    "zoom": {"max_zooms": 0},
    "triples": {"priors": (0.3, 0.8, 0), "mean_triple_miss": 1, "narrow": 99},
    "narrow-rules": {"narrow": 99},
    "explained": {"explained": 1},
    "verified-cells": {"verified_cells": 1},
    "quiet-run": {"quiet_run": 0, "quiet_share": 0},
    "lone": {"repeats_lone": False},
    "stale": {"repeats_stale": False},
    "change-under-noise": {"change_evidence": math.inf},
    "search-growth": {"search_growth": 1},
}
WORLDS = {
    "adventure": worlds.adventure,
    "random": worlds.random_adventure,
    "multiplexer": worlds.multiplexer,
    "noise": worlds.noisy,
    "change": worlds.changing,
    "noisy change": partial(worlds.changing, at=100, noise=0.1),
}
OFFSETS = pd.Series({"error": 0.005, "brier": 0.005, "conditions": 1, "seconds": 0})


def splits(path: Path) -> Iterator[tuple[Path | pd.DataFrame, pd.DataFrame]]:
    if (test := path.with_suffix(".test.parquet")).exists():
        yield path, pd.read_parquet(test)
        return
    table = pd.read_parquet(path)
    fold = np.arange(len(table)) % 5
    for k in range(5 if len(table) < 10_000 else 1):
        yield table[fold != k], table[fold == k]


def on_tables(settings: Settings, asked: argparse.Namespace) -> pd.DataFrame:
    found = []
    for path in sorted(set(asked.folder.glob("*.parquet")) - set(asked.folder.glob("*.test.*"))):
        for train, test in splits(path):
            for seed in asked.seeds:
                options = FitOptions(train, "outcome", categorical=["outcome"], seed=seed)
                options.max_conditions, options.max_rows = asked.max_conditions, asked.max_rows
                options.holdout, options.ladder, start = 0, False, time.process_time()
                model = fit_with(options, settings)
                seconds, rates = time.process_time() - start, model.predict_proba(test)
                hit = test["outcome"].to_numpy()[:, None] == model.outcomes
                wrong = pd.Series(~hit[range(len(hit)), rates.argmax(axis=1)], test.index)
                brier = (((rates - hit) ** 2).sum(axis=1) + ~hit.any(axis=1)).mean()
                # A pocket's rows are nine in ten of one outcome.
                pockets = wrong.groupby(test.get("pocket", 0 * wrong)).mean()[1:] < 0.3
                figures = wrong.mean(), brier, model.n_conditions, seconds, pockets.sum()
                found.append((path.stem, *figures))
    return pd.DataFrame(found, columns=["table", *OFFSETS.index, "pockets"]).groupby("table").mean()


def on_worlds(settings: ExplorerSettings, seeds: list[int]) -> Iterator[str]:
    for name, build in WORLDS.items():
        runs = []
        for seed in seeds:
            world, start = build(seed), time.process_time()
            theory = explore_with(ExploreOptions(world.domain, seed=seed), settings)
            runs.append(
                (theory.n_experiments, time.process_time() - start, world.marks(theory).all())
            )
        experiments, seconds, exact = np.mean(runs, axis=0)
        yield f"{name}: {exact:.0%} exact after {experiments:.0f}, {seconds:.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kind", choices=["tables", "worlds"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+", choices=[*SEARCH_WITHOUT, *EXPLORER_WITHOUT])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--max-conditions", type=int)
    parser.add_argument("--max-rows", type=int)
    asked = parser.parse_args()
    warnings.simplefilter("ignore")

    if asked.kind == "worlds":
        for name in ["", *(asked.only or EXPLORER_WITHOUT)]:
            settings = ExplorerSettings(**EXPLORER_WITHOUT.get(name, {}))
            print(f"without {name or 'nothing'}", *on_worlds(settings, asked.seeds), sep="\n  ")
        return
    usual = on_tables(USUAL, asked)
    print("usual:", usual.mean().round(5).to_dict(), flush=True)
    for name in asked.only or SEARCH_WITHOUT:
        ours = on_tables(replace(USUAL, **SEARCH_WITHOUT[name]), asked)
        ratios = (ours[OFFSETS.index] + OFFSETS) / (usual[OFFSETS.index] + OFFSETS)
        means = np.exp(np.log(ratios).mean()).round(3).to_dict()
        print(f"without {name}: {means}, pockets {ours['pockets'].mean():.2f}", flush=True)


if __name__ == "__main__":
    main()
