"""The experiments that the committee chooses, for an operation that follows no simple rules."""

from typing import Any

import numpy as np

from dido_mine.exploration.beliefs import teacher_of
from dido_mine.exploration.domain import Experimenter
from dido_mine.exploration.signal import foretelling_evidence
from dido_mine.exploration.verification import ExplorerSettings
from dido_mine.rules.network import Mask, Rows


class Batches:
    def __init__(
        self,
        experimenter: Experimenter,
        operation: str,
        random: np.random.Generator,
        settings: ExplorerSettings,
    ) -> None:
        self._experimenter, self._operation = experimenter, operation
        self._random, self._settings = random, settings
        self.waiting: list[int] = []
        self._foretold: dict[int, tuple[int, float]] = {}
        """For each random object that waits: an outcome, and how much likelier it is there."""
        self._results: list[tuple[float, float]] = []

    @property
    def evidence(self) -> float:
        """That the committee can foretell the answers of random objects."""
        foretold, answers = np.reshape(self._results, (-1, 2)).T[:, :, None]
        return foretelling_evidence(foretold, answers)

    def choose(self, sample: Rows, is_untried: Mask, tried: Rows, answers: Any) -> None:
        """The next batch, from a `sample` of the objects."""
        given, settings = (self._experimenter, self._operation), self._settings
        teacher, outcomes = teacher_of(*given, sample, tried, answers)
        committee = teacher.committee
        is_open = np.append(is_untried, np.zeros(len(tried), np.bool_))
        size = max(settings.min_batch, round(settings.batch_share * len(tried)))
        n_chosen = size - self._random.binomial(size, settings.random_share)
        chosen = committee.choose(is_open, n_chosen) if committee else sample[:0]
        is_open[chosen] = False
        others = self._random.permutation(np.flatnonzero(is_open))[: size - len(chosen)]
        self.waiting = sample[np.append(chosen, others)].tolist()
        if committee and outcomes:
            code = int(np.bincount(answers).argmax())
            rates = committee.expected[
                :, outcomes.index(self._experimenter.view(given[1])[0][code])
            ]
            self._foretold = {
                int(sample[n]): (code, float(rates[n] - rates.mean())) for n in others
            }

    def answer(self, row: int, outcome: int) -> None:
        self.waiting.remove(row)
        if forecast := self._foretold.pop(row, None):
            self._results.append((forecast[1], float(outcome == forecast[0])))
