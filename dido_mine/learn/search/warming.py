"""numba takes a third of a second to set itself up, which can pass while rows are drawn."""

from functools import cache
from threading import Thread

from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target


@cache
def warm_up() -> None:
    def set_up() -> None:
        with global_compiler_lock:
            cpu_target.target_context.refresh()

    Thread(target=set_up).start()
