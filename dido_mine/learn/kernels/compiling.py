"""How kernels are compiled and cached, and the two machine operations that they are built on."""

import sys
import zlib
from collections.abc import Callable
from copy import copy
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

# Kernels allocate nothing. Without reference counting they compile and run much faster.
OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_KERNELS = Path(__file__).parent
SOURCES = sorted([*_KERNELS.glob("*.py"), *_KERNELS.parents[1].glob("objectives/*.py")])
FINGERPRINT = zlib.crc32(b"".join(path.read_bytes() for path in SOURCES))

BYTE, LANE, MASK = ir.IntType(8), ir.IntType(32), ir.IntType(64)
CODES = ir.VectorType(BYTE, 64)

Intrinsic = tuple[Any, Callable[..., Any]]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that only other kernels call."""
    return njit(no_cpython_wrapper=True, **OPTIONS)(function)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that costs less than passing its arrays would."""
    return njit(no_cpython_wrapper=True, forceinline=True, **OPTIONS)(function)


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """A large kernel with one caller. Pasted into that, it is optimised once and not twice."""
    return njit(inline="always", **OPTIONS)(function)


def entry[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that Python calls: cached on disk, and free to run beside other threads."""
    # numba's cache watches only the entry's own file, and would miss a change to what it calls.
    function.__qualname__ += f"_{FINGERPRINT:x}"
    try:
        dispatcher = njit(cache=True, nogil=True, **OPTIONS)(function)
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return njit(nogil=True, **OPTIONS)(function)
    dispatcher._cache = _QuickCache(function)
    return dispatcher


class _QuickCache(FunctionCache):
    """Loads a kernel without first setting up numba's compiler, which is slower than that.

    That also sets up numba's memory management, which kernels do without: see `OPTIONS`.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        as_it_is = copy(context)
        as_it_is.refresh = lambda: None
        return super().load_overload(signature, as_it_is)


class _Announcer(event.Listener):
    """Says why nothing seems to happen. numba has no such event for a kernel that is cached."""

    def on_start(self, started: Any) -> None:
        function = started.data["dispatcher"].py_func
        if function.__module__.startswith(__package__) and function.__name__ == "run_sweeps":
            message = "Compiling the search for this machine. It takes about ten seconds, once."
            print(message, file=sys.stderr, flush=True)

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(CODES(None), builder.trunc(value, BYTE), LANE(0))
    return builder.shuffle_vector(first, first, ir.VectorType(LANE, 64)(None))


@intrinsic
def within(_: Any, codes: Any, start: Any, low: Any, span: Any) -> Intrinsic:
    """Bit `i` is set if `(codes[start + i] - low) % 256 <= span`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, start, low, span = arguments
        data = context.make_array(codes)(context, builder, array).data
        address = builder.bitcast(builder.gep(data, [start]), CODES.as_pointer())
        offsets = builder.sub(builder.load(address, align=1), _repeated(builder, low))
        return builder.bitcast(builder.icmp_unsigned("<=", offsets, _repeated(builder, span)), MASK)

    return types.int64(codes, types.int64, types.int64, types.int64), build


@intrinsic
def popcount(_: Any, mask: Any) -> Intrinsic:
    """The number of set bits."""
    return types.int64(types.int64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])
