"""What one operation did, and what to make of experiments that contradict each other."""

import math

import numpy as np

from dido_mine.rules.conditions import Mask, Rows

EVIDENCE_OF_CHANGE = 6.0
"""Nats, beyond those that it takes to say when the change came."""


class Memory:
    def __init__(self) -> None:
        self._rows: list[int] = []
        self._outcomes: list[int] = []
        self._since = 0
        """Experiments before this one were made in a world that has changed."""
        self._latest: dict[int, int] = {}
        self._change_window = (0, math.inf)
        """One change could explain every contradiction, if it came after and by these."""
        self.is_noisy = False

    @property
    def rows(self) -> Rows:
        return np.array(self._rows[self._since :], np.intp)

    @property
    def outcomes(self) -> Rows:
        return np.array(self._outcomes[self._since :], np.intp)

    @property
    def all_rows(self) -> Rows:
        """Also those that are set aside as outdated, which may yet turn out to be noise."""
        return np.array(self._rows, np.intp)

    def add(self, row: int, outcome: int) -> bool:
        """Remember an experiment, and say if it upset what the others are taken to mean."""
        now, before = len(self._rows), self._latest.get(row)
        self._rows.append(row)
        self._outcomes.append(outcome)
        self._latest[row] = now
        if before is None or self._outcomes[before] == outcome or self.is_noisy:
            return False
        after, by = max(self._change_window[0], before), min(self._change_window[1], now)
        self._change_window = after, by
        self.is_noisy = after >= by
        self._since = 0 if self.is_noisy else int(by)
        return True

    def notice_change(self, wrong: Mask) -> None:
        """Under noise: forget the past, if the theory's errors came at another rate then."""
        n, errors = len(wrong), np.cumsum(wrong, dtype=np.intp)
        earlier = np.arange(1, n)
        if not len(earlier):
            return
        split = _log_loss(errors[:-1], earlier) + _log_loss(errors[-1] - errors[:-1], n - earlier)
        if (
            _log_loss(errors[-1:], np.array([n]))[0] - split.min()
            < math.log(n) + EVIDENCE_OF_CHANGE
        ):
            return
        kept = list(zip(self.rows.tolist(), self.outcomes.tolist(), strict=True))
        Memory.__init__(self)
        for experiment in kept[int(split.argmin()) + 1 :]:
            self.add(*experiment)


def _log_loss(errors: Rows, n: Rows) -> np.ndarray:
    counts = np.array([errors, n - errors])
    return -(counts * np.log(np.maximum(counts, 1) / n)).sum(axis=0)
