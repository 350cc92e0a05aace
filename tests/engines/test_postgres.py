"""What is particular to a PostgreSQL server: rights, one snapshot, secrets and failures."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest

from dido_connectors.sources import open_table
from dido_mine import DidoError, fit
from postgres_server import running

SECRET = "s3cr3t/w@rd"
OURS = "FROM pg_stat_activity WHERE application_name = 'dido-mine'"
SLOW = "SELECT a, y FROM few_kinds WHERE pg_sleep(60) IS NOT NULL"


@pytest.fixture(scope="module")
def admin(in_postgres, postgres_url):
    import psycopg

    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE reader LOGIN PASSWORD '{SECRET}'")
        connection.execute("REVOKE TEMPORARY ON DATABASE postgres FROM PUBLIC")
        connection.execute("GRANT SELECT ON few_kinds TO reader")
        yield connection


@pytest.fixture(scope="module")
def address(admin, postgres_url):
    port = urlsplit(postgres_url).port
    return lambda login: f"postgresql://{login}@127.0.0.1:{port}/postgres"


@pytest.fixture(scope="module")
def reader(address):
    return address(f"reader:{quote(SECRET, safe='')}")


def wait_for(connection, question):
    deadline = time.monotonic() + 15
    while not connection.execute(question).fetchone()[0]:
        assert time.monotonic() < deadline, connection.execute(f"SELECT query {OURS}").fetchall()
        time.sleep(0.05)


def test_select_rights_suffice_and_the_password_goes_nowhere(command, reader):
    source = [reader, "--table", "few_kinds"]
    results = [
        command("fit", *source, "--target", "y", "-o", "m.json", "--report", "r.html"),
        command("evaluate", "m.json", *source, "--json"),
        command("predict", "m.json", *source, "-o", "scored.csv"),
    ]
    assert json.loads(results[1].out)
    assert "8,000 rows" in results[2].out
    texts = [result.out + result.err for result in results]
    texts += [path.read_text() for path in Path().iterdir()]
    assert not any("s3cr3t" in text for text in texts)


def test_the_usual_password_sources_work(address, monkeypatch, tmp_path):
    passwords = tmp_path / "pgpass"
    passwords.touch(0o600)
    passwords.write_text(f"*:*:*:reader:{SECRET}\n")
    for variable, value in (("PGPASSWORD", SECRET), ("PGPASSFILE", str(passwords))):
        with monkeypatch.context() as patch:
            patch.setenv(variable, value)
            with open_table(
                address("reader").replace("://", "+psycopg://"), table="public.few_kinds"
            ) as table:
                assert table.count([]) == [(8_000, 8_000)]


@pytest.mark.parametrize(
    "login", ["reader:s3cr3t-wrong", "reader:s3cr3t%zz", "reader:s3cr3t%ff", "reader:s3cr3t wrong"]
)
def test_a_failed_login_does_not_show_the_password(command, address, login):
    error = command("fit", address(login), "--table", "few_kinds", "--target", "y", status=1).err
    assert error.startswith("Error: Cannot connect to PostgreSQL")
    assert error.count("\n") == 1
    assert "s3cr3t" not in error


@pytest.mark.parametrize(
    "source",
    ["host=localhost password=s3cr3t", "password='my s3cr3t' user=ann", "Uid=a;Pwd=s3cr3t"],
)
def test_a_connection_string_taken_for_a_file_does_not_show_the_password(command, source):
    assert "s3cr3t" not in command("fit", source, "--table", "t", "--target", "y", status=1).err


def test_a_misplaced_address_does_not_show_the_password(command, reader):
    assert "s3cr3t" not in command("fit", "cases.csv", reader, "--target", "y", status=2).err


@pytest.mark.parametrize(
    ("suffix", "options", "message"),
    [
        ("", {"table": "awkward"}, "permission denied for table awkward. Ask for the right"),
        ("", {"table": "no such"}, "There is no table 'no such'"),
        ("", {}, "`table` or `query`"),
        ("", {"table": "few_kinds", "key": ["a"]}, "The key a has repeats"),
        ("?options=-c%20statement_timeout%3D300", {"query": SLOW}, "Raise statement_timeout"),
    ],
)
def test_failures_are_one_clear_error(reader, suffix, options, message):
    with pytest.raises(DidoError, match=message):
        fit(reader + suffix, "y", **options)


@pytest.mark.parametrize(
    "options",
    [
        "client_encoding=utf8",
        "client_encoding=LATIN1",
        "client_encoding=SQL_ASCII",
        "client_encoding=auto",
        "options=-c%20client_encoding%3DWIN1251",
        "options=-c%20DateStyle%3DGerman%20-c%20default_transaction_isolation%3Dserializable",
        "application_name=nightly&connect_timeout=5&sslmode=disable&keepalives_idle=30",
    ],
)
def test_options_in_the_address_leave_the_values_alone(reader, options):
    query = "SELECT 'é≥東' AS word, DATE '2024-02-01' AS day"
    with open_table(f"{reader}?{options}", query=query) as table:
        [(word, day, *_)] = table.count([table.value("word"), table.value("day")])
    assert (word, f"{day:%F}") == ("é≥東", "2024-02-01")


@pytest.mark.parametrize("option", ["autocommit=1", "connect_timeout=soon", "sslmode=maybe"])
def test_a_bad_option_in_the_address_is_named(reader, option):
    with pytest.raises(DidoError, match=f"Cannot connect.*{option.split('=')[0]}"):
        fit(f"{reader}?{option}", "y", table="few_kinds")


def test_a_limit_on_idle_transactions_does_not_end_the_search(reader):
    impatient = f"{reader}?options=-c%20idle_in_transaction_session_timeout%3D200"
    with open_table(impatient, table="few_kinds") as table:
        time.sleep(0.4)
        assert table.count([]) == [(8_000, 8_000)]


def test_a_lock_timeout_is_named(admin, reader):
    with admin.transaction(), pytest.raises(DidoError, match=r"lock timeout\..*lock_timeout\.$"):
        admin.execute("LOCK few_kinds")
        fit(f"{reader}?options=-c%20lock_timeout%3D50", "y", table="few_kinds")


def test_a_transaction_timeout_is_named(admin, reader):
    # Servers before version 17 lack the setting, so this one raises the same error by hand.
    admin.execute(
        "CREATE FUNCTION late() RETURNS int LANGUAGE plpgsql"
        " AS $$ BEGIN RAISE 'transaction timeout' USING ERRCODE = '25P04'; END $$"
    )
    with pytest.raises(DidoError, match="Raise transaction_timeout"):
        fit(reader, "y", query="SELECT late() AS x, y FROM few_kinds")


@pytest.mark.parametrize(
    ("ending", "cause"), [("terminate", "administrator command"), ("cancel", "user request")]
)
def test_an_administrator_who_ends_a_query_is_named(reader, ending, cause):
    query = f"SELECT a, y FROM few_kinds WHERE pg_{ending}_backend(pg_backend_pid())"
    with pytest.raises(DidoError, match=rf"{cause}\. Try again, or ask"):
        fit(reader, "y", query=query)


def test_a_connection_that_is_ended_between_passes(admin, reader):
    with open_table(reader, table="few_kinds") as table:
        admin.execute(f"SELECT pg_terminate_backend(pid) {OURS}")
        wait_for(admin, f"SELECT count(*) = 0 {OURS}")
        with pytest.raises(DidoError, match=r"administrator command\. Try again, or ask"):
            table.count([])


def test_a_replica_that_cannot_keep_the_snapshot_gives_the_remedy(admin, postgres_url):
    import psycopg

    admin.execute("CREATE TABLE changing AS SELECT generate_series(1, 100) AS x")
    with (
        running(urlsplit(postgres_url).password, copy_of=postgres_url) as replica,
        psycopg.connect(replica, autocommit=True) as watcher,
        open_table(replica, table="changing") as table,
    ):
        assert table.count([]) == [(100, 100)]
        admin.execute("TRUNCATE changing")
        wait_for(watcher, f"SELECT count(*) = 0 {OURS}")
        with pytest.raises(DidoError, match=r"conflict with recovery\. Use the primary"):
            table.count([])


def test_all_passes_see_one_snapshot_and_cannot_write(admin, postgres_url):
    admin.execute("CREATE TABLE growing AS SELECT 1 AS x; CREATE SEQUENCE counter")
    with open_table(postgres_url, table="growing") as table:
        admin.execute("INSERT INTO growing VALUES (2)")
        assert table.count([]) == [(1, 1)]
    with pytest.raises(DidoError, match="read-only"):
        fit(postgres_url, "x", query="SELECT nextval('counter') AS n, x FROM growing")


def test_the_order_of_the_rows_on_disk_does_not_matter(admin, postgres_url):
    admin.execute("CREATE TABLE keyed AS SELECT * FROM awkward ORDER BY price")
    admin.execute("ALTER TABLE keyed ADD PRIMARY KEY (id)")
    options = {"max_rows": 1_000, "effort": 0.1}
    keyed = fit(postgres_url, "y", table="keyed", **options)
    named = fit(postgres_url, "y", table="awkward", key="id", **options)
    assert keyed.network.root == named.network.root


@pytest.mark.parametrize("ending", ["Ctrl-C", "a dropped connection"])
def test_a_query_that_is_ended_leaves_nothing_behind(admin, reader, ending):
    arguments = [sys.executable, "-m", "dido_mine", "fit", reader, "--query", SLOW, "--target", "y"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_for(admin, f"SELECT count(*) {OURS} AND wait_event = 'PgSleep'")
            if ending == "Ctrl-C":
                process.send_signal(signal.SIGINT)
            else:
                admin.execute(f"SELECT pg_terminate_backend(pid) {OURS}")
            error = process.communicate(timeout=20)[1]
        finally:
            process.kill()
    assert (process.returncode, error.count("\n")) == ((130, 0) if ending == "Ctrl-C" else (1, 1))
    wait_for(admin, f"SELECT count(*) = 0 {OURS}")


@pytest.mark.parametrize(
    ("driver", "source", "extra"),
    [
        ("psycopg", "postgresql://127.0.0.1/cases", "postgres"),
        ("pyspark", "sc://127.0.0.1", "spark"),
    ],
)
def test_a_missing_extra_gives_the_install_command(command, monkeypatch, driver, source, extra):
    monkeypatch.setitem(sys.modules, driver, None)
    for name in [name for name in sys.modules if name.startswith(f"{driver}.")]:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, f"dido_connectors.remote.{extra}", raising=False)
    error = command("fit", source, "--table", "cases", "--target", "y", status=1).err
    assert f'pip install ".[{extra}]"' in error


@pytest.mark.parametrize("type_", ["date", "timestamp", "timestamptz"])
def test_infinite_times_are_learned_counted_and_passed_through(admin, postgres_url, command, type_):
    times = ["-infinity", "1969-12-31", "2024-02-29", "infinity", None]
    admin.execute(
        f"CREATE TABLE ends_{type_} AS SELECT ends::{type_}, ends = 'infinity' IS TRUE AS y"
        " FROM unnest(%s::text[]) AS ends, generate_series(1, 40)",
        [times],
    )
    source = [postgres_url, "--table", f"ends_{type_}"]
    command("fit", *source, "--target", "y", "--effort", "0.1", "-o", "m.json")
    result = json.loads(command("evaluate", "m.json", *source, "--by", "ends", "--json").out)
    assert result["accuracy"] == 1
    assert sum(part["rows"] for rule in result["rules"] for part in rule["slices"]) == 200
    command("predict", "m.json", *source, "-o", "scored.csv")
    rows = [line.split(",") for line in Path("scored.csv").read_text().splitlines()[1:]]
    assert {row[0][:10] or None for row in rows} == set(times)
    assert all(row[1] == row[2] for row in rows)


def test_a_collation_that_ignores_case_changes_nothing(postgres_url):
    import psycopg

    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute("""
            CREATE COLLATION blind
                (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
            CREATE TABLE collated AS SELECT
                (ARRAY['a', 'A', 'á'])[n % 3 + 1] COLLATE blind AS x, n % 3 AS y
            FROM generate_series(1, 300) AS n
        """)
        model = fit(postgres_url, "y", table="collated")
        assert model.rules()["confidence"].tolist() == [1, 1, 1]
        scored = connection.execute(model.export("sql", dialect="postgres", table="collated"))
        assert all(y == prediction for _, y, prediction, *_ in scored)


def test_a_source_that_changes_between_passes_is_refused(postgres_url):
    query = (
        "SELECT n % 5 AS x, n % 2 AS y FROM generate_series(1, 999999) AS n WHERE random() < 0.1"
    )
    with pytest.raises(DidoError, match="in one pass"):
        fit(postgres_url, "y", query=query, effort=0.01)
