"""Very large models and very wide tables."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from dido_mine.rules.network import Rule, Threshold
from handmade import model_of, number

MEASURED = """
import sys
from pathlib import Path
from dido_mine.cli import main
status = main(sys.argv[1:])
print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
sys.exit(status)
"""
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def peak_megabytes(*arguments):
    line = [sys.executable, "-c", MEASURED, *arguments]
    return int(subprocess.run(line, capture_output=True, check=True).stdout.split()[-1]) / 1024


def test_a_thousand_rules_and_outcomes_take_under_a_gigabyte(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    root = Rule((), tuple(Rule((Threshold("x", "<=", float(n)),)) for n in range(999)))
    model_of(root, [number("x")], 9 * np.eye(1_000), outcomes=tuple(range(1_000))).save("m.json")
    pd.DataFrame({"x": np.arange(2_000) % 1_000}).to_parquet("t.parquet")
    assert peak_megabytes("predict", "m.json", "t.parquet", "-o", "out.parquet") < 1_000
    scored = pd.read_parquet("out.parquet", columns=["x", "dido_prediction"])
    assert (scored["x"] == scored["dido_prediction"]).all()
    assert peak_megabytes("export", "m.json", "--format", "sql", "-o", "m.sql") < 1_000


def test_a_text_file_of_thousands_of_columns(command):
    rows = pd.DataFrame(np.random.default_rng(0).integers(0, 99, (60, 2_000))).add_prefix("x")
    pd.concat([rows, (rows["x7"] > 50).rename("y")], axis=1).to_csv("t.csv", index=False)
    assert "IF x7 " in command("fit", "t.csv", "--target", "y", "--holdout", "0").out
