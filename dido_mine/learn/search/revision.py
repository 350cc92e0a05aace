"""Theory modification on a table: from rules and rows, through the search, to better rules."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dido_mine.data.experiences import Experiences
from dido_mine.learn.search.encoding import encode
from dido_mine.learn.search.evidence import as_evidence
from dido_mine.learn.search.ladder import other_sizes, standing
from dido_mine.learn.search.prices import PER_ERROR, TYPICAL_NATS
from dido_mine.learn.search.scales import Bins
from dido_mine.learn.search.stages import Goal, Search, holding
from dido_mine.learn.search.trees import to_rule, to_tree
from dido_mine.learn.search.wording import reword
from dido_mine.rules.network import Rule, Standing


class Revision(NamedTuple):
    theory: Rule
    gain: float = 0.0
    """In prices of one condition."""
    is_capped: bool = False
    """More conditions or rules would have paid."""
    standings: tuple[Standing, ...] = ()
    """Of this theory, and then of others that are smaller or larger."""


def revise(theory: Rule, seen: Experiences, goal: Goal, *, final: bool) -> Revision:
    totals = np.bincount(seen.outcomes, seen.weights, len(goal.costs)).astype(float)
    seen, dispersion = as_evidence(seen, theory, len(goal.costs))
    encoding, sample = encode(seen, PER_ERROR * goal.costs, theory)
    if not encoding.names or goal.limits.conditions == 0 or goal.limits.rules == 1:
        return Revision(Rule())
    search = Search(sample, goal, dispersion)
    start = search.chain(sample, to_tree(theory, encoding, len(goal.costs)))
    best = search.refine(start) if theory.exceptions else search.from_scratch(start)
    best = search.audit(search.probe(best))
    is_capped = max(best.pressure) > 1 and best.size > 0
    if final:
        best = search.perfect(best)
    before, after = search.prices.totals([start, best])
    gain = (before - after) / (TYPICAL_NATS * search.prices.per_nat)
    others = other_sizes(search, best) if final and goal.wants_ladder else []
    standings = tuple(standing(chain, totals) for chain in [best, *others])
    return Revision(reword(to_rule(best.tree, encoding), seen), gain, is_capped, standings)


def sharpen(theory: Rule, seen: Experiences, goal: Goal) -> Rule:
    """Move thresholds off the bins' edges, by cutting ever more finely round them."""
    seen, dispersion = as_evidence(seen, theory, len(goal.costs))
    tested = {name: values for name, values in seen.cases.items() if name in theory.columns}
    seen = replace(seen, cases=tested)
    for _ in range(2):
        encoding, sample = encode(seen, PER_ERROR * goal.costs, theory)
        if all(scale.complete for scale in encoding.scales if isinstance(scale, Bins)):
            break
        search = Search(sample, goal, dispersion)
        chain = search.chain(sample, to_tree(theory, encoding, len(goal.costs)))
        chain.run(holding(chain, search.prices.per_nat / 3), search.work / 12)
        theory = reword(to_rule(chain.tree, encoding), seen)
    return theory
