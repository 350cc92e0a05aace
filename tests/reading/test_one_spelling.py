"""Every reader of a cell, in Python or in SQL, gives the same value or refuses it."""

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dido_connectors.casting import SHORTCUTS, Casts
from dido_connectors.spelling import (
    DECIMAL_COMMA,
    DECIMAL_POINT,
    WHOLE,
    WRITTEN,
    Spelling,
    read_cell,
)

PIECES = ["0", "1", "25", "000", ".", ",", "-", "+", "_", "e", "E", " ", "\xa0", "%", "$", "(", ")"]
PIECES += ["0x", "inf", "NA", "True", "2024-01-05", "20240105", "T", "10:30", ":07", "Z", "+02"]
PIECES += ["5/1/", "24"]
CELLS = st.lists(
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join), min_size=30
)
READINGS = [
    *((kind, Spelling(form)) for kind, form in SHORTCUTS if kind != "text"),
    ("number", Spelling(DECIMAL_POINT, "hundredths")),
    ("number", Spelling(DECIMAL_COMMA, "points")),
    ("number", Spelling(DECIMAL_POINT, strays=True)),
    ("time", Spelling("%d/%m/%y", first_year=1920)),
    ("text", Spelling(WRITTEN)),
]
REFUSED = object()


def in_python(cell, kind, spelling):
    try:
        return read_cell(cell, kind, spelling)
    except ValueError:
        return REFUSED


@pytest.mark.parametrize(("kind", "spelling"), READINGS)
@settings(max_examples=15)
@given(CELLS)
def test_sql_never_reads_a_cell_otherwise(kind, spelling, cells):
    casts = Casts()
    misfit = "false" if kind == "text" else casts.misfit("cell", kind, spelling)
    readers = [(misfit, casts.value("cell", kind, spelling))]
    if shortcut := SHORTCUTS.get((kind, spelling.form)):
        readers.append((shortcut[0].format("cell"), f"CAST(cell AS {shortcut[1]})"))
    for place, (misfit, value) in enumerate(readers):
        is_read = f"({misfit}) IS NOT TRUE AND TRY(({value}) IS NULL) IS NOT NULL"
        query = f"SELECT cell, {is_read}, TRY({value}) FROM (SELECT unnest(?) AS cell)"
        for cell, was_read, found in duckdb.execute(query, [cells]).fetchall():
            expected = in_python(cell, kind, spelling)
            if was_read:
                assert found == expected, cell
            elif not place and spelling.form not in ("", WHOLE):
                assert expected is REFUSED, cell
