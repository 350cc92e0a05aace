"""Waiting for an engine in a way that Ctrl-C can always end."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

Result = TypeVar("Result")


def interruptibly(ask: Callable[[], Result], cancel: Callable[[], object]) -> Result:
    """Python sees a signal only between its own steps, so the engine is asked on another thread."""
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(ask)
        try:
            # A signal that another thread receives does not end an endless wait.
            while not wait([answer], timeout=0.2).done:
                pass
        except BaseException:
            # Once may be too early: the statement may not have started yet.
            while not answer.done():
                cancel()
                wait([answer], timeout=0.1)
            raise
    return answer.result()
