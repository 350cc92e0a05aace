"""How well each rule holds: on the rows held out, or on the learning rows if none were."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dido_mine.export.measures.shares import Share, p_value
from dido_mine.rules.network import Network

MIN_ROWS, MIN_CASES = 50, 10
"""To judge a model takes this many rows, and this many outside the commonest outcome."""
KEPT_EDGE = 0.9
"""A rule that keeps this much of its distance from the base rate holds up, whatever the test."""


@dataclass(frozen=True)
class RuleFigures:
    number: int
    outcome: int
    """The place of the outcome counted: the reported one of two, or else the rule's prediction."""
    judged: Share
    learned: Share
    base_rate: float
    """That outcome's rate among all the judged rows."""
    is_weaker: bool
    """On held-out rows it fell back toward their base rate, by more than chance explains."""

    @property
    def lift(self) -> float | None:
        rate = self.judged.rate
        return rate / self.base_rate if rate is not None and self.base_rate else None


@dataclass(frozen=True)
class Concentration:
    """The rules numbered `rules` hold these shares of all rows and of the reported outcome."""

    rules: tuple[int, ...]
    rows: float
    cases: float


def judged_counts(network: Network) -> NDArray[np.float64]:
    """(rules, outcomes): the rows that figures are for."""
    return network.held_out if network.held_out.any() else network.learned


def reported_outcome(network: Network) -> int | None:
    """The place of the outcome to report, of two: the rarer, unless the user chose the other."""
    if len(network.outcomes) != 2 or network.reported is not None:
        return network.reported
    first, second = (network.learned + network.held_out).sum(axis=0)
    return 0 if first < second else 1


def shares(
    network: Network, outcome: int | None = None, counts: NDArray[np.float64] | None = None
) -> list[Share]:
    """For each rule, the share of its rows with `outcome`: by default, the one it predicts."""
    counts = judged_counts(network) if counts is None else counts
    design_effects = network.inflation or [1.0] * len(counts)
    return [
        Share(float(row[predicted if outcome is None else outcome]), float(row.sum()), inflation)
        for row, predicted, inflation in zip(
            counts, network.predictions, design_effects, strict=True
        )
    ]


def rule_figures(network: Network) -> list[RuleFigures]:
    reported, figures = reported_outcome(network), []
    judged_bases, learned_bases = (
        counts.sum(axis=0) / counts.sum() for counts in (judged_counts(network), network.learned)
    )
    pairs = zip(shares(network, reported), shares(network, reported, network.learned), strict=True)
    for place, (judged, learned) in enumerate(pairs):
        outcome = int(network.predictions[place]) if reported is None else reported
        base_rate = float(judged_bases[outcome])
        is_weaker = _is_weaker(learned, float(learned_bases[outcome]), judged, base_rate)
        figures.append(RuleFigures(place + 1, outcome, judged, learned, base_rate, is_weaker))
    return figures


def _is_weaker(learned: Share, learned_base: float, judged: Share, judged_base: float) -> bool:
    """Whether a rule lost its edge over the base rate, both in points and in odds.

    Either scale alone would blame a sound rule for a shift of the base rate itself.
    """
    expected = _rebased(learned, learned_base, judged_base)
    kept = (judged.rate or 0.0) - judged_base
    edges = (learned.rate or 0.0) - learned_base, (expected.rate or 0.0) - judged_base
    has_faded = all(kept * edge < KEPT_EDGE * edge**2 for edge in edges)
    # Nor is a rule to blame if its own rate has stayed, and others have moved the base rate.
    return has_faded and all(p_value(judged, share) < 0.05 for share in (expected, learned))


def _rebased(share: Share, old_base: float, new_base: float) -> Share:
    """`share` where the base rate is `new_base`: its odds move as the base rate's odds do."""
    hits = share.hits * new_base * (1 - old_base)
    total = hits + (share.rows - share.hits) * (1 - new_base) * old_base
    rate = hits / total if total else new_base
    return Share(share.rows * rate, share.rows, share.inflation)


def accuracy(network: Network) -> float:
    return sum(share.hits for share in shares(network)) / float(judged_counts(network).sum())


def baseline(network: Network) -> tuple[int, float]:
    """The place of the commonest outcome, and the accuracy of always predicting it."""
    commonest = int(network.learned.sum(axis=0).argmax())
    totals = judged_counts(network).sum(axis=0)
    return commonest, float(totals[commonest] / totals.sum())


def recalls(network: Network) -> list[Share]:
    """For each outcome, the share of its rows for which it is predicted."""
    return [
        Share(float(counts[network.predictions == outcome].sum()), float(counts.sum()))
        for outcome, counts in enumerate(judged_counts(network).T)
    ]


def auc(network: Network) -> float | None:
    """The area under the ROC curve of each outcome against the rest, averaged over outcomes."""
    counts, areas = judged_counts(network), []
    for scores, hits in zip(network.rates.T, counts.T, strict=True):
        ranks = np.unique(scores, return_inverse=True)[1]
        cases, others = np.bincount(ranks, hits), np.bincount(ranks, counts.sum(axis=1) - hits)
        if cases.any() and others.any():
            areas.append(cases @ (others.cumsum() - others / 2) / cases.sum() / others.sum())
    return float(np.mean(areas)) if areas else None


def gains(network: Network, outcome: int) -> list[Concentration]:
    """The gains curve: the riskiest rule, the two riskiest and so on, ranked by learning rows."""
    counts = judged_counts(network)
    if not counts[:, outcome].any():
        return []
    order = np.argsort(-network.rates[:, outcome], kind="stable")
    rows, cases = counts.sum(axis=1)[order].cumsum(), counts[order, outcome].cumsum()
    numbers = (order + 1).tolist()
    return [
        Concentration(tuple(numbers[: n + 1]), float(rows[n] / rows[-1]), float(share))
        for n, share in enumerate(cases / cases[-1])
    ]


def concentration(network: Network) -> Concentration | None:
    """The fewest riskiest rules that hold half of the reported outcome, if any stand out."""
    if (outcome := reported_outcome(network)) is None:
        return None
    base_rate = network.learned[:, outcome].sum() / network.learned.sum()
    risky = gains(network, outcome)[:-1][: int((network.rates[:, outcome] > base_rate).sum())]
    found = next((point for point in risky if point.cases >= 0.5), risky[-1] if risky else None)
    if found is None or found.cases <= found.rows:
        return None
    return Concentration(tuple(sorted(found.rules)), found.rows, found.cases)


def is_too_small(network: Network) -> bool:
    """Whether the judged rows are too few for the figures to mean much."""
    worth = judged_counts(network) / np.array(network.inflation or 1.0).reshape(-1, 1)
    totals = worth.sum(axis=0)
    return bool(totals.sum() < MIN_ROWS or totals.sum() - totals.max() < MIN_CASES)
