"""The DIDO loop: figure 1 of the 1993 paper. Tables and interactive domains both run it."""

from typing import Protocol, TypeVar

Problem = TypeVar("Problem")
Experience = TypeVar("Experience")


class Learner(Protocol[Problem, Experience]):
    def choose(self) -> Problem | None:
        """Problem choice: what is most uncertain, or None if nothing is worth asking."""

    def experience(self, problem: Problem, /) -> Experience:
        """Experience generation and filtering: ask the domain, and keep what is informative."""

    def revise(self, experience: Experience, /) -> None:
        """Theory modification: conjecture and retract."""


def run(learner: Learner[Problem, Experience]) -> None:
    while (problem := learner.choose()) is not None:
        learner.revise(learner.experience(problem))
