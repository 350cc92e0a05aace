"""`dido-mine explore`, the manual's code and the example."""

import json
import re
import runpy
from xml.etree import ElementTree

import pytest

from dido_mine.cli.commands import WORLD_NAMES
from dido_mine.exploration.worlds import WORLDS


def test_the_command_offers_every_world():
    assert set(WORLD_NAMES) == set(WORLDS)


def test_it_prints_the_theory_and_its_verdict(command):
    printed = command("explore", "conjunction", "--terms", 1).out
    assert "\nIF " in printed
    assert "Exact: right on all 1,000 " in printed


@pytest.mark.parametrize("method", ["search", "classic"])
def test_a_plot_has_three_curves_and_leaves_the_run_alone(method, command, tmp_path):
    arguments = ["explore", "noise", "--noise", 0.2, "--method", method, "--max-experiments", 30]
    plain = json.loads(command(*arguments, "--json").out)
    assert json.loads(command(*arguments, "--json", "--plot", "run.svg").out) == plain
    lines = ElementTree.parse(tmp_path / "run.svg").iterfind(".//{*}polyline")
    lengths = [len(line.get("points").split()) for line in lines]
    assert lengths.count(plain["n_experiments"] + 1) == 3


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("narnia", 2, "adventure"),
        ("xor --noise 0.1", 2, "--noise is only for noise"),
        ("xor --plot run.png", 2, "must end in .svg"),
        ("xor --plot nowhere/run.svg", 1, "nowhere"),
        ("xor --seed -1", 1, "--seed"),
        ("noise --noise 20", 1, "from 0 to 1"),
        ("conjunction --terms 9", 1, "1 to 5"),
    ],
)
def test_a_mistake_is_told_in_one_line(arguments, status, message, command):
    (line,) = command("explore", *arguments.split(), status=status).err.splitlines()
    assert message in line


def test_the_manual_runs(repository, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = (repository / "docs/exploring.md").read_text("utf-8"), {}
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["theory"].stop == "every rule verified"


def test_the_black_box_example_finds_most_alarms(repository, capsys):
    names = runpy.run_path(str(repository / "examples/black_box.py"))
    assert int(capsys.readouterr().out.split()[-1]) < names["alarms"].sum() / 2
