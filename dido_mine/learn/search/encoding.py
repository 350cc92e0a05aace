"""Experiences as the kernels want them: a byte a cell, identical rows merged."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from dido_mine.data.experiences import Experiences
from dido_mine.learn.kernels.layout import ANY_VALUE, COLUMN, MISSING, WORD, Record, Records, Sample
from dido_mine.learn.search.scales import Bins, Codes, Names
from dido_mine.rules.conditions import (
    MAX_LISTED,
    Categories,
    Condition,
    IsMissing,
    Numbers,
    OneOf,
    Rows,
    Threshold,
)
from dido_mine.rules.network import Rule

GOLDEN_RATIO = (1 + 5**0.5) / 2
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Encoding:
    """The dictionary between the network's conditions and the kernels' tests."""

    names: list[str]
    scales: list[Any]
    columns: Records

    def condition(self, test: Record) -> Condition:
        column = test["column"]
        if not test["n_listed"] and test["cut"] == ANY_VALUE:
            return IsMissing(self.names[column], negated=not test["negated"])
        or_missing = bool(test["missing"] != test["negated"])
        return self.scales[column].condition(self.names[column], test, or_missing)

    def fill(self, test: Record, condition: Condition) -> None:
        test["column"] = column = self.names.index(condition.column)
        if isinstance(condition, IsMissing):
            test["cut"], test["negated"] = ANY_VALUE, not condition.negated
        else:
            self.scales[column].fill(test, condition)
            test["missing"] = condition.or_missing != test["negated"]


def encode(seen: Experiences, costs: Numbers, start: Rule) -> tuple[Encoding, Sample]:
    encoding, codes = to_codes(seen, start)
    rows, weights = _merge_twins(codes, seen)
    return encoding, pack(codes, rows, seen.outcomes[rows], weights, encoding.columns, costs)


def to_codes(seen: Experiences, start: Rule) -> tuple[Encoding, Codes]:
    """The (columns, rows) codes, on scales in which the conditions of `start` can be said."""
    focus = defaultdict[str, list[Any]](list)
    for rule in start.walk():
        for condition in rule.conditions:
            if isinstance(condition, Threshold):
                focus[condition.column].append(condition.cut)
            elif isinstance(condition, OneOf):
                focus[condition.column].extend(condition.labels)

    names, scales, coded = [], [], []
    for name, values in seen.cases.items():
        scale, codes = (
            Names.of(values, seen.frequencies, focus[name])
            if isinstance(values, Categories)
            else Bins.of(values, seen.distinct(name), focus[name])
        )
        if codes.min() < codes.max():
            names.append(name)
            scales.append(scale)
            coded.append(codes)
    columns = np.zeros(len(names), COLUMN)
    for column, scale, codes in zip(columns, scales, coded, strict=True):
        column["n_codes"], column["nominal"] = scale.n_codes, isinstance(scale, Names)
        column["has_missing"] = codes.max() == MISSING
        lists = [math.comb(scale.n_codes, length) for length in range(1, MAX_LISTED + 1)]
        choices = [2 if column["nominal"] else scale.n_codes, *lists]
        column["lengths"] = np.log(np.maximum(2, np.array(choices, float)) * len(names))

    matrix = np.array(coded, np.uint8).reshape(len(names), len(seen))
    return Encoding(names, scales, columns), matrix


def _merge_twins(codes: Codes, seen: Experiences) -> tuple[Rows, Numbers]:
    """One row of each kind with their summed weight, in an order that ignores the source's."""
    hashes = seen.outcomes.astype(np.uint64)
    for column in codes:
        hashes *= HASH_MULTIPLIER
        hashes ^= hashes >> np.uint64(32)
        hashes += column
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    weights = np.bincount(inverse, seen.weights).astype(np.float64)
    order = np.lexsort((weights, seen.outcomes[first]))
    return first[order], weights[order]


def pack(
    codes: Codes, rows: Rows, outcomes: Rows, weights: Numbers, columns: Records, costs: Numbers
) -> Sample:
    """Lay rows, which come sorted by outcome, into words."""
    sizes = np.bincount(outcomes)
    n_words = -(-sizes // 64)
    padding = np.cumsum(64 * n_words - sizes) - (64 * n_words - sizes)
    slots = np.arange(len(rows)) + padding[outcomes]
    source, laid = np.zeros(64 * n_words.sum(), np.intp), np.zeros(64 * n_words.sum())
    source[slots], laid[slots] = rows, weights

    words, by_word = np.zeros(n_words.sum(), WORD), laid.reshape(-1, 64)
    words["outcome"] = np.repeat(np.arange(len(sizes)), n_words)
    words["weight"] = by_word[:, 0]
    words["rows"] = _bits(by_word > 0)
    words["uneven"] = _bits(by_word != by_word[:, :1])
    scattered = np.argsort(np.arange(len(words)) * GOLDEN_RATIO % 1)
    return Sample(codes.take(source, axis=1), words, scattered, laid, columns, costs)


def regroup(sample: Sample, places: Rows) -> Sample:
    """Put rows that share a place side by side, so that a small rule's rows fill few words."""
    rows = np.flatnonzero(sample.weights)
    outcomes = sample.words["outcome"][rows // 64]
    rows = rows[np.argsort(outcomes << 32 | places[rows], kind="stable")]
    return pack(sample.codes, rows, outcomes, sample.weights[rows], sample.columns, sample.costs)


def _bits(flags: Any) -> Any:
    return np.packbits(flags, axis=1, bitorder="little").view("<i8")[:, 0]
