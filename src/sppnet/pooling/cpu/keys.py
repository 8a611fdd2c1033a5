"""Floats as integer keys, so that a maximum is one instruction and still exact.

Keys are ordered as their floats are, with NaN above everything. A tracking key is twice as wide:
below the float it holds the cell's number, inverted so that the first of equal cells wins, and
then the float's sign, so that 0.0 and -0.0 can tie and yet be told apart.
"""

from typing import Any

from llvmlite import ir
from numba import types

from sppnet.jit import intrinsic
from sppnet.pooling.cpu.lanes import LANES, Lanes, broadcast

_LAST_CELL = 2**31 - 1


def _integers(width: int) -> Any:
    return ir.VectorType(ir.IntType(width), LANES)


def _flip_negatives(builder: Any, bits: Any) -> Any:
    """Sign and magnitude to two's complement order, or back."""
    constant = bits.type
    signs = builder.ashr(bits, constant(bits.type.element.width - 1))
    return builder.xor(bits, builder.lshr(signs, constant(1)))


@intrinsic
def as_keys(_: Any, floats: Any, tracking: Any) -> Any:
    """The same memory as a pointer to keys. `tracking` must be a constant."""
    if not isinstance(tracking, types.BooleanLiteral):
        return None
    keys = types.CPointer(
        types.Integer.from_bitwidth(floats.dtype.bitwidth << tracking.literal_value)
    )

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(keys))

    return keys(floats, tracking), emit


@intrinsic
def lowest(_: Any, keys: Any) -> Any:
    def emit(context: Any, builder: Any, *_: Any) -> Any:
        return _integers(keys.dtype.bitwidth)(keys.dtype.minval)

    return Lanes(keys.dtype)(keys), emit


@intrinsic
def encode(_: Any, like: Any, lanes: Any, cell: Any) -> Any:
    """`lanes` as whatever `like` points to: keys, tracking keys, or floats still."""
    width = lanes.dtype.bitwidth

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        _, floats, number = args
        if like.dtype == lanes.dtype:
            return floats
        narrow, wide = _integers(width), _integers(like.dtype.bitwidth)
        bits = builder.bitcast(floats, narrow)
        is_nan = builder.fcmp_unordered("uno", floats, floats)
        keys = builder.select(is_nan, narrow(2 ** (width - 1) - 1), _flip_negatives(builder, bits))
        if wide == narrow:
            return keys
        sign = builder.lshr(keys, narrow(width - 1))
        rank = builder.shl(builder.sub(number.type(_LAST_CELL), number), number.type(1))
        low = builder.or_(broadcast(builder, builder.trunc(rank, narrow.element)), sign)
        high = builder.shl(builder.sext(builder.add(keys, sign), wide), wide(width))
        return builder.or_(high, builder.zext(low, wide))

    return Lanes(like.dtype)(like, lanes, types.int64), emit


@intrinsic
def decode(_: Any, like: Any, lanes: Any) -> Any:
    """The floats that `encode` was given, which have the dtype of `like`."""
    width = like.dtype.bitwidth

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        keys, narrow = args[1], _integers(width)
        if like.dtype == lanes.dtype:
            return keys
        if keys.type != narrow:
            sign = builder.and_(builder.trunc(keys, narrow), narrow(1))
            keys = builder.sub(builder.trunc(builder.ashr(keys, keys.type(width)), narrow), sign)
        floats = context.get_value_type(signature.return_type)
        return builder.bitcast(_flip_negatives(builder, keys), floats)

    return Lanes(like.dtype)(like, lanes), emit


@intrinsic
def cells_of(_: Any, keys: Any) -> Any:
    """The cell numbers in tracking keys."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        int32 = _integers(32)
        return builder.sub(int32(_LAST_CELL), builder.lshr(builder.trunc(args[0], int32), int32(1)))

    return Lanes(types.int32)(keys), emit


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.select(builder.icmp_signed(">", *args), *args)

    return first(first, second), emit
