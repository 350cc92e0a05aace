"""The papers' experiments and some harder ones, for the default method and the published one.

    python benchmarks/papers.py --seeds 100 --first-seed 1000

"Exact" is right on every object and operation. Counts of experiments are medians over the runs
that got there, whose share follows in brackets. A run ends after 1,000 experiments at the latest.
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from statistics import fmean, median
from typing import NamedTuple

from dido_mine import Theory, explore
from dido_mine.exploration import worlds
from dido_mine.exploration.worlds import World

EXAM_INTERVAL = 10
CHANGE_AT = 20

Figures = Iterator[tuple[str, str]]


class Ending(NamedTuple):
    halted: int | None
    accuracy: float
    seconds: float


class Enough(Exception):
    """Ends a run that has shown all that is asked of it."""


class Examiner:
    """Notes when a theory first scores 100 in an exam, and is first exact. Then ends the run."""

    def __init__(self, world: World, since: int) -> None:
        self._world, self._since = world, since
        self._rules = self._marks = self.first_perfect = self.first_exact = None

    def __call__(self, theory: Theory) -> None:
        elapsed = theory.n_experiments - self._since
        if elapsed < 0:
            return
        rules = [(name, m.network.root, m.predictions.labels) for name, m in theory.models.items()]
        if rules != self._rules:
            self._rules, self._marks = rules, self._world.marks(theory)
        if self.first_exact is None and self._marks.all():
            self.first_exact = elapsed
        sits_exam = elapsed and (elapsed % EXAM_INTERVAL == 0 or theory.stop != "still exploring")
        if self.first_perfect is None and sits_exam and self._world.exam(self._marks) == 100:
            self.first_perfect = elapsed
        if None not in (self.first_exact, self.first_perfect):
            raise Enough


@dataclass
class Trial:
    """One method, on each seed of any world."""

    method: str
    seeds: Sequence[int]

    def endings(self, build: Callable[[int], World]) -> list[Ending]:
        """Whole runs, unwatched."""
        found = []
        for seed in self.seeds:
            world, start = build(seed), time.perf_counter()
            theory = explore(world.domain, method=self.method, seed=seed)
            seconds = time.perf_counter() - start
            halted = None if theory.stop == "experiment budget spent" else theory.n_experiments
            found.append(Ending(halted, world.marks(theory).mean(), seconds))
        return found

    def firsts(
        self, build: Callable[[int], World], since: int = 0, sampling: str = "curiosity"
    ) -> tuple[str, str]:
        """Experiments to a perfect exam, and to an exact theory."""
        perfect, exact = [], []
        for seed in self.seeds:
            world = build(seed)
            watch = Examiner(world, since)
            options = {"method": self.method, "seed": seed, "sampling": sampling}
            with suppress(Enough):
                watch(explore(world.domain, **options, watch=watch))
            perfect.append(watch.first_perfect)
            exact.append(watch.first_exact)
        return count(perfect), count(exact)


def count(values: Sequence[int | None]) -> str:
    reached = [value for value in values if value is not None]
    return f"{median(reached):g} ({len(reached) / len(values):.0%})" if reached else "never"


def share_exact(endings: Sequence[Ending]) -> str:
    return f"{fmean(ending.accuracy == 1 for ending in endings):.1%}"


def adventure(trial: Trial) -> Figures:
    perfect, exact = trial.firsts(worlds.adventure)
    yield "Adventure: first 100% exam", perfect
    yield "Adventure: first exact", exact
    # After those runs, so that loading the compiled search is not timed.
    endings = trial.endings(worlds.adventure)
    yield "Adventure: halts at", count([ending.halted for ending in endings])
    yield "Adventure: ends exact", share_exact(endings)
    yield "Adventure: seconds", f"{median(ending.seconds for ending in endings):.2f}"


def uniform(trial: Trial) -> Figures:
    _, exact = trial.firsts(worlds.adventure, sampling="uniform")
    yield "Adventure, random choice: first exact", exact


def noise(trial: Trial, balanced: bool = False) -> Figures:
    for level in range(0, 31, 10):
        endings = trial.endings(partial(worlds.noisy, noise=level / 100, balanced=balanced))
        name = f"Noise {level}%{', balanced' * balanced}"
        # The accuracy on all objects is the mean of all possible exams.
        yield f"{name}: mean exam", f"{fmean(ending.accuracy for ending in endings):.1%}"
        yield f"{name}: halts at", count([ending.halted for ending in endings])


def concepts(trial: Trial, kind: str) -> Figures:
    for terms in range(1, 5):
        perfect, exact = trial.firsts(partial(worlds.WORLDS[kind], terms=terms))
        yield f"{kind.capitalize()} of {terms}: first 100% exam", perfect
        yield f"{kind.capitalize()} of {terms}: first exact", exact


def bits(trial: Trial, name: str, build: Callable[[int], World]) -> Figures:
    yield f"{name}: first exact", trial.firsts(build)[1]
    yield f"{name}: ends exact", share_exact(trial.endings(build))


def random_worlds(trial: Trial) -> Figures:
    endings = trial.endings(worlds.random_adventure)
    yield "Random worlds: ends exact", share_exact(endings)
    yield "Random worlds: halts at", count([ending.halted for ending in endings])


def change(trial: Trial) -> Figures:
    _, exact = trial.firsts(partial(worlds.changing, at=CHANGE_AT), since=CHANGE_AT)
    yield f"Rule changed at {CHANGE_AT}: exact after", exact


EXPERIMENTS = {
    "adventure": adventure,
    "uniform": uniform,
    "noise": noise,
    "balanced-noise": partial(noise, balanced=True),
    "conjunction": partial(concepts, kind="conjunction"),
    "disjunction": partial(concepts, kind="disjunction"),
    "xor": partial(bits, name="XOR", build=worlds.xor),
    "multiplexer": partial(bits, name="6-multiplexer", build=worlds.multiplexer),
    "random": random_worlds,
    "change": change,
}
METHODS = ["classic", "search"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=100, help="how many runs of each")
    parser.add_argument("--first-seed", type=int, default=1_000)
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    options = parser.parse_args()
    if options.seeds < 1 or options.first_seed < 0:
        parser.error("--seeds must be 1 or more, and --first-seed 0 or more")

    seeds = range(options.first_seed, options.first_seed + options.seeds)
    print("| Measure |", " | ".join(options.methods), "|")
    print("|---" * (1 + len(options.methods)) + "|")
    for name in options.only:
        columns = [EXPERIMENTS[name](Trial(method, seeds)) for method in options.methods]
        for figures in zip(*columns, strict=True):
            measures, values = zip(*figures, strict=True)
            print("|", " | ".join([measures[0], *values]), "|", flush=True)


if __name__ == "__main__":
    main()
