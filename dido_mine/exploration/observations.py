"""The experiments with one operation, which may be noisy or out of date."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from dido_mine.rules.network import Mask, Numbers, Rows


class Observations:
    """What one operation did, and what to make of experiments that contradict each other."""

    def __init__(self, experiments: Iterable[tuple[int, int]] = ()) -> None:
        self._all: list[tuple[int, int]] = []
        self._since = 0
        """Experiments before this one were made in a world that has changed."""
        self._latest: dict[int, int] = {}
        self._change_window = (0, math.inf)
        """One change could explain every contradiction, if it came after and by these."""
        self.is_noisy = False
        for row, outcome in experiments:
            self.add(row, outcome)

    @property
    def current(self) -> Rows:
        """(2, experiments): the objects and the outcomes of those that still hold."""
        return np.array(self._all[self._since :], np.intp).reshape(-1, 2).T

    @property
    def all_rows(self) -> Rows:
        """Also those that are set aside as outdated, which may yet turn out to be noise."""
        return np.array(list(self._latest), np.intp)

    def add(self, row: int, outcome: int) -> bool:
        """Remember an experiment, and say if it changed what the others are taken to mean."""
        now, before = len(self._all), self._latest.get(row)
        self._all.append((row, outcome))
        self._latest[row] = now
        if before is None or self._all[before][1] == outcome or self.is_noisy:
            return False
        after, by = max(self._change_window[0], before), min(self._change_window[1], now)
        self._change_window, self.is_noisy = (after, by), after >= by
        self._since = 0 if self.is_noisy else int(by)
        return True

    def since_change(self, wrong: Mask, evidence: float) -> Observations:
        """Under noise: without the past, if the theory's errors came at another rate then."""
        n, errors = len(wrong), np.cumsum(wrong, dtype=np.intp)
        earlier = np.arange(1, n)
        split = _log_loss(errors[:-1], earlier) + _log_loss(errors[-1] - errors[:-1], n - earlier)
        if _log_loss(errors[-1], n) - split.min(initial=math.inf) < math.log(n) + evidence:
            return self
        return Observations(self._all[self._since + int(split.argmin()) + 1 :])


def _log_loss(errors: Any, n: Any) -> Numbers:
    counts = np.array([errors, n - errors])
    return -(counts * np.log(np.maximum(counts, 1) / n)).sum(axis=0)
