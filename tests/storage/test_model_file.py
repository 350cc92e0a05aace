import json
import pickle
import random
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dido_mine import DidoError, load
from handmade import churn_model, customers
from random_models import random_model, random_rows

CONDITION = ("root", "exceptions", 0, "conditions", 0)


def changed(document, keys, value):
    parent = document
    for key in keys[:-1]:
        parent = parent[key]
    parent[keys[-1]] = value
    return json.dumps(document)


def places(node, keys=()):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield (*keys, key)
            yield from places(node[key], (*keys, key))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.mark.parametrize("seed", range(15))
def test_a_saved_model_loads_unchanged(seed, path):
    model, rows = random_model(seed), random_rows(seed)
    model.save(path)
    loaded = load(path)
    assert (loaded.schema, loaded.history) == (model.schema, model.history)
    assert loaded.network.root == model.network.root
    assert str(loaded) == str(model)
    np.testing.assert_array_equal(loaded.predict(rows), model.predict(rows), strict=True)


def test_a_version_1_file_still_predicts():
    model = load(Path(__file__).with_name("version-1.json"))
    assert model.apply(customers()).tolist() == [1, 2, 3, 4]
    assert model.predict(customers()).tolist() == ["Yes", "No", "No", "No"]


@pytest.mark.parametrize(
    "contents",
    [b"", b"[]", b"{}", b"a,b\n1,2\n", b'{"a":' * 100_000, b"{\xff", pickle.dumps({"version": 1})],
    ids=["empty", "list", "object", "csv", "deep", "binary", "pickle"],
)
def test_other_files_are_refused(contents, path):
    path.write_bytes(contents)
    with pytest.raises(DidoError, match="not a whole model file"):
        load(path)


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        (("version",), 3, "Upgrade dido-mine"),
        (("extra",), 1, "unknown key 'extra'"),
        (("schema", "features", 1, "merge"), [], "unknown key 'merge'"),
        ((*CONDITION, "negate"), True, "unknown key 'negate'"),
        (("schema", "features", 0, "spelling", "form"), "%d%d", "'contract' is described wrongly"),
        (("schema", "features", 2, "levels"), ["a"], "'tenure' is described wrongly"),
        (("history",), {}, "missing required field `n_rows`"),
        (("outcomes",), ["No", "No"], "listed twice"),
        (("learned",), [[1, 1]], "each rule needs its counts"),
        (("learned", 0), [0, 0], "no learning rows"),
        (("learned", 0, 0), -1, "out of range"),
        (("learned", 0, 0), "1", r"got `str` - at `\$.learned\[0\]\[0\]`"),
        ((*CONDITION, "type"), "Path", "Invalid value 'Path'"),
        ((*CONDITION, "column"), "nope", "unknown column 'nope'"),
        ((*CONDITION, "column"), "tenure", "does not suit 'tenure'"),
    ],
)
def test_damage_is_named(keys, value, message, path):
    path.write_text(changed(json.loads(churn_model().to_json()), keys, value))
    with pytest.raises(DidoError, match=message):
        load(path)


def test_a_mutated_file_is_refused_or_works(path):
    rng, rows, contents = random.Random(0), random_rows(0, 20), random_model(5).to_json()
    values = [None, True, -1, 0, 0.5, 10**400, float("inf"), "", "x", "2024-01-01", [], [[]], {}]
    targets, refused = list(places(json.loads(contents))), 0
    for _ in range(300):
        path.write_text(changed(json.loads(contents), rng.choice(targets), rng.choice(values)))
        try:
            model = load(path)
            assert all(model.export(format) for format in ("text", "flat", "sql"))
            assert np.allclose(model.predict_proba(rows).sum(axis=1), 1)
        except DidoError:
            refused += 1
    assert 150 < refused < 300


def test_an_edited_file_is_refused_but_a_reformatted_one_opens(path):
    model = churn_model()
    threshold = ("root", "exceptions", 0, "exceptions", 0, "conditions", 1, "value")
    path.write_text(changed(json.loads(model.to_json()), threshold, 15))
    assert str(load(path)) == str(model)
    for keys, value in [(threshold, 12), (("learned", 0, 0), 7), (("checksum",), None)]:
        path.write_text(changed(json.loads(model.to_json()), keys, value))
        with pytest.raises(DidoError, match="was edited"):
            load(path)


@pytest.mark.parametrize("version", ["version-1.json", "version-1-spellings.json"])
def test_no_value_of_an_unchecked_file_brings_a_traceback(version, path):
    contents = Path(__file__).with_name(version).read_text()
    for keys in places(json.loads(contents)):
        for value in (float("inf"), "\ud800"):
            path.write_text(changed(json.loads(contents), keys, value))
            with suppress(DidoError):
                assert str(load(path)).encode()


def test_a_version_1_file_reads_cells_as_it_did(path):
    """Its rows and their rules were recorded by the release that wrote it."""
    model = load(Path(__file__).with_name("version-1-spellings.json"))
    rows = Path(__file__).with_name("version-1-spellings.csv")
    expected = pd.read_csv(rows, dtype=str, keep_default_na=False)
    model.save(path)
    for each in (model, load(path)):
        assert each.apply(expected).tolist() == expected["rule"].astype(int).tolist()
        assert each.evaluate(rows).accuracy == 1
        assert each.history.query == "FROM cases"
