"""Headers, totals and footers are told from records."""

import numpy as np
import pytest

from dido_connectors.sources import open_table
from dido_connectors.text.table import LARGE_FILE
from reading.files import BODY, CASES, VALUES, N, saved, workbook
from reading.routes import read

pytestmark = pytest.mark.usefixtures("in_a_folder")


def test_a_label_merged_down_a_column_belongs_to_each_row():
    path = workbook([CASES.columns, *CASES.to_numpy()], ["A2:A41", "A42:A81", "A82:A121"])
    assert read(path)[1] == VALUES


def test_names_beneath_a_heading_that_spans_them():
    header = [["region", "Customer", None, "y"], [None, "age", "spend", None]]
    assert read(workbook([*header, *CASES.to_numpy()], ["A1:A2", "B1:C1", "D1:D2"]))[1] == VALUES
    assert read(saved(f"region,Customer,,y\n,age,spend,\n{BODY}"))[1] == VALUES
    assert list(read(saved(f"region,Sales,,y\n,2023,2024,\n{BODY}"))[1])[1:3] == ["2023", "2024"]


@pytest.mark.parametrize(
    "lines",
    [
        'Where?,How old?,How much?,Leaving?\n"{""Id"":1}","{""Id"":2}","{""Id"":3}","{""Id"":4}"',
        "Response,Response,Open-Ended Response,Response",
        ",years,EUR,",
        ",,EUR,",
        "-,-,EUR,-",
    ],
)
def test_more_rows_of_header_are_no_cases(lines):
    schema, values = read(saved(f"region,age,spend,y\n{lines}\n{BODY}"))
    assert (values, "a second header" in schema.notes[0]) == (VALUES, True)


def test_tick_boxes_take_the_names_of_their_choices():
    body = "1,yes,Shop,,north\n2,no,Shop,App,west\n3,no,,App,west\n" * 10
    values = read(saved(f"n,y,Which?,,Region\n,Response,Shop,App,Response\n{body}"))[1]
    assert (list(values), len(values["y"])) == (["n", "Shop", "App", "Region", "y"], 30)


@pytest.mark.parametrize("label", ["{} Total", "Total {}", "Subtotal", "TOTAL:"])
@pytest.mark.parametrize("sums_all", [False, True])
@pytest.mark.parametrize("step", [1, -1], ids=["label first", "label last"])
def test_subtotals_are_no_cases(label, sums_all, step):
    rows = [CASES.columns]
    for name, group in [*CASES.groupby("region"), (None, CASES)]:
        age, spend, y = group.iloc[:, 1:].sum()
        rows += [*group.to_numpy()] if name else []
        rows.append(
            [label.format(name) if name else "Grand Total", age if sums_all else None, spend, y]
        )
    assert read(workbook([list(row)[::step] for row in rows]))[1] == VALUES


@pytest.mark.parametrize("word", ["Total", "Total loss", "Sum"])
def test_a_category_that_sounds_like_a_total_is_kept(word):
    rows = CASES.assign(region=["north", word] * (N // 2))
    assert read(saved(rows.to_csv(index=False)))[1] == rows.to_dict("list")


@pytest.mark.parametrize("repeats", [1, LARGE_FILE // len(BODY) + 1])
@pytest.mark.parametrize(
    "footer",
    [
        '\n\n"Lost accounts"\n"Copyright (c) 2024, Example"\n',
        "(120 rows affected)\n",
        ",,,\nSource: the 2024 survey,,,\n",
        "Total,,5000,9\n",
        "SUM,1,2,3\n",
        "Rows:,120,,\n",
        ",,,\nExported by,J. Smith,,\n",
    ],
)
def test_a_footer_is_skipped_aloud(footer, repeats):
    schema, values = read(saved(f"region,age,spend,y\n{BODY * repeats}{footer}"))
    assert (values["age"], "Skipped line" in schema.notes[0]) == (VALUES["age"] * repeats, True)


@pytest.mark.parametrize(
    "ending", [",{},{},{}", "Gesamt,{},{},{}", "All,{},{},{}", "Total,{},{},{}\nAverage,40.2,500,"]
)
@pytest.mark.parametrize("repeats", [1, LARGE_FILE // len(BODY) + 1])
def test_a_last_row_of_sums_needs_no_known_label(ending, repeats):
    sums = (repeats * CASES.iloc[:, 1:].sum()).round(2)
    path = saved(f"region,age,spend,y\n{BODY * repeats}{ending.format(*sums)}\n")
    assert read(path)[1]["y"] == VALUES["y"] * repeats


@pytest.mark.parametrize(
    "labels", [["Minor", "Major", "Total"], ["Protein", "Total Protein"], ["Up", "Total Recall"]]
)
def test_a_total_that_is_no_sum_is_a_record(labels):
    rows = CASES.assign(region=labels * (N // len(labels)))
    rows["spend"] *= np.where(rows["region"] == labels[-1], 100, 1)
    assert read(saved(rows.to_csv(index=False)))[1]["region"] == rows["region"].tolist()


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ("s0,<5,<5,1", "Research and Development,,,"),
        (",C0,,", ",C20,,"),
        ("oslo,,,", "x,70,1,total"),
    ],
)
def test_an_odd_first_or_last_record_is_kept(first, last):
    with open_table(saved(f"region,age,spend,y\n{first}\n{BODY}{last}\n")) as table:
        assert (table.count([])[0][0], table.notes) == (N + 2, ())


def test_totals_of_rows_that_are_not_all_there():
    lines = BODY.splitlines(keepends=True)
    parts = (
        f"{''.join(lines[n : n + 20])}Total for part {n},9000,90000,70\n" for n in range(0, N, 20)
    )
    assert read(saved(f"region,age,spend,y\n{''.join(parts)}Average,40,500,0.5\n"))[1] == VALUES
