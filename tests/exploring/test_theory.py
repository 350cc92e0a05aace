"""A theory reads well, and each operation's part is an ordinary model."""

import json
from typing import get_args

import duckdb
import pandas as pd
import pytest

from dido_mine import Domain, explore, load
from dido_mine.options import Format

TOYS = pd.DataFrame({"colour": ["red", "green", "blue"] * 4, "grams": range(12)})
OPERATIONS = {
    "kick": lambda toy: "rolls" if toy["colour"] == "red" else None,
    "weigh": lambda toy: ("grams", toy["grams"] // 4),
    "drop": lambda toy: "falls",
    "stare": lambda toy: None,
}


@pytest.fixture(scope="module", params=["search", "classic"])
def theory(request):
    return explore(Domain(TOYS, OPERATIONS), method=request.param)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_model_saves_loads_and_exports(theory, operation, tmp_path):
    model = theory.models[operation]
    model.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    for format in get_args(Format):
        assert loaded.export(format) == model.export(format)

    due = ["nothing" if o is None else str(o) for o in theory.predict(operation, TOYS)]
    with duckdb.connect() as database:
        scored = database.register("cases", TOYS).sql(loaded.export("sql")).df()
    assert scored["dido_prediction"].tolist() == due
    assert loaded.predict(TOYS).tolist() == loaded.to_sklearn().predict(TOYS).tolist() == due
    assert len(loaded.rules()) == model.network.root.n_rules


def test_it_speaks_of_experiments_and_not_of_tables(theory):
    for text in map(str, [theory, *theory.models.values()]):
        assert "experiments" in text
        assert "row" not in text
        assert max(map(len, text.splitlines())) <= 80
    assert "ALWAYS nothing" in str(theory.models["stare"])
    assert "IF colour = red THEN rolls" in str(theory)


def test_the_record_as_a_table_and_as_json(theory):
    assert list(theory.experiments.itertuples(index=False)) == list(theory.record)
    assert len(json.loads(json.dumps(theory.summary()))["experiments"]) == theory.n_experiments


def test_an_untried_operation_says_so():
    theory = explore(Domain(TOYS, OPERATIONS), max_experiments=1)
    untried = OPERATIONS.keys() - theory.models.keys()
    assert str(theory).count(": not tried") == len(untried) == 3
    assert set(theory.predict(untried.pop(), TOYS)) == {None}
