"""What is said alike for every objective: of given rules, columns, refits and the learning."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dido_connectors.spelling import OFFSETS, ZONED
from dido_mine.formatting import percent, plural, quoted, rules_named, value_words
from dido_mine.metrics.shortlist import as_shortlist
from dido_mine.metrics.summary import MAX_RANKED, ColumnShare, Metrics, Summary
from dido_mine.metrics.taught import as_taught
from dido_mine.rules.network import Network, Numbers


def with_findings(summary: Summary, metrics: Metrics) -> Summary:
    history, alike, shares = summary.history, dict(summary.history.alike), metrics.importances()
    if metrics.network.shortlist:
        summary = as_shortlist(summary, metrics)
    if history.teaching:
        summary = as_taught(summary, metrics, history.teaching)
    if summary.root.is_given:
        summary = _with_given(summary, metrics.network)
    columns = [ColumnShare(name, share, alike.get(name, ())) for name, share in shares.items()]
    summary = _with_stability(summary, np.array([rule.learned.rows for rule in summary.rules]))
    closing = [*summary.closing, *_column_notes(columns), *summary.stability_notes]
    tested = summary.schema.tested(summary.root.columns)
    if zoned := [quoted(c.name) for c in tested if c.spelling.form in (ZONED, OFFSETS)]:
        closing.append(f"Times are in UTC: {', '.join(zoned)}.")
    if history.is_capped:
        closing.append("The cap limits the fit: more rules or conditions would sharpen the rates.")
    drawn, rounds = plural(sum(history.draws), "row"), plural(len(history.draws), "round")
    details = list(summary.details)
    details += [f"Drew {drawn} in {rounds}. Stopped: {history.stop}."] * bool(history.draws)
    return replace(summary, closing=closing, details=details, ranked_columns=columns)


def _with_given(summary: Summary, network: Network) -> Summary:
    origins = ["given" if rule.is_given else "learned" for rule in summary.root.walk()]
    rules = [
        replace(r, more_cells={**r.more_cells, "origin": its}, record={**r.record, "origin": its})
        for r, its in zip(summary.rules, origins, strict=True)
    ]
    cautions = ["Figures of given rules are honest only on rows that their author never saw."]
    is_empty = ~(network.learned.any(axis=1) | network.held_out.any(axis=1))
    if empty := (np.flatnonzero(is_empty) + 1).tolist():
        named = rules_named(empty) if len(empty) <= 3 * MAX_RANKED else f"{len(empty):,} rules"
        verb = "take" if empty[1:] else "takes"
        cautions.append(f"{named} {verb} no rows. Check the conditions, and the rules above.")
    return replace(
        summary,
        rules=rules,
        headings={**summary.headings, "origin": "origin"},
        columns=[*["origin"] * ("learned" in origins), *summary.columns],
        opening=[*summary.opening, *cautions],
        cautions=[*summary.cautions, *cautions],
    )


def _column_notes(columns: Sequence[ColumnShare]) -> Iterator[str]:
    if columns[1:]:
        named = ", ".join(f"{quoted(c.name)} {percent(c.share)}%" for c in columns[:MAX_RANKED])
        others = f", and {len(columns) - MAX_RANKED} more" * (len(columns) > MAX_RANKED)
        yield f"Share of what is explained: {named}{others}."
    if pairs := [
        f"{', '.join(map(quoted, c.alike))} (like {quoted(c.name)})" for c in columns if c.alike
    ]:
        yield f"Unused columns that say much the same: {'; '.join(pairs)}."


def _with_stability(summary: Summary, sizes: Numbers) -> Summary:
    if (found := summary.history.stability) is None:
        return summary
    n_refits, flips = found.n_refits, float(np.average(found.flips, weights=sizes))
    rules = [
        replace(
            rule,
            more_cells={**rule.more_cells, "recurs": f"{round(share * n_refits)}/{n_refits}"},
            record={**rule.record, "recurrence": share, "flips": its_flips},
        )
        for rule, share, its_flips in zip(
            summary.rules, found.recurrences, found.flips, strict=True
        )
    ]
    notes = [
        f"In {n_refits} refits on other samples, {percent(flips)}% of the decisions flip on "
        f"average, and {percent(found.ever_flipped)}% at least once."
    ]
    flagged = np.array([rule.prediction == rule.subject for rule in rules])
    if flagged.any() and not flagged.all():
        share = np.average(np.array(found.flips)[flagged], weights=sizes[flagged])
        label = value_words(rules[flagged.argmax()].subject)
        notes.append(
            f"Of the rows for which {label} is predicted, {percent(share)}% flip on average."
        )
    if seldom := [rule.number for rule in rules if found.recurrences[rule.number - 1] < 0.5]:
        named = rules_named(seldom) if len(seldom) <= MAX_RANKED else f"{len(seldom)} rules"
        notes.append(f"{named} recurred in under half of the refits.")
    return replace(
        summary,
        rules=rules,
        headings={**summary.headings, "recurs": "recurs"},
        columns=(*summary.columns, "recurs"),
        stability={"n_refits": n_refits, "flips": flips, "ever_flipped": found.ever_flipped},
        stability_notes=notes,
    )
