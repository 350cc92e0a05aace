"""Options take what Python users give them, and errors speak in the terms of the caller."""

import numpy as np
import pandas as pd
import pytest

from dido_mine import DidoClassifier, DidoError, fit
from handmade import loans

STRAYS = pd.DataFrame({"kg": [*map("{}.5".format, range(60)), "heavy"], "y": [0, 1] * 30 + [0]})


@pytest.mark.parametrize("cut", [40, np.array(40.0), np.array([40.0]), (40,), "40"])
def test_one_cut_in_any_form(cut):
    assert fit(loans(), "age", cut=cut, effort=0.01).outcomes.tolist() == ["up to 40", "over 40"]


@pytest.mark.parametrize("ignore", ["age", {"age", 7}, pd.Index(["age"]), np.array(["age"])])
def test_names_in_any_form(ignore):
    model = fit(loans().rename(columns={"owner": 7}), "outcome", ignore=ignore, effort=0.01)
    assert "age" not in [column.name for column in model.schema.features]


@pytest.mark.parametrize("name", ["max_rules", "class_weight", "method"])
def test_an_array_in_the_wrong_place_is_named(name):
    with pytest.raises(DidoError, match=f"`{name}` cannot be"):
        fit(loans(), "outcome", **{name: np.array([1, 2])})


def test_a_misspelt_keyword_is_named():
    with pytest.raises(TypeError, match=r"^fit.* 'max_rule'. Did you mean 'max_rules'"):
        fit(loans(), "outcome", max_rule=3)


def test_one_fault_is_told_in_the_terms_of_each_interface(command):
    STRAYS.to_csv("t.csv", index=False)
    error = command("fit", "t.csv", "--target=y", status=1).err
    assert "with --numeric, or name the column in --ignore or --categorical" in error
    with pytest.raises(DidoError, match="with `numeric`, or name the column in `ignore` or"):
        fit("t.csv", "y")
    with pytest.raises(DidoError, match=r"cells, convert the column with pd\.to_numeric"):
        DidoClassifier().fit(STRAYS[["kg"]], STRAYS["y"])


def test_an_option_is_named_as_its_user_writes_it(command):
    loans().to_csv("t.csv", index=False)
    line = ["fit", "t.csv", "--target=income", "--method=classic"]
    assert "--method classic is for classes" in command(*line, status=1).err
    with pytest.raises(DidoError, match="`method='classic'` is for classes"):
        fit("t.csv", "income", method="classic")
