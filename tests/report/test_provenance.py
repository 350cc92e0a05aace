"""The command that a model records, and the report's place on the command line."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import dido_mine
from dido_mine import fit, load
from dido_mine.cli.commands import app
from dido_mine.options import FitOptions, command_options
from handmade import churn_model, loans


def provenance_of(source, **options):
    told = FitOptions(source, "y", **options).provenance()
    return told["population"] + told["query"], told["command"]


def test_the_command_repeats_the_fit(command):
    loans().to_csv("my loans.csv", index=False)
    options = {"where": "region <> 'west'", "ignore": ["age", "open*"], "max_conditions": None}
    model = fit("my loans.csv", "outcome", **options, effort=0.1, seed=3)
    command(*shlex.split(model.history.command)[1:], "-o", "again.json")
    assert load("again.json").to_json() == model.to_json()
    assert model.history.population == "my loans.csv where region <> 'west'"


def test_a_frame_is_repeated_in_python():
    model = fit(loans(), "outcome", class_weight={"late": 2}, effort=0.1)
    again = eval(model.history.command, {"dido_mine": dido_mine, "frame": loans()})
    assert again.to_json() == model.to_json()


def test_every_option_comes_back_from_the_recorded_command():
    given = {
        **dict.fromkeys(["table", "query", "where", "encoding", "test_where"], "a 'b'"),
        **dict.fromkeys(["positive", "weight", "group", "exposure", "rules"], "-x"),
        **{
            name: ["a", "b c"]
            for name in ("key", "ignore", "categorical", "numeric", "keep", "use")
        },
        **dict.fromkeys(["max_rules", "max_rule_conditions", "min_rule_rows", "max_rows"], 200),
        "header": False,
        "cut": "2.0,500",
        "max_conditions": None,
        "extend": True,
        "sampling": "uniform",
        "effort": 0.5,
        "holdout": 0.1,
        "seed": 7,
        "stability": True,
        "versus": ["arm", "a=b"],
        "class_weight": {"a=b": 2.0, "c": 0.5},
    }
    assert {"target", "method", *given} == {each.name for each in command_options(FitOptions)}
    words = shlex.split(provenance_of("a.csv", **given)[1])[2:]
    parsed = app.commands["fit"].make_context("fit", words).params
    assert {name: list(v) if isinstance(v := parsed[name], tuple) else v for name in given} == given
    assert provenance_of("a.csv", cut=[2, 500])[1].endswith("--cut 2.0,500.0")


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("postgresql://ann:hunter2@localhost/db", {"table": "visits"}),
        ("sc://localhost/;token=hunter2", {}),
        ("host=localhost password=hunter2", {"class_weight": "balanced"}),
        ("a.duckdb", {"query": "FROM read_csv('https://localhost/a.csv?sig=hunter2')"}),
        ("a.csv", {"where": "PassWord <> 'hunter2'"}),
        ("a.csv", {"query": "FROM (VALUES ('hunter2', 1))"}),
    ],
)
def test_secrets_are_withheld(source, options):
    population, command = provenance_of(source, **options)
    assert "hunter2" not in population + command
    assert "<withheld>" in command


@pytest.mark.parametrize(
    ("outputs", "status"), [("loans.csv", 1), ("nowhere/r.html", 1), ("same -o ./same", 2)]
)
def test_a_report_overwrites_neither_source_nor_model(outputs, status, command):
    loans().to_csv("loans.csv", index=False)
    command(*f"fit loans.csv --target outcome --report {outputs}".split(), status=status)
    assert [path.name for path in Path().iterdir()] == ["loans.csv"]


@pytest.mark.parametrize(("format", "wanted"), [("text", set()), ("html", {"jinja2"})])
def test_only_the_report_imports_jinja(format, wanted, tmp_path):
    churn_model().save(path := tmp_path / "churn.json")
    line = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "dido_mine",
        "export",
        path,
        "--format",
        format,
    ]
    log = subprocess.run(line, capture_output=True, encoding="utf-8", check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert imported & {"duckdb", "jinja2", "numba", "pandas", "pyarrow", "sklearn"} == wanted
