"""From an opened table and a task to the parts of a model."""

from collections.abc import Callable
from dataclasses import replace

from dido_mine.data.associations import alike_columns, condition_credits
from dido_mine.data.experiences import Experiences
from dido_mine.data.table import TableDomain
from dido_mine.learn.loop import Learned, Progress, count_rules, learn_table
from dido_mine.learn.settings import Task
from dido_mine.learn.shortlist import count_list, shortlist_of
from dido_mine.learn.stability import LEFT_OUT, N_REFITS, stability
from dido_mine.learn.versus import compare_groups
from dido_mine.metrics.summary import MAX_RANKED
from dido_mine.objectives.base import Objective
from dido_mine.rules.history import History
from dido_mine.rules.network import Network
from dido_mine.rules.schema import Schema


def fitted(
    domain: TableDomain,
    task: Task,
    progress: Progress,
    learn: Callable[[TableDomain, Task, Progress], Learned] = learn_table,
) -> tuple[Schema, Objective, Network, History]:
    def counted(
        domain: TableDomain, task: Task, tell: Progress
    ) -> tuple[Network, Experiences, History]:
        root, seen, history = learn(domain, task, tell)
        tell("Counting")
        count = count_list if root.is_list else count_rules
        return count(root, seen, domain, task), seen, history

    def refit(number: int) -> Network:
        progress(f"Refitting: {number} of {N_REFITS}")
        other = domain.holding_out(LEFT_OUT, stream=int(task.random.integers(2**31, 2**62)))
        quick = replace(task, options=replace(task.options, ladder=False))
        return counted(other, quick, lambda _: None)[0]

    comparison = None
    if domain.schema.versus:
        domain, objective, comparison = compare_groups(domain, task, progress)
        task = replace(task, objective=objective)
    objective, (network, seen, history) = task.objective, counted(domain, task, progress)
    network = domain.with_profile(domain.with_design_effects(network, objective))
    network = replace(network, credits=condition_credits(seen, network.root, objective))
    if network.root.is_list:
        network = replace(network, shortlist=shortlist_of(network, seen, domain, task))
    if task.options.stability:
        refits = list(map(refit, range(1, N_REFITS + 1)))
        history = replace(history, stability=stability(network, refits, seen, objective))
    ranked = list(objective.metrics(network).importances())[:MAX_RANKED]
    history = replace(
        history, comparison=comparison, alike=alike_columns(seen, network.root, ranked)
    )
    return domain.learned_schema(network.root, seen), objective, network, history
