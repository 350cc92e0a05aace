"""One table with every awkward kind of column, and an outcome that needs each of them."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa

ODD = 'a "b" `c` {d} ${e} 5%'
PLANS = ["it's", "back\\slash", "${user.name} {x}", "100%", None]
START = datetime(2020, 3, 1)


def awkward_table(n_rows=6_000):
    random = np.random.default_rng(0)
    single = (random.integers(0, 10, n_rows) / 10).astype(np.float32)
    gappy = np.where(random.random(n_rows) < 0.15, np.nan, random.random(n_rows))
    absent = random.random(n_rows) < 0.1
    cents, plan = random.integers(0, 5_000, n_rows), random.integers(0, len(PLANS), n_rows)
    hours, zoned_hours = random.integers(0, 24 * 40, (2, n_rows))
    flag = random.random(n_rows) < 0.5
    y = np.select(
        [
            (plan == 2) | (plan == 1),
            (single > 0.65) & flag,
            (gappy > 0.7) & ~absent,
            cents < 1_000,
            hours >= 24 * 30,
            zoned_hours < 24 * 10,
        ],
        ["o'dd", "b", "c", "o'dd", "b", "c"],
        "d",
    )
    zoned = [START.replace(tzinfo=UTC) + timedelta(hours=int(n)) for n in zoned_hours]
    return pa.table(
        {
            "id": np.arange(n_rows),
            "single": single,
            "Gappy Value": pa.array(gappy, mask=absent),
            "price": pa.array([Decimal(int(n)) / 100 for n in cents], pa.decimal128(10, 2)),
            ODD: [PLANS[place] for place in plan],
            "seen": [START + timedelta(hours=int(n)) for n in hours],
            "zoned": pa.array(zoned, pa.timestamp("us", "UTC")),
            "flag": flag,
            "never": np.zeros(n_rows, np.bool_),
            "y": pa.array(y, mask=random.random(n_rows) < 0.01),
        }
    )


def few_kinds_table(n_rows=8_000):
    """Eight different rows, each a thousand times."""
    a, b, c = (np.arange(n_rows) >> shift & 1 for shift in range(3))
    return pa.table({"a": a, "b": b, "c": c, "y": np.where(a & b, "yes", "no")})


POSTGRES_TYPES = {
    "int64": "bigint",
    "float": "real",
    "double": "double precision",
    "decimal128(10, 2)": "numeric(10, 2)",
    "string": "text",
    "timestamp[us]": "timestamp",
    "timestamp[us, tz=UTC]": "timestamptz",
    "bool": "boolean",
}


def load_postgres(connection, name, table):
    quoted = ['"' + column.replace('"', '""') + '"' for column in table.column_names]
    types = [POSTGRES_TYPES[str(type_)] for type_ in table.schema.types]
    connection.execute(
        f"CREATE TABLE {name} ({', '.join(map(' '.join, zip(quoted, types, strict=True)))})"
    )
    with connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
        for row in zip(*(column.to_pylist() for column in table.columns), strict=True):
            copy.write_row(row)


def written_table(n_rows=600):
    """Numbers, dates and categories that were all loaded as text."""
    random = np.random.default_rng(0)
    cents, days = random.integers(0, 500_000, n_rows), random.integers(0, 20_000, n_rows)
    plans = random.choice(["trial", "pro", "team"], n_rows)
    y = (cents > 400_000) | (days < 5_000) | (plans == "trial")
    born = [(datetime(1945, 1, 1) + timedelta(int(n))).strftime("%d/%m/%y") for n in days]
    paid = [f"${n / 100:,.2f}" for n in cents]
    return pa.table({"paid": paid, "born": born, "plan": plans, "y": np.where(y, "yes", "no")})


def copied_table():
    """Noise, in which each of 400 patients has ten rows that are all alike."""
    random = np.random.default_rng(0)
    columns = {name: random.normal(size=400) for name in "abc"} | {"y": random.random(400) < 0.5}
    return pa.table(columns | {"patient_id": np.arange(400)}).take(np.tile(np.arange(400), 10))


def claims_table(n_rows=2_000):
    """Under the new arm, the young cost more."""
    random = np.random.default_rng(0)
    age, arm = random.integers(18, 80, n_rows), random.choice(["old", "new"], n_rows)
    years = random.uniform(0.5, 1, n_rows)
    cost = years * random.gamma(4, np.where((age < 40) & (arm == "new"), 75, 25))
    return pa.table({"age": age, "arm": arm, "years": years, "cost": cost})
