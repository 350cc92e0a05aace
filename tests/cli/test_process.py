"""What only a real process shows: imports, pipes, signals and terminals."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from dido_mine.rules.network import Rule
from handmade import churn_model, customers, loans, model_of

DIDO = [sys.executable, "-m", "dido_mine"]
HEAVY = {"duckdb", "numba", "pandas", "pyarrow", "sklearn"}
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes and terminals")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans().to_csv("loans.csv", index=False)
    churn_model().save("churn.json")


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        ("--help", HEAVY | {"numpy", "sqlglot"}),
        ("export churn.json --format sql", HEAVY),
        ("fit loans.csv --target outcome --effort 0.1", {"pandas", "sklearn"}),
    ],
)
def test_commands_import_only_what_they_need(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", *DIDO[1:], *arguments.split()]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "click" in imported
    assert not imported & unwanted


@posix_only
def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*DIDO, "export", "churn.json"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""


def test_rules_print_without_unicode():
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert b"|  ELSE" in subprocess.check_output([*DIDO, "export", "churn.json"], env=ascii_only)


@posix_only
def test_a_terminal_shows_progress_and_ctrl_c_is_quiet():
    screen, terminal = os.openpty()
    arguments = ["fit", "loans.csv", "--target", "outcome", "--effort", "100", "-o", "model.json"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([*DIDO, *arguments], stderr=terminal, env=environment) as process:
        os.close(terminal)
        shown = b""
        while b"Reading" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        with suppress(OSError):
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    assert process.returncode == 130
    assert b"Traceback" not in shown
    assert sorted(path.name for path in Path().iterdir()) == ["churn.json", "loans.csv"]


@pytest.fixture
def scratch(monkeypatch):
    folder = Path("scratch").absolute()
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@posix_only
def test_sigterm_stops_a_query_and_leaves_no_temporary_files(scratch):
    endless = "SELECT range AS x, range % 2 AS y FROM range(1e15::BIGINT) WHERE hash(range) < 1e15"
    command = [*DIDO, "fit", "loans.csv", "--target", "y", "--query", endless]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while process.poll() is None and len(list(scratch.glob("*/*.parquet"))) < 2:
            time.sleep(0.01)
        process.terminate()
        try:
            assert process.communicate(timeout=20)[1] == b""
        finally:
            process.kill()
    assert process.returncode == 130
    assert not list(scratch.iterdir())


def stop_when(command, is_stuck, number):
    """Signal a process once it is stuck. It must end quickly and quietly, and leave nothing."""
    before = set(Path().rglob("*"))
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        try:
            while process.poll() is None and not is_stuck():
                time.sleep(0.01)
            time.sleep(0.5)
            process.send_signal(number)
            assert process.communicate(timeout=5)[1] == b""
        finally:
            process.kill()
    assert process.returncode == 130
    assert set(Path().rglob("*")) == before


# DuckDB looks for no interruption within this function. Of constants, the planner works it out.
ENDLESS = "jaro_similarity(repeat({}, 3000000), repeat('ba', 3000000))"


@posix_only
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "Ctrl-C"])
def test_a_signal_stops_a_query_that_is_being_planned(scratch, number):
    query = f"SELECT *, {ENDLESS.format(repr('ab'))} AS far FROM cases"
    command = [*DIDO, "fit", "loans.csv", "--target", "outcome", "--query", query]
    stop_when(command, lambda: list(scratch.glob("*/*.parquet")), number)


@posix_only
def test_sigterm_removes_an_output_that_is_stuck_half_written(scratch):
    customers().to_parquet("customers.parquet")
    model_of(Rule(), [], [[1, 2]]).save("churn.json")  # With no categories to count first.
    where = f"{ENDLESS.format('contract')} > 0"
    command = [*DIDO, "predict", "churn.json", "customers.parquet", "--where", where, "-o", "o.pq"]
    stop_when(command, lambda: list(Path().glob(".*.partial")), signal.SIGTERM)


STUCK_IN_A_KERNEL = """
import numba
from dido_mine.outputs import replacing
from dido_mine.cli import app, main

@numba.njit("i8(i8)", nogil=True)
def circle(n):
    while n:
        n = n * 3 % 7
    return n

@app.command()
def spin():
    with replacing("out.txt"):
        circle(1)

main()
"""


@posix_only
def test_sigterm_stops_a_kernel_that_never_returns():
    command = [sys.executable, "-c", STUCK_IN_A_KERNEL, "spin"]
    stop_when(command, lambda: list(Path().glob(".*.partial")), signal.SIGTERM)


@posix_only
@pytest.mark.parametrize("title", ["", "A title, which brings a tidy copy\n\n"])
def test_no_room_for_the_temporary_copy_is_a_clear_error(scratch, title):
    import resource

    rows = "".join(f"{row}.5,{row % 2},a\n" for row in range(200_000))
    Path("large.csv").write_text(f"{title}tenure,internet,contract\n{rows}")
    done = subprocess.run(
        [*DIDO, "predict", "churn.json", "large.csv", "-o", "out.csv"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)),
        capture_output=True,
        text=True,
    )
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert f"temporary copy in {scratch} could not be written" in line
    assert "TMPDIR" in line
    assert not list(scratch.iterdir())


def test_a_first_run_says_that_it_compiles(tmp_path):
    command = [*DIDO, "fit", "loans.csv", "--target", "outcome"]
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=cold) as process:
        first_line = process.stderr.readline()
        process.terminate()
    assert first_line.startswith("Compiling the search")
