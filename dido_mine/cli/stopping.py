"""Ctrl-C and SIGTERM end the process promptly, whatever it is doing."""

import os
import shutil
import signal
import socket
import time
from contextlib import suppress
from threading import Thread

from dido_connectors.waiting import TEMPORARY

INTERRUPTED = 130
GRACE_SECONDS = 1.5
"""Seconds for the main thread to cancel its query and unwind by itself."""
RESTORE_TERMINAL = b"\r\x1b[2K\x1b[?25h"
"""Erases the line of progress and shows the cursor."""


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
