"""How large a model file may be: far above any learned model, and within a small memory."""

from typing import Any

from dido_connectors.errors import DidoError

MAX_BYTES = 64_000_000
MAX_RULES = 20_000
MAX_CONDITIONS = 50_000
MAX_LEVELS = 128
"""Rules are walked by recursion, which Python bounds."""


def check_bytes(n_bytes: int, model: str) -> None:
    _check(model, n_bytes, MAX_BYTES, "bytes")


def check_shape(root: Any, model: str) -> None:
    """`root` is JSON that nothing has checked yet, since decoding a huge one would take long."""
    rules, n_rules, n_conditions, n_levels = [root], 0, 0, 0
    while rules:
        n_rules += len(rules)
        _check(model, n_rules, MAX_RULES, "rules")
        _check(model, n_levels, MAX_LEVELS, "levels of exceptions")
        n_conditions += sum(len(_listed(rule, "conditions")) for rule in rules)
        _check(model, n_conditions, MAX_CONDITIONS, "conditions")
        rules = [exception for rule in rules for exception in _listed(rule, "exceptions")]
        n_levels += 1


def _listed(rule: Any, key: str) -> list[Any]:
    return rule[key] if isinstance(rule, dict) and isinstance(rule.get(key), list) else []


def _check(model: str, count: int, most: int, what: str) -> None:
    if count > most:
        advice = "Fit again with a smaller --max-conditions."
        raise DidoError(f"{model} exceeds the limit of {most:,} {what}. {advice}")
