"""`Yes`, `yes` and `YES` in one column of a text file are one category, typed in three ways."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from sqlglot import exp

from dido_connectors.table import Table

if TYPE_CHECKING:
    import pyarrow as pa

Variants: TypeAlias = Mapping[str, Sequence[str]]
"""Each category in lower case, with the ways in which it is written, the commonest first."""

MOST_CATEGORIES = 500
"""More values than this are names or codes, in which case may matter."""
INITIALS = {"y", "n", "t", "f", "m"}
"""Other lone letters often mean something else as capitals."""
AS_BOOLEAN = {"yes": "true", "no": "false", "t": "true", "f": "false"}


def letter_cases(
    table: Table, names: Sequence[str], head: "pa.Table", complete: bool
) -> dict[str, Variants]:
    """The categories of each column that has some in several letter cases."""
    names = [name for name in names if len(head[name].unique()) <= MOST_CATEGORIES]
    if complete:
        counts = {
            name: [(pair["values"], pair["counts"]) for pair in head[name].value_counts().tolist()]
            for name in names
        }
    else:
        # A column may have millions of values after its first rows, too many to count.
        sizes = table.summarize([exp.ApproxDistinct(this=table.value(name)) for name in names])
        counts = {
            name: [(label, rows) for label, rows, _ in table.count([table.value(name)])]
            for name, size in zip(names, sizes, strict=True)
            if size <= MOST_CATEGORIES
        }
    found = {name: _variants(labels) for name, labels in counts.items()}
    return {name: variants for name, variants in found.items() if merged_labels(variants)}


def merged_labels(variants: Variants) -> tuple[tuple[str, str], ...]:
    """What `Column.merged` holds."""
    merged = {
        folded: labels[0]
        for folded, labels in variants.items()
        if len(labels) > 1 and (len(folded) > 1 or variants.keys() <= INITIALS)
    }
    if merged and variants.keys() <= AS_BOOLEAN.keys():
        # DuckDB's own reader makes booleans of such a column, and the exported SQL meets those.
        merged |= {AS_BOOLEAN[folded]: labels[0] for folded, labels in variants.items()}
    return tuple(sorted(merged.items()))


def _variants(counts: Sequence[tuple[str | None, int]]) -> Variants:
    variants = defaultdict(list)
    for _, label in sorted((-rows, label) for label, rows in counts if label is not None):
        variants[label.lower()].append(label)
    return variants
