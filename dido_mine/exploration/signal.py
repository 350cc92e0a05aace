"""Whether chosen answers are more than noise.

Cross-validation cannot tell: asking stops wherever a few answers happen to agree, so even coin
flips come to lie in patches. A comparison of likelihoods is not misled by how rows were chosen,
and nor are rows that were drawn at random and foretold beforehand.
"""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from dido_mine.data.experiences import Experiences
from dido_mine.exploration.committee import Features
from dido_mine.learn.search import revise
from dido_mine.learn.settings import Settings, Task
from dido_mine.objectives.classes import Classes
from dido_mine.options import FitOptions
from dido_mine.rules.network import Numbers, Rule

MIN_EVIDENCE = 3.5
"""In nats: odds of 33 to 1."""
MIN_RULE_EVIDENCE = 7.0
"""More, since on few rows a description length leaves some choices uncounted."""
KERNELS = ((4.0, 4.0), (0.5, 3.0))
"""The width and the variance of a broad and of a local pattern."""
MAX_ROWS = 600


def foretelling_evidence(foretold: Numbers, answers: Numbers) -> float:
    """Half the square of the standard errors by which forecasts go with the answers."""
    if len(answers) < 5:
        return 0.0
    foretold, answers = (each - each.mean(axis=0) for each in (foretold, answers))
    variance = ((foretold.T @ foretold) * (answers.T @ answers)).sum() / len(answers)
    return float(max(0.0, (foretold * answers).sum()) ** 2 / (2 * variance + 1e-12))


def has_signal(answered: Experiences, features: Features, forecasts: float, seed: int) -> bool:
    """For classes. `features` are the answered rows', in units of their spread in the pool."""
    if forecasts > MIN_EVIDENCE:
        return True
    is_commonest = 1.0 * (answered.strata == np.bincount(answered.strata).argmax())
    if forecasts + _smooth_evidence(features[:MAX_ROWS], is_commonest[:MAX_ROWS]) > MIN_EVIDENCE:
        return True
    settings = replace(Settings(), min_evidence=MIN_RULE_EVIDENCE)
    options = FitOptions(None, "", ladder=False)
    objective = Classes(tuple(range(answered.strata.max() + 1)))
    task = Task(objective, options, settings, np.random.default_rng(seed), effort=0.1)
    return bool(revise(Rule(), answered, task, final=True).theory.exceptions)


def _smooth_evidence(features: Features, flags: Numbers) -> float:
    """The log Bayes factor of a Gaussian process for the log odds, against constant odds."""
    norms = (features**2).sum(axis=1)
    distances = (norms[:, None] + norms - 2 * features @ features.T).astype(np.float64)
    with threadpool_limits(1, "blas"):
        constant, *patterns = (
            _log_marginal(4 + variance * np.exp(-distances / width), flags)
            for width, variance in ((1.0, 0.0), *KERNELS)
        )
    return max(patterns) - constant


def _log_marginal(covariance: Numbers, flags: Numbers) -> float:
    """By Laplace's approximation, as in algorithm 3.1 of Rasmussen and Williams."""
    odds = np.zeros(len(flags))
    for _ in range(6):
        rates = 1 / (1 + np.exp(-odds))
        roots = np.sqrt(rates * (1 - rates))
        system = np.eye(len(flags)) + roots[:, None] * covariance * roots
        step = roots**2 * odds + flags - rates
        weights = step - roots * np.linalg.solve(system, roots * (covariance @ step))
        odds = covariance @ weights
    fit = np.logaddexp(0, (1 - 2 * flags) * odds).sum()
    return float(-weights @ odds / 2 - fit - np.linalg.slogdet(system)[1] / 2)
