"""How kernels are compiled and cached."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing. Without reference counting they compile and run much faster.
OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

SOURCES = sorted(Path(__file__).parent.glob("*.py"))
FINGERPRINT = zlib.crc32(b"".join(path.read_bytes() for path in SOURCES))


def kernel(function: Function) -> Function:
    """A function that only other kernels call."""
    return register_jitable(**OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A kernel that costs less than passing its arrays would."""
    return register_jitable(forceinline=True, **OPTIONS)(function)


def entry(function: Function) -> Function:
    """A kernel that Python calls: cached on disk, and free to run beside other threads."""
    # numba's cache watches only the entry's own file, and would miss a change to what it calls.
    function.__qualname__ += f"_{FINGERPRINT:x}"
    try:
        return njit(cache=True, nogil=True, **OPTIONS)(function)
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return njit(nogil=True, **OPTIONS)(function)
