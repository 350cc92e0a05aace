"""The loop's steps in an interactive domain: always make the most promising experiment."""

import numpy as np

from dido_mine.domains.interactive import Laboratory
from dido_mine.learn.explorer.inquiry import Inquiry, Proposal
from dido_mine.network.cases import Numbers
from dido_mine.network.rules import Rule


class Explorer:
    def __init__(self, lab: Laboratory, random: np.random.Generator, curious: bool) -> None:
        """Unless `curious`, experiments are chosen at random, until all is verified."""
        self._lab, self._random, self._curious = lab, random, curious
        self._inquiries = {name: Inquiry(lab, name, random) for name in lab.operations}

    def choose(self) -> tuple[str, int] | None:
        wanted = self._proposals(thorough=False)
        # One narrow rule makes others likely, and is the only evidence that there could be any.
        if not wanted and any(inquiry.has_narrow_rule for inquiry in self._inquiries.values()):
            wanted = self._proposals(thorough=True)
        if not wanted:
            return None
        if not self._curious:
            name = self._lab.operations[self._random.integers(len(self._inquiries))]
            return name, self._inquiries[name].any_object()
        name = max(wanted, key=lambda name: wanted[name].promise)
        return name, wanted[name].row

    def experience(self, problem: tuple[str, int]) -> tuple[str, int, int]:
        return *problem, self._lab.perform(*problem)

    def revise(self, experience: tuple[str, int, int]) -> None:
        name, row, outcome = experience
        self._inquiries[name].learn(row, outcome)

    def beliefs(self, operation: str) -> tuple[Rule, Numbers]:
        return self._inquiries[operation].beliefs()

    def _proposals(self, thorough: bool) -> dict[str, Proposal]:
        offered = {name: inquiry.propose(thorough) for name, inquiry in self._inquiries.items()}
        return {name: proposal for name, proposal in offered.items() if proposal}
