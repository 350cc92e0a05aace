"""The consequents of a practical conditional: outcomes, with lagged estimates of their chances."""

import math
from collections.abc import Mapping

from dido_mine.domains.interactive import NOTHING

TAU, DELTA = 10, 0.05
"""The lag's time constant, and the estimate below which an outcome is forgotten."""
DUMMY = -1
"""The outcome "something happened", which never occurs. It makes an untried operation uncertain."""


class Estimates:
    """Never changed in place, so a copied conditional can share them."""

    def __init__(self, chances: Mapping[int, float]) -> None:
        self.chances = chances
        self.uncertainty = sum(-p * math.log2(p) for p in chances.values())
        self.is_fixated = len(chances) == 1
        events = [outcome for outcome in chances if outcome != NOTHING]
        self.principal = max(events, key=chances.__getitem__, default=NOTHING)
        """The likeliest outcome other than nothing, if there is one."""
        real = [outcome for outcome in chances if outcome != DUMMY]
        self.expected = max(real, key=chances.__getitem__)
        """The prediction."""

    @property
    def strength(self) -> float:
        return self.chances[self.principal] if self.principal != NOTHING else 0.0

    @property
    def confidence(self) -> float:
        return self.chances[self.expected]

    def after(self, outcome: int) -> "Estimates":
        """Equation 2 of the 1993 paper."""
        chances = {known: p * (1 - 1 / TAU) for known, p in self.chances.items()}
        inherited = chances.pop(DUMMY, 0.0) if outcome != NOTHING else 0.0
        chances[outcome] = chances.get(outcome, 0.0) + inherited + 1 / TAU
        kept = {known: p for known, p in chances.items() if p >= DELTA}
        total = sum(kept.values())
        return Estimates({known: p / total for known, p in kept.items()})

    def blend(self, other: "Estimates") -> "Estimates":
        ours, theirs = self.chances, other.chances
        return Estimates({o: (ours.get(o, 0) + theirs.get(o, 0)) / 2 for o in {**ours, **theirs}})


IGNORANCE = Estimates({DUMMY: 0.5, NOTHING: 0.5})
