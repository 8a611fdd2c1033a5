"""A SIMD vector of `LANES` channels as a Numba value.

Numba vectorises only innermost loops, which would keep every running maximum in memory. With
explicit vectors it stays in registers, and NaN needs no fast-math. LLVM splits a vector to fit
whatever registers the processor has. A scratch array is a flat run of such vectors.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 32
INT32 = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(order))(order))


def broadcast(builder: Any, scalar: Any) -> Any:
    one = builder.insert_element(ir.VectorType(scalar.type, 1)(ir.Undefined), scalar, INT32(0))
    return shuffle(builder, one, one, [0] * LANES)


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, n: int) -> Any:
    """A pointer to the `offset`-th vector of n values."""
    data = context.make_array(array_type)(context, builder, array).data
    vector = ir.VectorType(context.get_value_type(array_type.dtype), n)
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [offset])


@intrinsic
def splat(_: Any, like: Any, value: Any) -> Any:
    """`value` in every lane, with the dtype of the array `like`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return broadcast(builder, args[1])

    return Lanes(like.dtype)(like, like.dtype), emit


@intrinsic
def get(_: Any, array: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, array, args[0], args[1], LANES), align=4)

    return Lanes(array.dtype)(array, types.intp), emit


@intrinsic
def put(_: Any, array: Any, place: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, array, args[0], args[1], LANES), align=4)

    return types.void(array, types.intp, lanes), emit


@intrinsic
def add_scaled(_: Any, total: Any, lanes: Any, weight: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        product = builder.fmul(args[1], broadcast(builder, args[2]), flags=["contract"])
        return builder.fadd(args[0], product, flags=["contract"])

    return total(total, lanes, total.dtype), emit


@intrinsic
def maximum(_: Any, best: Any, lanes: Any) -> Any:
    """The larger of each pair, or NaN if either is."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        old, new = args
        larger = builder.select(builder.fcmp_ordered(">", new, old), new, old)
        return builder.select(builder.fcmp_unordered("uno", new, new), new, larger)

    return best(best, lanes), emit


@intrinsic
def challenge(_: Any, best: Any, winners: Any, lanes: Any, cell: Any) -> Any:
    """`best` and `winners` after meeting `cell`, which takes the lanes it exceeds or has NaN in."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        old, holders, new, challenger = args
        is_nan = builder.fcmp_unordered("uno", new, new)
        wins = builder.or_(builder.fcmp_ordered(">", new, old), is_nan)
        holders = builder.select(wins, broadcast(builder, challenger), holders)
        pair = [builder.select(wins, new, old), holders]
        return context.make_tuple(builder, signature.return_type, pair)

    return types.Tuple([best, winners])(best, winners, lanes, types.int32), emit


@intrinsic
def transpose(_: Any, square: Any, target: Any, place: Any) -> Any:
    """Write the transpose of the first `LANES` vectors of `square` from `target[place]` on."""
    side = 16  # a block that fits in AVX-512's registers
    blocks, half = LANES // side, side // 2
    low = [i // 2 + i % 2 * side for i in range(side)]
    orders = low, [i + half for i in low]

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        index = args[2].type
        with cgutils.loop_nest(builder, [index(blocks)] * 2, index) as (down, across):
            start = builder.add(builder.mul(down, index(LANES)), across)
            source = _pointer(context, builder, square, args[0], start, side)
            start = builder.add(builder.mul(across, index(LANES)), down)
            start = builder.add(start, builder.mul(args[2], index(blocks)))
            sink = _pointer(context, builder, target, args[1], start, side)
            steps = [[index(row * blocks)] for row in range(side)]
            rows = [builder.load(builder.gep(source, step), align=4) for step in steps]
            for _ in range(side.bit_length() - 1):  # log2(side) perfect shuffles transpose it
                pairs = zip(rows[:half], rows[half:], strict=True)
                rows = [shuffle(builder, *pair, order) for pair in pairs for order in orders]
            for row, step in zip(rows, steps, strict=True):
                builder.store(row, builder.gep(sink, step), align=4)

    return types.void(square, target, types.intp), emit
