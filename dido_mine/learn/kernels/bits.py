"""Operations on 64 rows at once. LLVM turns each into a few vector instructions."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

BYTE, LANE, WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)
CODES = ir.VectorType(BYTE, 64)

Intrinsic = tuple[Any, Callable[..., Any]]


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
        return builder.bitcast(builder.icmp_unsigned("<=", offsets, _repeated(builder, span)), WORD)

    return types.int64(codes, types.int64, types.int64, types.int64), build


@intrinsic
def popcount(_: Any, mask: Any) -> Intrinsic:
    """The number of set bits."""
    return types.int64(types.int64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])
