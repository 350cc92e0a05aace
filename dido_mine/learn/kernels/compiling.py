"""How kernels are compiled and cached."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from numba import njit
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing. Without reference counting they compile and run much faster.
OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

SOURCES = sorted(Path(__file__).parent.glob("*.py"))
FINGERPRINT = zlib.crc32(b"".join(path.read_bytes() for path in SOURCES))


def kernel(function: Function) -> Function:
    """A function that only other kernels call."""
    return njit(no_cpython_wrapper=True, **OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A kernel that costs less than passing its arrays would."""
    return njit(no_cpython_wrapper=True, forceinline=True, **OPTIONS)(function)


def step(function: Function) -> Function:
    """A large kernel with one caller. Pasted into that, it is optimised once and not twice."""
    return njit(inline="always", **OPTIONS)(function)


def entry(function: Function) -> Function:
    """A kernel that Python calls: cached on disk, and free to run beside other threads."""
    # numba's cache watches only the entry's own file, and would miss a change to what it calls.
    function.__qualname__ += f"_{FINGERPRINT:x}"
    try:
        return njit(cache=True, nogil=True, **OPTIONS)(function)
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return njit(nogil=True, **OPTIONS)(function)


@contextmanager
def announcing(announce: Callable[[], None]) -> Iterator[None]:
    """Calls `announce` if the kernels turn out not to be cached, before the wait."""
    pending = [announce]

    class Herald(event.Listener):
        def on_start(self, _: Any) -> None:
            if pending:
                pending.pop()()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Herald()):
        yield
