"""The loop's steps in an interactive domain: always make the most promising experiment."""

import numpy as np

from dido_mine.exploration.domain import Experimenter
from dido_mine.learn.explorer.inquiry import Inquiry, Proposal
from dido_mine.rules.conditions import Numbers
from dido_mine.rules.network import Rule


class Explorer:
    def __init__(
        self, experimenter: Experimenter, random: np.random.Generator, curious: bool
    ) -> None:
        """Unless `curious`, experiments are chosen at random, until all is verified."""
        self._experimenter, self._random, self._curious = experimenter, random, curious
        self._inquiries = {
            name: Inquiry(experimenter, name, random) for name in experimenter.operations
        }

    def choose(self) -> tuple[str, int] | None:
        wanted = self._proposals(thorough=False)
        # One narrow rule makes others likely, and is the only evidence that there could be any.
        if not wanted and any(inquiry.has_narrow_rule for inquiry in self._inquiries.values()):
            wanted = self._proposals(thorough=True)
        if not wanted:
            return None
        if not self._curious:
            name = self._experimenter.operations[self._random.integers(len(self._inquiries))]
            return name, self._inquiries[name].any_object()
        name = max(wanted, key=lambda name: wanted[name].promise)
        return name, wanted[name].row

    def experience(self, problem: tuple[str, int]) -> tuple[str, int, int]:
        return *problem, self._experimenter.perform(*problem)

    def revise(self, experience: tuple[str, int, int]) -> None:
        name, row, outcome = experience
        self._inquiries[name].learn(row, outcome)

    def beliefs(self, operation: str) -> tuple[Rule, Numbers]:
        return self._inquiries[operation].beliefs()

    def _proposals(self, thorough: bool) -> dict[str, Proposal]:
        offered = {name: inquiry.propose(thorough) for name, inquiry in self._inquiries.items()}
        return {name: proposal for name, proposal in offered.items() if proposal}
