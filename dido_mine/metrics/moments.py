"""The sums that a rule keeps of a number, and the mean and the range that follow from them."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dido_mine.formatting import amount, figure
from dido_mine.metrics.intervals import Z_95, Estimate, t_ratio
from dido_mine.rules.network import Numbers

N_SUMS = 9
WEIGHT, EXPOSURE, EXCESS, SQUARES, CUBES, CROSS, EXPOSURE_SQUARES, LIMITED, N_BEYOND = range(N_SUMS)
"""A rule's sums. A row's excess is its outcome less what the overall mean expects of it."""
MAX_SKEW = 0.075
"""Beyond this, the correction for skewness is itself unreliable."""


@dataclass(frozen=True)
class Origin:
    """What a model's sums are measured from, and what is known of the outcome as a whole."""

    mean: float
    limits: tuple[float, float]
    """An excess beyond these counts in full in the figures, but only in part in the predictions."""
    lowest: float
    has_exposure: bool = False
    is_share: bool = False
    """The outcome is 0 or 1."""
    difference: float = 0.0
    """Between two groups, overall."""


@dataclass(frozen=True, kw_only=True)
class Mean(Estimate):
    """A `total` per unit of exposure, which is in `rows`."""

    n_rows: float = 0.0
    below: float = 0.0
    above: float = 0.0
    """How far the 95% interval reaches on each side."""

    @classmethod
    def of(cls, sums: Numbers, origin: Origin, design_effect: float, others: Numbers) -> Mean:
        """`others` are more rows of the same rule, which may show a tail that these lack."""
        weight, exposure = sums[: EXPOSURE + 1].tolist()
        if not exposure:
            return cls(0.0, 0.0, design_effect)
        (own, skew), (usual, usual_skew) = _shape(sums), _shape(others)
        variance = float(np.clip(usual, own, 4 * own)) if own else usual
        if (
            not variance and max(weight, others[WEIGHT]) < 2 * design_effect
        ):  # One row shows no spread.
            variance = ((origin.limits[1] - origin.limits[0]) / 4) ** 2
        n_cases = max(1.0, weight / design_effect)
        error = math.sqrt(variance / n_cases) * weight / exposure
        # Willink's interval: a mean of a long tail is mostly too low, and looks surest when it is.
        bend = float(
            np.clip(max(skew, usual_skew, key=abs) / 6 / n_cases**0.5, -MAX_SKEW, MAX_SKEW)
        )
        if origin.has_exposure:  # Its cubes are only near those of the residuals.
            bend = abs(bend)
        reach = Z_95 * t_ratio(max(n_cases, 3))
        below, above = (abs(_unbent(side * reach, bend)) * error for side in (1, -1))
        total = max(origin.mean * exposure + float(sums[EXCESS]), origin.lowest * exposure)
        # Sums are measured from the overall mean, so a total of zero comes out as rounding error.
        total *= abs(total) > 1e-12 * abs(origin.mean * exposure)
        below = min(below, total / exposure - origin.lowest)
        return cls(total, exposure, design_effect, n_rows=weight, below=below, above=above)

    @property
    def effective_rows(self) -> float:
        return self.n_rows / self.design_effect

    @property
    def interval(self) -> tuple[float, float]:
        value = self.value or 0.0
        return value - self.below, value + self.above

    def p_value(self, other: Self) -> float:
        if self.value is None or other.value is None:
            return 1.0
        high, low = (self, other) if self.value > other.value else (other, self)
        gap, reach = abs(self.value - other.value), math.hypot(high.below, low.above)
        if not reach:
            return float(math.isclose(self.value, other.value, rel_tol=1e-9))
        return math.erfc(Z_95 * gap / reach / math.sqrt(2))

    def margin(self, baseline: float) -> float:
        """A fifth."""
        return max(abs(self.value or 0.0), abs(baseline)) / 5

    def digits(self, value: float) -> str:
        return figure(value, max(self.below, self.above))

    def without(self, part: Self) -> Self:
        rest = {
            name: getattr(self, name) - getattr(part, name) for name in ("total", "rows", "n_rows")
        }
        return replace(self, **rest)

    def cells(self) -> dict[str, str]:
        cells = super().cells() | {"rows": amount(self.n_rows), "total": figure(self.total)}
        if self.value is not None and self.interval[0] < 0:
            cells["range"] = " to ".join(map(self.digits, self.interval))
        return cells | {"exposure": amount(self.rows)}

    def record(self) -> dict[str, Any]:
        low, high = (None, None) if self.value is None else self.interval
        return {
            "rows": self.n_rows,
            "total": self.total,
            "mean": self.value,
            "mean_low": low,
            "mean_high": high,
        }


def squared_errors(sums: Numbers, excess: float) -> float:
    """The squared errors of predicting this excess for each unit of exposure."""
    return max(
        0.0, float(sums[SQUARES] - 2 * excess * sums[CROSS] + excess**2 * sums[EXPOSURE_SQUARES])
    )


def squared_residuals(sums: Numbers) -> float:
    return squared_errors(sums, sums[EXCESS] / sums[EXPOSURE]) if sums[EXPOSURE] else 0.0


def _shape(sums: Numbers) -> tuple[float, float]:
    """The variance and the skewness of a row's residual."""
    weight, squares = float(sums[WEIGHT]), squared_residuals(sums)
    if squares <= 1e-12 * sums[SQUARES] or not squares:
        return 0.0, 0.0
    mean = sums[EXCESS] / weight
    cubes = sums[CUBES] - 3 * mean * sums[SQUARES] + 2 * weight * mean**3
    return squares / max(weight - 1, weight / 2), float(cubes / weight / (squares / weight) ** 1.5)


def _unbent(reach: float, bend: float) -> float:
    return (
        (math.cbrt(1 + 6 * bend * (reach - bend)) - 1) / (2 * bend) if abs(bend) > 1e-6 else reach
    )


def mean_design_effect(batches: Numbers) -> float:
    """How much more a mean scatters between (batches, sums) than independent rows would make it."""
    sums, n_filled = batches.sum(axis=0), int(np.count_nonzero(batches[:, WEIGHT]))
    if n_filled < 2 or not (independent := squared_residuals(sums)):
        return max(1.0, float(sums[WEIGHT]) / max(1, n_filled))
    residuals = batches[:, EXCESS] - sums[EXCESS] / sums[EXPOSURE] * batches[:, EXPOSURE]
    scatter = residuals @ residuals * n_filled / (n_filled - 1)
    return float(np.clip(scatter / independent, 1.0, max(1.0, sums[WEIGHT])))
