"""Around the search for `find`: the exact capacity, the flags and the leads."""

from dataclasses import replace

import numpy as np

from dido_mine.data.experiences import Experiences
from dido_mine.data.table import TableDomain
from dido_mine.learn.encoding import to_rule
from dido_mine.learn.evidence import Evidence, as_evidence
from dido_mine.learn.loop import count_rules
from dido_mine.learn.policy import sought_outcome
from dido_mine.learn.rewording import reword
from dido_mine.learn.search import search_of
from dido_mine.learn.settings import Task
from dido_mine.learn.tidying import tidied
from dido_mine.rules.network import Lead, Network, Rule, Shortlist
from dido_mine.rules.printing import conjunction_words

MAX_TIGHTENINGS = 3


def count_list(root: Rule, seen: Experiences, domain: TableDomain, task: Task) -> Network:
    """`count_rules`, for a list that keeps to its capacity in all rows, drawn or not."""
    evidence, limit = as_evidence(seen, root, task), task.policy.max_share or 1.0

    def counted(root: Rule) -> Network:
        network = count_rules(root, seen, domain, task)
        return domain.with_profile(network) if domain.n_skipped else network

    network, n_tries = counted(root), 0
    while network.root != root.given and (share := _share(network, task)) > limit * (1 + 1e-12):
        root, n_tries = network.root, n_tries + 1
        if n_tries > MAX_TIGHTENINGS:
            root = replace(root, exceptions=root.exceptions[:-1])
        else:
            is_flagged = root.route(seen.cases, len(seen)) < len(root.exceptions)
            drawn = float(np.average(is_flagged, weights=evidence.table_weights))
            room = drawn * limit / share * (1 - 0.003 * n_tries**2)
            tighter = replace(task, policy=replace(task.policy, max_share=room))
            root = _descended(root, evidence, tighter, domain, is_far=limit < 0.9 * share)
        network = counted(root)
    if (flag := sought_outcome(task.objective)) is None:
        return network
    [other] = (outcome for outcome in task.objective.strata if outcome != flag)
    flagged = tuple(replace(rule, then=flag) for rule in network.root.exceptions)
    return replace(network, root=replace(network.root, exceptions=flagged, then=other))


def _share(network: Network, task: Task) -> float:
    """Of the learning rows, or of all rows if that is more and they were split at random."""
    learned, held_out = map(task.objective.weights, (network.learned, network.held_out))
    sides = [learned, learned + held_out * (task.options.test_where is None)]
    if network.profile and not (task.options.weight or task.options.test_where):
        sides.append(np.array(network.profile.rows, np.float64))  # With those that lack an outcome.
    return max(float(side[:-1].sum() / side.sum()) for side in sides)


def _descended(
    root: Rule, evidence: Evidence, task: Task, domain: TableDomain, is_far: bool
) -> Rule:
    if not (search := search_of(evidence, root, task)):
        return root.given
    chain = search.start(root)
    chain = search.prune(search.grow(chain)) if is_far else chain
    chain.descend(search.penalties.per_nat, search.work * task.settings.threshold_work)
    root = reword(to_rule(chain.tree, search.encoding, root.given), evidence.rows)
    return tidied(root, evidence, task, domain.weights)


def shortlist_of(network: Network, seen: Experiences, domain: TableDomain, task: Task) -> Shortlist:
    root, policy, settings = network.root, task.policy, task.settings
    evidence, luck = as_evidence(seen, root, task), settings.luck
    if policy.min_rate is not None and (search := search_of(evidence, root, task)):
        luck += settings.luck_of_length * search.start(root).length
    leads = _leads(root, evidence, task, domain) if root == root.given else ()
    learned, held_out = domain.count_alone([*root.exceptions, *leads], task.objective).tolist()
    n_flagged, levels = len(root.exceptions), domain.schema.levels
    return Shortlist(
        alone=tuple(map(tuple, (held_out if network.has_holdout else learned)[:n_flagged])),
        min_rate=policy.min_rate,
        max_share=policy.max_share,
        monotone=tuple(policy.monotone.items()),
        luck=luck,
        leads=tuple(
            Lead(conjunction_words(lead.conditions, levels), tuple(learned[n]), tuple(held_out[n]))
            for n, lead in enumerate(leads, start=n_flagged)
        ),
    )


def _leads(given: Rule, evidence: Evidence, task: Task, domain: TableDomain) -> tuple[Rule, ...]:
    if task.limits.conditions == 0:
        return ()
    settings = task.settings
    caps = {"max_rules": settings.n_leads + 1, "max_rule_conditions": settings.lead_depth}
    options = replace(task.options, **caps)  # type: ignore[arg-type]
    task = replace(task, options=options, policy=replace(task.policy, min_rate=None))
    if not (search := search_of(evidence, given, task)):
        return ()
    search.start(given)
    root = reword(to_rule(search.leads().tree, search.encoding, given), evidence.rows)
    return tidied(root, evidence, task, domain.weights).exceptions[len(given.exceptions) :]
