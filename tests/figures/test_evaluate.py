import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from dido_mine import DidoError
from handmade import churn_model, customers


def later(yes=(221, 125, 144, 71), rows=(322, 322, 491, 978)):
    """So many rows for each rule of `churn_model`, spread over ten days."""
    frame = customers().loc[np.repeat(range(4), rows)].reset_index(drop=True)
    churned = np.concatenate([np.arange(n) < k for k, n in zip(yes, rows, strict=True)])
    hours = pd.to_timedelta(frame.index % 10 * 25, "h")
    return frame.assign(churn=np.where(churned, "Yes", "No"), at=pd.Timestamp("2024-03-01") + hours)


def test_each_rule_gets_a_verdict():
    result = churn_model().evaluate(later((221, 220, 1, 71), (322, 322, 4, 978)))
    assert [rule.status for rule in result.rules] == ["held", "shifted", "too few rows", "held"]
    assert max(map(len, str(result).splitlines())) <= 80


def test_a_shift_can_fail_a_job(command):
    churn_model().save("m.json")
    later().to_csv("same.csv", index=False)
    later((100, 125, 144, 71)).to_parquet("moved.parquet")
    assert "No rule shifted." in command("evaluate", "m.json", "same.csv", "--fail-on-shift").out
    assert "SHIFTED" in command("evaluate", "m.json", "moved.parquet").out
    options = ["--json", "--by", "at", "--fail-on-shift"]
    found = json.loads(command("evaluate", "m.json", "moved.parquet", *options, status=3).out)
    assert found["shifted"] == [1]
    assert found["rules"][0]["slices"][0]["value"] == "2024-03-01"


def test_new_and_missing_outcomes_are_counted():
    frame = later()
    frame.loc[:2, "churn"] = ["Paused", "Paused", None]
    result = churn_model().evaluate(frame)
    assert "Paused (2)" in " ".join(str(result).split())
    assert (result.n_skipped, result.rules[0].now.rows) == (1, 321)


def test_one_days_event_is_exposed():
    frame = later()
    assert "may be one event" not in str(churn_model().evaluate(frame, by="at"))
    frame.loc[:199, "at"] = pd.Timestamp("2024-03-05 12:00")
    result = churn_model().evaluate(frame, by="at")
    assert [len(rule.events) for rule in result.rules] == [1, 0, 0, 0]
    assert "Rule 1 may be one event: at = 2024-03-05" in str(result)
    assert max(map(len, str(result).splitlines())) <= 80


def test_tables_that_cannot_be_judged_are_refused():
    with pytest.raises(DidoError, match="No row has an outcome"):
        churn_model().evaluate(customers(), by="age")
    with pytest.raises(DidoError, match="There are no rows"):
        churn_model().evaluate(later(), where="age < 0")
    with pytest.raises(DidoError, match="too many values"):
        churn_model().evaluate(later(rows=(2000,) * 4).reset_index(), by="index")


def test_evaluating_loads_no_learner(tmp_path):
    churn_model().save(tmp_path / "m.json")
    later().to_parquet(tmp_path / "later.parquet")
    script = (
        "import sys; from dido_mine.cli import main;"
        "assert main(['evaluate', 'm.json', 'later.parquet']) == 0;"
        "assert not {'numba', 'pandas', 'scipy', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
