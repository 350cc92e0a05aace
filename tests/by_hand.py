"""Applies printed rules to a row as a reader would, sharing no code with the product."""

import ast
import operator
import re
from itertools import groupby

import pandas as pd

FIGURES = re.compile(r"(! ?)?\[(?P<number>\d+)\](\s+\S+){5}$")
TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|[(){},]|[^\s(){},"]+')
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}


def rule_numbers(printed, frame):
    clauses = _clauses(printed)
    return [_decide(clauses, row) for row in frame.to_dict("records")]


def _clauses(printed):
    """The depth, tokens and rule number of each IF or ELSE."""
    clauses = []
    for line in printed.split("\n\n")[1].split("\n")[1:]:
        margin = re.match(r"(│  )*", line).end()
        if re.match(r"IF|ELSE|ALWAYS", line[margin:]):
            clauses.append({"depth": margin // 3, "tokens": [], "number": None})
        clauses[-1]["tokens"] += TOKEN.findall(FIGURES.sub("", line[margin:]))
        if figures := FIGURES.search(line):
            clauses[-1]["number"] = int(figures["number"])
    return clauses


def _decide(clauses, row):
    depth = 0
    for clause in clauses:
        if clause["depth"] == depth and _holds(clause["tokens"], row):
            if clause["number"]:
                return clause["number"]
            depth += 1
    raise AssertionError("no clause decides the row")


def _holds(tokens, row):
    if "IF" not in tokens:
        return True
    conjunction = _split(tokens[tokens.index("IF") + 1 :], "THEN")[0]
    return all(_satisfied(condition, row) for condition in _split(conjunction, "AND"))


def _satisfied(tokens, row):
    if or_missing := tokens[-3:] == ["or", "missing", ")"]:
        tokens = tokens[1:-3]
    verbs = [n for n, token in enumerate(tokens) if token in COMPARISONS]
    if len(verbs) == 2:  # A range.
        first, second = verbs
        name, lower = tokens[first + 1 : second], tokens[first].replace("<", ">")
        if pd.isna(row[_text(name)]):
            return or_missing
        bounds = [*name, lower, *tokens[:first]], tokens[first + 1 :]
        return all(_satisfied(bound, row) for bound in bounds)
    verb = next(n for n, token in enumerate(tokens) if token in (*COMPARISONS, "is", "in", "not"))
    value, (verb, *rest) = row[_text(tokens[:verb])], tokens[verb:]
    if verb == "is":
        return pd.isna(value) == (rest == ["missing"])
    if pd.isna(value):
        return or_missing
    if verb in COMPARISONS:
        return COMPARISONS[verb](value, _like(value, rest))
    listed = [_like(value, label) for label in _split(rest[rest.index("{") + 1 : -1], ",")]
    return (value in listed) == (verb == "in")


def _like(value, tokens):
    if isinstance(value, bool):
        return {"true": True, "false": False}[_text(tokens)]
    return float(_text(tokens)) if isinstance(value, int) else type(value)(_text(tokens))


def _text(tokens):
    return ast.literal_eval(tokens[0]) if tokens[0].startswith('"') else " ".join(tokens)


def _split(tokens, separator):
    return [list(part) for found, part in groupby(tokens, separator.__eq__) if not found]


def satisfying(definition, rows):
    """Whether each row satisfies a definition that stands alone."""
    if definition in ("always", "never"):
        return [definition == "always"] * len(rows)
    clauses = [
        _split(tokens[1:-1], "OR") if "OR" in tokens else [tokens]
        for tokens in _split(TOKEN.findall(definition), "AND")
    ]
    return [all(any(_satisfied(test, row) for test in each) for each in clauses) for row in rows]
