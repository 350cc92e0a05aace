import gc
import os
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from dido_mine import fit
from dido_mine.cli import main
from mariadb_server import mariadb  # noqa: F401
from postgres_server import postgres, postgres_url  # noqa: F401
from spark_server import spark, spark_port  # noqa: F401

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Or every process that a test starts would compile the project again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker starts Spark and runs all that needs it. The rest is shared out file by file."""
    for item in items:
        # A fixture that is chosen by a parameter is not among the test's own.
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        names = [*item.fixturenames, *(value for value in parameters if isinstance(value, str))]
        item.add_marker(pytest.mark.xdist_group("spark" if "spark" in names else item.path.stem))


@dataclass(frozen=True)
class Result:
    status: int
    out: str
    err: str


@pytest.fixture(scope="session", autouse=True)
def compiled_search(repository):
    """So that no test's output depends on being the first to need the kernels."""
    fit(repository / "examples" / "cases.parquet", "outcome", effort=0.01)


@pytest.fixture(scope="session", autouse=True)
def less_overhead(compiled_search):
    """Idle BLAS threads would spin on the other worker's core, and Python rescan every module."""
    threadpool_limits(1, "blas")
    gc.freeze()


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs `dido-mine` in this process, in a temporary folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        result = Result(main([str(argument) for argument in arguments]), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parent.parent


@pytest.fixture
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
