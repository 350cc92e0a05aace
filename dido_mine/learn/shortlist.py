"""Around the search for `find`: the user's policy, the exact capacity, and the leads."""

from dataclasses import replace

import numpy as np

from dido_connectors.errors import DidoError, find_name, option
from dido_mine.data.experiences import Experiences
from dido_mine.data.table import TableDomain
from dido_mine.learn.encoding import to_rule
from dido_mine.learn.evidence import Evidence, as_evidence
from dido_mine.learn.goals import is_monotone
from dido_mine.learn.loop import count_rules
from dido_mine.learn.rewording import reword
from dido_mine.learn.search import search_of
from dido_mine.learn.settings import Policy, Task
from dido_mine.learn.tidying import tidied
from dido_mine.options import FindOptions
from dido_mine.rules.network import Label, Lead, Network, Rule, Shortlist
from dido_mine.rules.printing import conjunction_words
from dido_mine.rules.schema import Schema

MAX_TIGHTENINGS = 3


def policy_of(options: FindOptions, schema: Schema) -> Policy:
    rate, names = options.least_rate, [column.name for column in schema.features]
    if rate is not None and not schema.is_averaged and not 0 < rate < 1:
        wanted = "Give a share above 0 and below 1, such as 0.65 or 65%."
        raise DidoError(f"{option('min_rate')} cannot be {options.min_rate!r}. {wanted}")
    try:
        monotone = {find_name(name, names): way for name, way in (options.monotone or {}).items()}
    except DidoError as error:
        raise DidoError(
            f"{option('monotone')} needs a column that rules may test. {error}"
        ) from None
    return Policy(rate, options.capacity, monotone)


def as_list(given: Rule, policy: Policy, schema: Schema, flag: Label | None) -> Rule:
    """The user's rules as the start of a list, whose rules all predict `flag`."""
    columns = {column.name: column for column in schema.features}
    for number, rule in enumerate(given.exceptions, start=1):
        if rule.exceptions:
            problem = "find needs a flat list, and the given rules are nested."
            raise DidoError(f"{problem} Write each rule whole, with AND, or use fit.")
        if rule.then not in (None, flag):
            problem = f"find flags every rule, so given rule {number} cannot say THEN {rule.then}."
            raise DidoError(
                f"{problem} Take that out, or leave its rows out with {option('where')}."
            )
        for test in (test for test in rule.conditions if test.column in policy.monotone):
            if not is_monotone(test, columns[test.column], way := policy.monotone[test.column]):
                words = conjunction_words([test], schema.levels)
                raise DidoError(
                    f"Given rule {number} tests {words}, which breaks "
                    f"{option('monotone', {test.column: way})}. Change one of them."
                )
    if given.then is not None and flag in (None, given.then):
        raise DidoError("find never flags the last ELSE. Take its THEN out.")
    return replace(given, then=None, is_list=True)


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
    return network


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
