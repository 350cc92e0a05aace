"""A table of any size whose rules are known: loans, with three broad rules and three pockets.

    python benchmarks/planted.py loans.parquet --rows 10000000 --world 1

A world fixes the rules, and a seed the rows, so another seed gives a test table for the same rules.
Beside the outcome there are 20 columns, of which the rules test 10.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

TARGET = "outcome"
OUTCOMES = ["repaid", "late", "default"]
AMOUNTS = [f"amount_{place}" for place in range(10)]
DAYS = [f"days_{place}" for place in range(4)]
LABELS = {"plan": 3, "channel": 5, "region": 8, "purpose": 12, "trade": 30, "branch": 200}
"""The number of categories in each column of text."""
NOISE = 0.03
"""The share of outcomes drawn at random. Two thirds of those are wrong, whatever the rules."""
BATCH_ROWS = 250_000


@dataclass(frozen=True)
class Planted:
    name: str
    condition: str
    """In SQL. The first rule that a row matches decides it."""
    outcome: str


def rules(world: int) -> list[Planted]:
    """The pockets hold about 1 row in 1,000, in 4,000 and in 10,000."""
    random = np.random.default_rng(world)
    a, b, c, d = random.permutation(AMOUNTS)[:4]
    age, wait = random.permutation(DAYS)[:2]

    def above(column: str, share: float) -> str:
        return f"{column} > {-100 * np.log(share * random.uniform(0.9, 1.1)):.2f}"

    def among(column: str, count: int) -> str:
        codes = sorted(random.choice(LABELS[column], count, replace=False))
        return f"{column} IN ({', '.join(repr(f'{column}_{code}') for code in codes)})"

    return [
        Planted("pocket 1", f"{among('branch', 1)} AND {above(c, 0.2)}", "default"),
        Planted("pocket 2", f"{above(d, 0.01)} AND {wait} < 25", "default"),
        Planted("pocket 3", f"{among('trade', 1)} AND {age} >= 970 AND {above(b, 0.1)}", "default"),
        Planted("broad 1", f"{above(a, 0.2)} AND {among('region', 3)} AND {age} < 400", "default"),
        Planted("broad 2", f"{above(a, 0.4)} AND {among('plan', 1)}", "late"),
        Planted("broad 3", f"{above(b, 0.3)} AND {wait} >= 700", "late"),
    ]


def write(path: Path, n_rows: int, world: int = 0, seed: int = 0) -> None:
    batches = _batches(n_rows, np.random.default_rng([world, seed]))
    stream = pa.RecordBatchReader.from_batches(_batch(0, np.random.default_rng(0)).schema, batches)
    branches = " ".join(f"WHEN {rule.condition} THEN '{rule.outcome}'" for rule in rules(world))
    outcome = f"coalesce(noise, CASE {branches} ELSE '{OUTCOMES[0]}' END) AS {TARGET}"
    with duckdb.connect() as connection:
        connection.from_arrow(stream).select(f"* EXCLUDE noise, {outcome}").to_parquet(str(path))


def _batches(n_rows: int, random: np.random.Generator) -> Iterator[pa.RecordBatch]:
    for start in range(0, n_rows, BATCH_ROWS):
        yield _batch(min(BATCH_ROWS, n_rows - start), random)


def _batch(n_rows: int, random: np.random.Generator) -> pa.RecordBatch:
    columns = {name: random.exponential(100, n_rows).round(2) for name in AMOUNTS}
    columns |= {name: random.integers(1000, size=n_rows, dtype=np.int32) for name in DAYS}
    for name, count in LABELS.items():
        labels = pa.array([f"{name}_{code}" for code in range(count)])
        columns[name] = labels.take(random.integers(count, size=n_rows))
    noise = pa.array(
        random.integers(len(OUTCOMES), size=n_rows), mask=random.random(n_rows) > NOISE
    )
    return pa.record_batch(columns | {"noise": pa.array(OUTCOMES).take(noise)})


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("output", type=Path, help="the Parquet file to write")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--world", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    write(options.output, options.rows, options.world, options.seed)
    for rule in rules(options.world):
        print(f"{rule.name}: IF {rule.condition} THEN {rule.outcome}")


if __name__ == "__main__":
    main()
