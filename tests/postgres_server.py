"""A private PostgreSQL server on loopback, which lasts for one run of the tests."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest


def lacking(reason):
    """Skip a test for want of a program, except in CI, which must run them all."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@contextmanager
def running(password, copy_of=None):
    """The address of a new server, or of a replica of the one at the address `copy_of`."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        lacking("PostgreSQL is not installed: apt-get install postgresql")
    # The server refuses to run as root, and its own user cannot enter pytest's folders.
    user = "postgres" if os.geteuid() == 0 else None
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [found[-1].with_name(program), "--pgdata=data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, timeout=60)

        Path(folder, "password").write_text(password)
        if user:
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, user)
        options = f"-h 127.0.0.1 -p {port} -k '' -F -c timezone=UTC -c jit=off"
        if copy_of:
            follow = [f"--dbname={copy_of}", "--write-recovery-conf", "--checkpoint=fast"]
            run("pg_basebackup", *follow, "--no-sync")
            options += " -c max_standby_streaming_delay=0"
        else:
            access = ["--username=dido", "--auth=scram-sha-256", "--pwfile=password"]
            run("initdb", *access, "--locale=C.UTF-8", "--no-sync")
        run("pg_ctl", "start", "--wait", "--log=log", "-o", options)
        try:
            yield f"postgresql://dido:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--silent", "--mode=immediate")


@pytest.fixture(scope="session")
def postgres_url():
    with running(secrets.token_hex()) as address:
        yield address


@pytest.fixture
def postgres(postgres_url):
    """A connection whose changes are rolled back after the test."""
    import psycopg

    with psycopg.connect(postgres_url) as connection, connection.transaction(force_rollback=True):
        yield connection


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
