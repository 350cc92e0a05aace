"""What `speed.py` runs in processes of their own, beside the commands: `jobs.py JOB ARGUMENT...`.

Each job imports only what it needs, since imports are timed. A job that returns seconds is judged
by those, and not by its whole process.
"""

import sys
import timeit
from functools import partial
from typing import Any

TARGET = "outcome"
LEAVES = 17
"""For each of three outcomes: 48 splits, which is our default cap on conditions."""


def convert(parquet: str, output: str) -> None:
    """The same rows as a CSV file, a DuckDB table or a folder of Parquet files."""
    import duckdb

    if output.endswith(".duckdb"):
        duckdb.execute(f"ATTACH '{output}' AS new; CREATE TABLE new.cases AS FROM '{parquet}'")
    else:
        options = (
            "FORMAT csv" if output.endswith(".csv") else "FORMAT parquet, ROW_GROUPS_PER_FILE 1"
        )
        duckdb.execute(f"COPY (FROM '{parquet}') TO '{output}' ({options})")


def grown(what: str, size: str) -> None:
    """For `growth.py`: a table with `size` of `what`, and a model if the rules are what grows."""
    import numpy as np
    import pandas as pd

    name, n = f"{what}{size}", int(size)
    n_rows = {"columns": 500, "outcomes": 10 * n, "categories": 10 * n}.get(what, 2_000)
    n_outcomes = n if what in ("outcomes", "both") else 2
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.random((n_rows, n if what == "columns" else 10)).round(4))
    rows = rows.add_prefix("x")
    for column in rows.columns[1::5]:
        codes = random.zipf(1.2, n_rows) % (n if what == "categories" else 6)
        rows[column] = [f"k{code}" for code in codes]
    places = (rows["x0"] * 0.999 * n_outcomes).astype(int).where(rows["x1"] != "k1", 0)
    rows = rows.copy().assign(**{TARGET: "y" + places.astype(str)})
    rows.to_csv(f"{name}.csv", index=False)
    rows.to_parquet(f"{name}.parquet")
    if what in ("rules", "both"):
        _many_rules(n, n_outcomes).save(f"{name}.json")


def _many_rules(n_rules: int, n_outcomes: int) -> Any:
    import numpy as np

    from dido_mine import Model
    from dido_mine.objectives.classes import Classes
    from dido_mine.rules.history import History
    from dido_mine.rules.network import Network, Rule, Threshold
    from dido_mine.rules.schema import Column, Schema

    rules = tuple(Rule((Threshold("x0", "<=", n / n_rules),)) for n in range(1, n_rules))
    counts = np.random.default_rng(0).integers(1, 50, (n_rules, n_outcomes)).astype(float)
    network = Network(Rule((), rules), counts, counts)
    objective = Classes(tuple(f"y{n}" for n in range(n_outcomes)))
    schema = Schema((Column("x0", "number", False),), Column(TARGET, "text", True))
    return Model(
        schema, objective, network, History(2 * int(counts.sum()), 0, (1,), "every row drawn")
    )


def duckdb_copy(source: str, output: str) -> None:
    import duckdb

    pattern = f"{source}/*.parquet" if source.endswith(".parts") else source
    duckdb.execute(f"COPY (FROM '{pattern}') TO '{output}'")


def duckdb_read(source: str) -> None:
    import duckdb

    duckdb.execute(f"SELECT bit_xor(hash(COLUMNS(*))) FROM '{source}'").fetchall()


def lightgbm_round(parquet: str) -> None:
    import lightgbm

    X = _frame(parquet)
    y = X.pop(TARGET).cat
    settings = {"objective": "multiclass", "num_class": len(y.categories), "num_leaves": LEAVES}
    lightgbm.train(settings | {"verbose": -1}, lightgbm.Dataset(X, y.codes), num_boost_round=1)


def fit_frame(parquet: str) -> None:
    import dido_mine

    dido_mine.fit(_frame(parquet), TARGET)


def fit_estimator(parquet: str) -> None:
    from dido_mine import DidoClassifier

    X = _frame(parquet)
    y = X.pop(TARGET)
    DidoClassifier().fit(X, y)


def predict_estimator(model: str, parquet: str, n_rows: str) -> float:
    import dido_mine

    return _predicting(dido_mine.load(model).to_sklearn(), parquet, int(n_rows))


def predict_tree(model: str, parquet: str, n_rows: str) -> float:
    """An encoder, and a tree with as many splits as the model has conditions."""
    import pandas as pd
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder
    from sklearn.tree import DecisionTreeClassifier

    import dido_mine

    X = pd.read_parquet(parquet)
    y = X.pop(TARGET)
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    text = make_column_selector(dtype_exclude="number")
    peer = make_pipeline(
        make_column_transformer((encoder, text), remainder="passthrough"),
        DecisionTreeClassifier(max_leaf_nodes=dido_mine.load(model).n_conditions + 1),
    )
    return _predicting(peer.fit(X, y), parquet, int(n_rows))


def _predicting(classifier: Any, parquet: str, n_rows: int) -> float:
    """The best time for so many rows of numbers and strings, which repeat the file's if need be."""
    import numpy as np
    import pandas as pd

    X = pd.read_parquet(parquet).drop(columns=TARGET)
    X = X.take(np.arange(n_rows) % len(X))
    repeats = 50 if n_rows == 1 else 2
    return min(timeit.repeat(partial(classifier.predict, X), number=1, repeat=repeats))


def _frame(parquet: str) -> Any:
    """With text as categories, which LightGBM needs."""
    import pyarrow.parquet as pq

    text = [field.name for field in pq.read_schema(parquet) if field.type == "string"]
    return pq.read_table(parquet, read_dictionary=text).to_pandas()


if __name__ == "__main__":
    if seconds := globals()[sys.argv[1]](*sys.argv[2:]):
        print(f"seconds {seconds}")
