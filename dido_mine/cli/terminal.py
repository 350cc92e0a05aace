"""The terminal: results on standard output, progress and errors on standard error, and Ctrl-C."""

import json
import os
import shutil
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

lazy from rich.console import Console
lazy from rich.text import Text

from dido_connectors.remote.addresses import without_secrets
from dido_connectors.waiting import TEMPORARY
from dido_mine.formatting import TERMINAL_CONTROL, WIDTH, printable

INTERRUPTED = 130
GRACE_SECONDS = 1.5
"""Seconds for the main thread to cancel its query and unwind by itself."""
RESTORE_TERMINAL = b"\r\x1b[2K\x1b[?25h"
"""Erases the line of progress and shows the cursor."""


def show(text: str) -> None:
    """Print for a reader, as well as the terminal's encoding allows."""
    encoding = sys.stdout.encoding or "utf-8"
    if not encoding.lower().startswith("utf"):
        text = text.replace("│", "|").encode(encoding, "backslashreplace").decode(encoding)
    # Flushed now, so that a closed pipe is met where it can be handled rather than at exit.
    print(text, flush=True)


def text_width() -> int:
    return max(WIDTH, shutil.get_terminal_size((WIDTH, 0)).columns)


def emit(text: str) -> None:
    """Print for a program, in UTF-8 and unaltered. A terminal gets no control characters."""
    if sys.stdout.isatty():
        text = TERMINAL_CONTROL.sub(lambda found: printable(found[0]), text)
    sys.stdout.buffer.write(f"{text}\n".encode())
    sys.stdout.buffer.flush()


def emit_json(data: Mapping[str, Any]) -> None:
    emit(json.dumps(data, indent=2))


@contextmanager
def printed_file(name: str) -> Iterator[Path]:
    """A temporary text file to write, which is printed once it is whole."""
    with TemporaryDirectory(prefix="dido-") as folder:
        TEMPORARY.append(Path(folder))
        yield (path := Path(folder, name))
        with path.open("rb") as file:
            if sys.stdout.isatty():
                for line in file:
                    emit(line.decode().rstrip("\r\n"))
            shutil.copyfileobj(file, sys.stdout.buffer, 1 << 20)
        sys.stdout.buffer.flush()


def remark(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def complain(message: str) -> None:
    one_line = " ".join(line.removeprefix("\t") for line in message.splitlines())
    print(f"Error: {printable(without_secrets(one_line))}", file=sys.stderr)


@contextmanager
def progress(first_step: str) -> Iterator[Callable[[str], None] | None]:
    """A function that shows the step under way, or None if nobody is watching."""
    if not sys.stderr.isatty():
        yield None
        return
    with Console(stderr=True).status(Text(first_step)) as status:
        yield lambda step: status.update(Text(printable(step)))


def watch_for_signals() -> None:
    """Python handles a signal only between the main thread's steps, and a library may swallow it.

    But the signal's number is written to the wake-up socket at once, for another thread to read.
    """
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach(), warn_on_full_buffer=False)
    Thread(target=_watch, args=[reader], daemon=True).start()


def _watch(reader: socket.socket) -> None:
    while reader.recv(1)[0] not in (signal.SIGINT, signal.SIGTERM):
        pass
    time.sleep(GRACE_SECONDS)
    with suppress(OSError):
        if os.isatty(2):
            os.write(2, RESTORE_TERMINAL)
    for path in list(TEMPORARY):
        shutil.rmtree(path, ignore_errors=True)
        with suppress(OSError):
            path.unlink()
    os._exit(INTERRUPTED)
