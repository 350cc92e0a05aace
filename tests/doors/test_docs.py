"""The README, the manual and the examples do what they say."""

import doctest
import inspect
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

import dido_mine
from dido_mine.cli.commands import app


def blocks(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


@pytest.fixture
def checkout(repository, tmp_path, monkeypatch):
    shutil.copytree(repository / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", ["README.md", "docs/commands.md"])
def test_the_commands_run(page, repository, checkout, command):
    lines = re.findall(r"^dido-mine (.*)", blocks(repository / page, "sh"), re.MULTILINE)
    printed = [command(*shlex.split(line)).out for line in lines]
    assert "\nIF " in printed[0]
    assert len(list(Path().glob("scored.*"))) == 1


@pytest.mark.parametrize("name", ["tutorial.md", "numbers.md", "policy.md"])
def test_the_worked_examples_print_what_the_page_shows(name, repository, checkout, command):
    page = (repository / "docs" / name).read_text("utf-8")
    examples = re.findall(r"```sh\ndido-mine ([^`]*)```\s*```text\n(.*?)```", page, re.DOTALL)
    assert len(examples) >= 2
    for line, shown in examples:
        assert command(*shlex.split(line.replace("\\\n", ""))).out.startswith(shown)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_runs(page, repository, checkout):
    names = {}
    exec(blocks(repository / page, "python"), names)
    assert 0 < names["clf"].n_conditions_ <= 6


@pytest.mark.parametrize(
    "name",
    [
        "fit",
        "find",
        "Labeller",
        "load",
        "explore",
        "Model",
        "DidoClassifier",
        "DidoRegressor",
        "Domain",
        "Theory",
    ],
)
def test_the_docstrings_have_examples_that_run(name, checkout):
    model = dido_mine.fit("examples/cases.parquet", "outcome", max_conditions=2, ignore=["year"])
    names = {"pd": pd, "model": model} | {n: getattr(dido_mine, n) for n in dido_mine.__all__}
    runner = doctest.DocTestRunner()
    for test in doctest.DocTestFinder().find(names[name], name, globs=names):
        runner.run(test)
    assert (runner.failures, runner.tries > 0) == (0, True)


def test_the_labelling_example_runs(repository, checkout, capsys):
    exec(blocks(repository / "docs/labelling.md", "python"), {})
    assert "status from 300 labels" in capsys.readouterr().out


def test_an_option_is_described_wherever_it_is_taken(command):
    words = "The most rules, counting the last ELSE."
    assert words in dido_mine.fit.__doc__
    assert words in dido_mine.DidoClassifier.__doc__
    assert words in command("fit", "--help").out
    for function in (dido_mine.fit, dido_mine.DidoClassifier):
        assert inspect.signature(function).parameters["max_conditions"].default == "auto"


def test_the_pipeline_example_beats_chance(repository, capsys):
    runpy.run_path(str(repository / "examples/pipeline.py"))
    assert float(capsys.readouterr().out.split()[-1]) > 0.7


def test_the_example_table_is_small_and_described(repository):
    path = repository / "examples/cases.parquet"
    description = path.with_name("README.md").read_text("utf-8")
    assert path.stat().st_size < 200_000
    assert [name for name in pd.read_parquet(path) if f"`{name}`" not in description] == []


def test_every_option_is_documented(repository):
    manual = (repository / "docs/commands.md").read_text("utf-8")
    for name, subcommand in app.commands.items():
        section = manual.split(f"\n## {name}\n")[1].split("\n## ")[0]
        section += manual.split("\n## fit\n")[1].split("\n## ")[0] * (name in ("find", "label"))
        sources = manual.split("### Sources")[1].split("###")[0]
        flags = [flag for each in subcommand.params for flag in each.opts if flag.startswith("-")]
        assert [flag for flag in flags if f"`{flag}" not in section + sources] == []


def test_links_lead_somewhere(repository):
    for page in [*repository.glob("*.md"), *repository.glob("docs/*.md")]:
        targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
        assert [target for target in targets if not (page.parent / target).exists()] == []
