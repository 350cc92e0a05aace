"""The rules and their figures as plain data, for JSON and for tables."""

from dataclasses import asdict
from typing import Any

from dido_mine.export.measures.figures import (
    RuleFigures,
    accuracy,
    auc,
    baseline,
    concentration,
    is_too_small,
    judged_counts,
    recalls,
    reported_outcome,
    rule_figures,
    shares,
)
from dido_mine.export.measures.shares import Share
from dido_mine.export.words.definitions import definitions
from dido_mine.export.words.wording import conjunction_words
from dido_mine.rules.network import History, Network
from dido_mine.rules.schema import Schema


def rule_records(schema: Schema, network: Network) -> list[dict[str, Any]]:
    """One record for each rule of the flat list."""
    total = float(judged_counts(network).sum())
    rules = zip(definitions(network.root), network.predictions, shares(network), strict=True)
    return [
        {
            "rule": number,
            "conditions": conjunction_words(conditions, schema.levels),
            "prediction": network.outcomes[prediction],
            "rows": share.rows,
            "support": share.rows / total,
            "confidence": share.rate,
            "confidence_low": share.interval[0],
            "confidence_high": share.interval[1],
        }
        for number, (conditions, prediction, share) in enumerate(rules, start=1)
    ]


def share_record(share: Share) -> dict[str, Any]:
    low, high = share.interval
    return {
        "rows": share.rows,
        "cases": share.hits,
        "rate": share.rate,
        "rate_low": low,
        "rate_high": high,
    }


def _figures_record(rule: RuleFigures) -> dict[str, Any]:
    return share_record(rule.judged) | {
        "lift": rule.lift,
        "learned_rate": rule.learned.rate,
        "is_weaker": rule.is_weaker,
        "inflation": rule.judged.inflation,
    }


def summary(schema: Schema, network: Network, history: History) -> dict[str, Any]:
    """All that the text says, for a program to read."""
    by_outcome = {
        "probabilities": network.rates,
        "learned": network.learned,
        "held_out": network.held_out,
    }
    reported, top = reported_outcome(network), concentration(network)
    rules = zip(rule_records(schema, network), rule_figures(network), strict=True)
    return {
        "target": schema.target.name,
        "outcomes": network.outcomes,
        "n_rows": history.n_rows,
        "n_skipped": history.n_skipped,
        "n_drawn": sum(history.draws),
        "stop": history.stop,
        "notes": schema.notes,
        "n_conditions": network.root.n_conditions,
        "figures_for": "held_out" if network.held_out.any() else "learned",
        "accuracy": accuracy(network),
        "baseline_accuracy": baseline(network)[1],
        "auc": auc(network),
        "recall": [share.rate for share in recalls(network)],
        "positive": None if reported is None else network.outcomes[reported],
        "concentration": asdict(top) if top else None,
        "is_too_small": is_too_small(network),
        "ladder": [asdict(rung) for rung in history.ladder],
        "is_capped": history.is_capped,
        "group": schema.group,
        "weight": schema.weight,
        "rules": [
            record
            | _figures_record(figures)
            | {name: values[place].tolist() for name, values in by_outcome.items()}
            for place, (record, figures) in enumerate(rules)
        ],
    }
