"""No output is half-written or mixed into its source, and what is too large is refused."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

from dido_mine.model_file import MAX_BYTES, MAX_CONDITIONS, MAX_LEVELS, MAX_RULES
from dido_mine.rules.network import OneOf, Rule
from handmade import churn_model, customers, model_of, text

DIDO = [sys.executable, "-m", "dido_mine"]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    churn_model().save("m.json")
    Path("parts").mkdir()
    customers().to_parquet("parts/1.parquet")


def limited(name, size, *arguments):
    import resource

    def limit():
        resource.setrlimit(getattr(resource, name), (size, size))

    done = subprocess.run([*DIDO, *arguments], preexec_fn=limit, capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    return line


@pytest.mark.parametrize("source", ["parts", "parts/*.parquet", "**/*.parquet"])
def test_an_output_may_not_join_its_source(command, source):
    assert "part of" in command("predict", "m.json", source, "-o", "parts/o.parquet", status=1).err
    command("predict", "m.json", source, "-o", "parts/o.csv")


@linux_only
def test_a_kill_or_a_full_disk_leaves_the_old_output():
    rows = customers()
    rows.take(list(range(4)) * 100_000).to_parquet("t.parquet", index=False)
    Path("o.csv.gz").write_text("old")
    arguments = ["predict", "m.json", "t.parquet", "-o", "o.csv.gz"]
    assert "Cannot write" in limited("RLIMIT_FSIZE", 2_000, *arguments)
    assert not list(Path().glob(".*.partial"))
    with subprocess.Popen([*DIDO, *arguments]) as process:
        while process.poll() is None and not list(Path().glob(".*.partial")):
            time.sleep(0.002)
        process.kill()
    assert Path("o.csv.gz").read_bytes() == b"old" or len(pd.read_csv("o.csv.gz")) == 400_000


@linux_only
def test_a_huge_model_is_refused_under_a_memory_cap():
    os.truncate("m.json", 50 * MAX_BYTES)  # A sparse file, which takes no room.
    cap = "RLIMIT_DATA", 2 * 10**9
    assert "limit of 64,000,000 bytes" in limited(*cap, "export", "m.json")


def test_a_table_that_is_too_wide_or_too_long_in_a_line(command):
    Path("wide.csv").write_text(
        "".join(f"c{n}," for n in range(20_000)) + "y\n" + "1," * 20_000 + "a"
    )
    Path("long.csv").write_text(f"x,y\n1,a\n{'b' * 2_000_000},b\n")
    assert "20,001 columns" in command("fit", "wide.csv", "--target", "y", status=1).err
    assert "Line 3 " in command("fit", "long.csv", "--target", "y", status=1).err


def test_a_model_that_is_too_large_or_too_deep(command, repository):
    # The first version has no checksum, so it may be written by hand.
    document = json.loads((repository / "tests/storage/version-1.json").read_text())

    def export(root, n_rules, status):
        counts = {"learned": [[1, 2]] * n_rules, "held_out": [[1, 2]] * n_rules}
        Path("m.json").write_text(json.dumps(document | counts | {"root": root}))
        return command("export", "m.json", status=status).err

    assert "20,000 rules" in export({"exceptions": [{}] * MAX_RULES}, 1, 1)
    assert "50,000 conditions" in export({"conditions": [{}] * (MAX_CONDITIONS + 1)}, 1, 1)
    rule = leaf = {"conditions": [{"type": "IsMissing", "column": "age"}]}
    for _ in range(MAX_LEVELS - 1):
        rule = leaf | {"exceptions": [rule]}
    export({"exceptions": [rule]}, MAX_LEVELS + 1, 0)
    assert "128 levels" in export({"exceptions": [leaf | {"exceptions": [rule]}]}, 1, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("format", ["csv", "markdown", "sql", "python", "dot", "html"])
def test_an_export_sends_no_control_character_to_a_terminal(format, command, monkeypatch):
    word = "a\x1b]0;b\x07\x9b"
    root = Rule((), (Rule((OneOf(word, (word,)),)),))
    model_of(root, [text(word)], [[9, 1], [1, 9]], outcomes=(word, "b")).save("odd.json")
    leader, follower = os.openpty()
    with ThreadPoolExecutor(1) as pool:
        with open(follower, "w") as terminal, monkeypatch.context() as patch:  # noqa: PTH123
            shown = pool.submit(read_until_closed, leader)
            patch.setattr(sys, "stdout", terminal)
            command("export", "odd.json", "--format", format)
        assert "0;b" in shown.result()
        assert not set("\x1b\x07\x9b") & set(shown.result())


def read_until_closed(terminal):
    shown = b""
    with suppress(OSError):
        while block := os.read(terminal, 1 << 16):
            shown += block
    os.close(terminal)
    return shown.decode()
