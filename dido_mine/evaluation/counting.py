"""A model's rules counted on other rows, in one pass."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from dido_connectors.errors import DidoError, find_name, option
from dido_connectors.table import Table
from dido_mine.data.categories import Unseen, checked_expressions, label_of
from dido_mine.data.measures import measures_of
from dido_mine.data.sums import (
    HOLDOUT_STREAM,
    WeightScale,
    batch_of,
    is_measured,
    number_column,
    profile_of,
    refuse_bad_weights,
    seeded_hash,
    sign_of,
    sum_groups,
)
from dido_mine.evaluation.changes import Rules, check_comparable, compare
from dido_mine.evaluation.drift import drift_tests, implied_profile, share_tests
from dido_mine.evaluation.result import Evaluation
from dido_mine.formatting import quoted
from dido_mine.rules.network import Group, Label
from dido_mine.rules.schema import MAX_OUTCOMES
from dido_mine.rules.sql import rule_number

MAX_SLICES, MAX_EVALUATED_GROUPS = 5_000, 1_000_000


def evaluate_table(table: Table, model: Rules, by: str | None, other: Rules | None) -> Evaluation:
    summary, network, schema = model.summary, model.network, model.summary.schema
    if other:
        check_comparable(summary, other.summary)
    by = None if by is None else find_name(by, table.fields)
    groups, unseen = _count(table, model, by, other)
    if not groups:
        raise DidoError(f"There are no rows. Check the source, and {option('where')} if given.")
    weights = model.objective.weights(network.learned + network.held_out).tolist()
    reference = network.profile or implied_profile(summary, weights)
    shares, gaps = share_tests(
        reference, profile_of(groups, network.root, sorted(network.root.columns))
    )
    n_rows = sum(group.rows for group in groups)
    known = [group for group in groups if group.stratum is not None]
    n_skipped = n_rows - sum(group.rows for group in known)
    notes = [*table.notes, *filter(None, [_lack_of(schema.target.name, table)])]
    result = Evaluation(summary, n_rows, n_skipped, shares, gaps, unseen, notes)
    refuse_bad_weights(schema.weight, known)
    if weighted := [group for group in known if group.weight]:
        scale = WeightScale(sum(g.rows for g in weighted), sum(g.weight for g in weighted))
        groups = [group if group.stratum is None else scale.group(group) for group in groups]
        result = _with_outcomes(result, list(map(scale.group, weighted)), table, model, by)
    elif by is not None:
        raise DidoError(f"No row has an outcome, which {option('by')} needs.")
    return replace(result, comparison=compare(groups, model, other)) if other else result


def _with_outcomes(
    result: Evaluation, groups: Sequence[Group], table: Table, model: Rules, by: str | None
) -> Evaluation:
    objective, network, summary = model.objective, model.network, model.summary
    schema, metrics = summary.schema, objective.metrics(network)
    known, by_slice = set(objective.strata), defaultdict(list)
    unseen: dict[Label, float] = defaultdict(float)
    for group in groups:
        by_slice[group.slice].append(group)
        if group.stratum not in known:
            unseen[group.stratum] += group.weight
    if len(unseen) > MAX_OUTCOMES:
        raise DidoError(f"The target {schema.target.name!r} has over {MAX_OUTCOMES:,} new values.")

    # Without their column, the groups are taken to be like those of the fit.
    is_batched = (schema.weight and network.design_effects) or schema.group in table.fields
    effects = metrics.design_effects(groups) if is_batched else network.design_effects
    sums, n_rules = objective.accumulate(groups, network.root.n_rules), network.root.n_rules
    slices = {
        value: metrics.estimates(objective.accumulate(by_slice[value], n_rules), effects)
        for value in sorted(by_slice if by is not None else (), key=lambda v: (v is None, v))
    }
    tests = list(drift_tests(summary.rules, metrics.estimates(sums, effects), slices))
    overall = metrics.overall(quoted(schema.target.name), sums, result.n_rows - result.n_skipped)
    return replace(result, rules=tests, overall=overall, by=by, unseen_outcomes=unseen)


def _count(
    table: Table, model: Rules, by: str | None, other: Rules | None
) -> tuple[list[Group], list[Unseen]]:
    """Without the target, no group has a stratum."""
    schema, root = model.summary.schema, model.summary.root
    target, has_target = schema.target, not _lack_of(schema.target.name, table)
    # Outcomes are counted anyway, so their spellings are read afterwards.
    is_labelled_later, counted = target.kind == "text" and target.positive is None, target
    if is_labelled_later:
        seen = target.seen and replace(target.seen, digests=None, twins=())
        counted = replace(target, merged=(), seen=seen)
    needed = [*schema.tested(root.columns), *[counted] * has_target]
    columns, unseen = checked_expressions(table, needed)
    measures = measures_of(table, schema) if schema.is_averaged and has_target else None
    weight = number_column(table, schema.weight) if schema.weight and has_target else None
    group = schema.group if schema.group in table.fields else None
    keys = {
        "rule": rule_number(root, columns),
        "stratum": is_measured(measures) if measures else columns.get(target.name),
        "slice": None if by is None else _slice(table, by),
        "sign": sign_of(weight),
    }
    if weight or group:
        keys["batch"] = batch_of(seeded_hash(table, 0, HOLDOUT_STREAM, group))
    if other:
        theirs = other.summary.schema.tested(other.summary.root.columns)
        keys["other_rule"] = rule_number(other.summary.root, checked_expressions(table, theirs)[0])
    values = model.objective.values(measures) if measures else []
    tested = [columns[name] for name in sorted(root.columns)]
    groups = sum_groups(table, keys, weight, values, MAX_EVALUATED_GROUPS, tested)
    if len(groups) == MAX_EVALUATED_GROUPS or len({g.slice for g in groups}) > MAX_SLICES:
        name = target.name if by is None else by
        raise DidoError(f"Column {name!r} has too many values to count by. Make bands of them.")
    if is_labelled_later:
        cells = dict.fromkeys(group.stratum for group in groups if group.stratum is not None)
        labels = {cell: label_of(cell, target) for cell in cells}
        groups = [group._replace(stratum=labels.get(group.stratum)) for group in groups]
    return groups, [values for values in unseen if values.column.name != target.name]


def _lack_of(name: str, table: Table) -> str:
    """What to say if the table has no such column."""
    try:
        find_name(name, table.fields)
    except DidoError as error:
        return str(error).partition(" The columns are")[0]
    return ""


def _slice(table: Table, name: str) -> exp.Expr:
    """The column's value, or for a time its day."""
    if (kind := table.fields[name].kind) is None:
        raise DidoError(f"Column {name!r} does not hold numbers, text, booleans or times.")
    value = table.value(name)
    return exp.cast(exp.cast(value, "DATE"), "TIMESTAMP") if kind == "time" else value
