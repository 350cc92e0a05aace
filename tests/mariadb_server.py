"""A private MariaDB server on a Unix socket, which lasts for one run of the tests."""

import getpass
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from postgres_server import lacking


@pytest.fixture(scope="session")
def mariadb():
    """A connection to an empty database, in a time zone that is no whole hour from UTC."""
    import pymysql

    # Debian keeps the server off an ordinary user's path.
    program = shutil.which("mariadbd", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if not program:
        lacking("MariaDB is not installed: apt-get install mariadb-server")
    # A socket's path must be shorter than pytest's folders are. Only we can enter this one.
    with tempfile.TemporaryDirectory() as folder:
        socket, log = Path(folder, "socket"), Path(folder, "server.log")
        Path(folder, "data").mkdir()
        command = [program, "--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}"]
        command += [f"--socket={socket}", f"--log-error={log}", f"--user={getpass.getuser()}"]
        command += ["--skip-networking", "--skip-grant-tables", "--innodb-log-file-size=8M"]
        with subprocess.Popen(command) as server:
            try:
                deadline = time.monotonic() + 60
                while not (log.exists() and "ready for connections" in log.read_text()):
                    assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                    time.sleep(0.05)
                options = {"user": "dido", "charset": "utf8mb4", "autocommit": True}
                with pymysql.connect(unix_socket=str(socket), **options) as connection:
                    connection.query("CREATE DATABASE dido CHARACTER SET utf8mb4")
                    connection.select_db("dido")
                    connection.query("SET time_zone = '+05:30'")
                    yield connection
            finally:
                server.kill()
