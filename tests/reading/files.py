"""A small table, and ways to save rows in the current folder."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd

N = 120
RNG = np.random.default_rng(0)
CASES = pd.DataFrame(
    {"region": np.repeat(["north", "south", "west"], N // 3), "age": RNG.integers(18, 80, N)}
).assign(spend=RNG.integers(100, 99_999, N) / 100, y=lambda rows: (rows["age"] > 40).astype(int))
BODY = CASES.to_csv(index=False, header=False)
VALUES = CASES.to_dict("list")


def saved(text, encoding="utf-8"):
    Path("t.csv").write_bytes(text.encode(encoding))
    return "t.csv"


def column(cells, name="t.csv"):
    rows = pd.DataFrame({"x": cells, "y": np.arange(len(cells)) % 2})
    rows.to_csv(name, index=False) if name.endswith("csv") else rows.to_parquet(name)
    return name


def workbook(rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(list(row))
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("t.xlsx")
    return "t.xlsx"


def conditions(model):
    return " | ".join(model.rules()["conditions"])
