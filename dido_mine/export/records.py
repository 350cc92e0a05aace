"""The rules and their figures as plain data, for JSON and for tables."""

from typing import Any

from dido_mine.export.definitions import definitions
from dido_mine.export.figures import accuracy, baseline, judged_counts, shares
from dido_mine.export.wording import conjunction_words
from dido_mine.network.history import History
from dido_mine.network.rules import Network
from dido_mine.network.schema import Schema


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


def summary(schema: Schema, network: Network, history: History) -> dict[str, Any]:
    """All that the text says, for a program to read."""
    by_outcome = {
        "probabilities": network.rates,
        "learned": network.learned,
        "held_out": network.held_out,
    }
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
        "rules": [
            record | {name: values[place].tolist() for name, values in by_outcome.items()}
            for place, record in enumerate(rule_records(schema, network))
        ],
    }
