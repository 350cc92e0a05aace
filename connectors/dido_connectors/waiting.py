"""Waiting for an engine in a way that Ctrl-C can always end."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from pathlib import Path
from threading import Thread

TEMPORARY: deque[Path] = deque(maxlen=100)
"""The latest temporary files and folders, for a process that must end without unwinding."""


def interruptibly[Result](ask: Callable[[], Result], cancel: Callable[[], object]) -> Result:
    """Python sees a signal only between its own steps, so the engine is asked on another thread."""
    answer: Future[Result] = Future()

    def work() -> None:
        if answer.set_running_or_notify_cancel():
            try:
                answer.set_result(ask())
            except BaseException as error:
                answer.set_exception(error)

    try:
        # An executor would lose track of its thread if the signal came just as that started.
        Thread(target=copy_context().run, args=[work], daemon=True).start()
        # A signal that another thread receives does not end an endless wait.
        while not wait([answer], timeout=0.2).done:
            pass
    except BaseException:
        # Once may be too early: the statement may not have started yet.
        while not (answer.cancel() or answer.done()):
            cancel()
            wait([answer], timeout=0.1)
        raise
    return answer.result()
