"""The rules as the page shows them: in a ranking, and as a tree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dido_connectors.table import Levels
from dido_mine.export.chart import Axis, ticks
from dido_mine.export.measures.figures import RuleFigures, rule_figures, shares
from dido_mine.export.words.standalone import definitions
from dido_mine.export.words.wording import conjunction_words
from dido_mine.formatting import value_words
from dido_mine.rules.network import Network, Rule
from dido_mine.rules.schema import Schema

_WARM, _COOL = 42, 255
_GOLDEN_ANGLE = 137.5
"""Steps of this many degrees keep the hues of any number of outcomes apart."""


@dataclass(frozen=True)
class Entry:
    definition: str
    prediction: str
    figures: RuleFigures
    estimate: float
    """The rate expected from the learning rows. Ranking by held-out rates would flatter the top."""
    hue: int


@dataclass(frozen=True)
class Branch:
    """A box of the picture: a rule that decides, or a premise over further branches."""

    keyword: str
    words: str
    rows: float
    entry: Entry | None = None
    branches: tuple["Branch", ...] = ()


def entries(schema: Schema, network: Network, reported: int | None) -> list[Entry]:
    """One for each rule, in order of number. They count `reported`, or else their predictions."""
    found, words, judged = [], definitions(schema, network), shares(network, reported)
    bases = network.learned.sum(axis=0) / network.learned.sum()
    for place, figures in enumerate(rule_figures(network)):
        predicted = int(network.predictions[place])
        estimate = float(network.rates[place, predicted if reported is None else reported])
        if reported is None:
            colour = hue(predicted)
        else:
            colour = _WARM if estimate > bases[reported] + 1e-9 else _COOL
        prediction = value_words(network.outcomes[predicted])
        figures = replace(figures, judged=judged[place])
        found.append(Entry(words[place], prediction, figures, estimate, colour))
    return found


def hue(outcome: int) -> int:
    return round(_COOL + _GOLDEN_ANGLE * outcome) % 360


def ranked(rules: Sequence[Entry]) -> list[Entry]:
    return sorted(rules, key=lambda rule: -rule.estimate)


def scale(rules: Sequence[Entry]) -> Axis:
    """One axis for all the intervals, which ends early for a rare outcome."""
    highs = (rule.figures.judged.interval[1] for rule in rules if rule.figures.judged.rows)
    return Axis("", ticks(100 * max(highs)), "%")


def tree(root: Rule, rules: Sequence[Entry], levels: Levels) -> Branch:
    remaining = iter(rules)

    def decided(keyword: str, words: str) -> Branch:
        entry = next(remaining)
        return Branch(keyword, words, entry.figures.judged.rows, entry)

    def grown(rule: Rule, keyword: str) -> Branch:
        words = conjunction_words(rule.conditions, levels)
        if not rule.exceptions:
            return decided(keyword, words)
        branches = [grown(each, "else if" if n else "if") for n, each in enumerate(rule.exceptions)]
        branches.append(decided("else", ""))
        rows = sum(branch.rows for branch in branches)
        return Branch(keyword, words, rows, None, tuple(branches))

    return grown(root, "Start")
