"""A SIMD vector of `LANES` channels as a Numba value.

Numba vectorises only innermost loops, which would keep every running maximum in memory. With
explicit vectors it stays in registers, and NaN needs no fast-math. LLVM splits a vector to fit
whatever registers the processor has. Scratch memory is a pointer to a run of such vectors.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from sppnet.jit import intrinsic

LANES = 32
Pointer = Any  # Numba's CPointer, which unlike an array costs one word to pass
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


def _vector_at(builder: Any, pointer: Any, place: Any, element: Any, count: int = LANES) -> Any:
    return builder.gep(
        builder.bitcast(pointer, ir.VectorType(element, count).as_pointer()), [place]
    )


@intrinsic
def pointer_to(_: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return types.CPointer(array.dtype)(array), emit


@intrinsic
def skip(_: Any, scratch: Any, vectors: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        pointer = _vector_at(builder, args[0], args[1], context.get_value_type(scratch.dtype))
        return builder.bitcast(pointer, args[0].type)

    return scratch(scratch, types.intp), emit


@intrinsic
def zeros(_: Any, like: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, _: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return Lanes(like.dtype)(like), emit


@intrinsic
def get(_: Any, scratch: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        element = context.get_value_type(scratch.dtype)
        return builder.load(_vector_at(builder, args[0], args[1], element), align=4)

    return Lanes(scratch.dtype)(scratch, types.intp), emit


@intrinsic
def put(_: Any, scratch: Any, place: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _vector_at(builder, args[0], args[1], args[2].type.element), align=4)

    return types.void(scratch, types.intp, Lanes(scratch.dtype)), emit


@intrinsic
def scaled(_: Any, lanes: Any, weight: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.fmul(args[0], broadcast(builder, args[1]), flags=["contract"])

    return lanes(lanes, lanes.dtype), emit


@intrinsic
def add(_: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.fadd(*args, flags=["contract"])

    return first(first, second), emit


@intrinsic
def add_where(_: Any, first: Any, second: Any, places: Any, place: Any) -> Any:
    """`first`, plus `second` in the lanes where `places` holds `place`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        chosen = builder.icmp_signed("==", args[2], broadcast(builder, args[3]))
        return builder.select(chosen, builder.fadd(args[0], args[1]), args[0])

    return first(first, second, places, types.int32), emit


@intrinsic
def scalar_places(_: Any, places: Any, first: Any, count: Any) -> Any:
    """Where each lane's own place falls among the scalars of `count` vectors numbered from `first`.

    Places outside them all fall in the next vector.
    """

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        constant, limit = args[0].type, broadcast(builder, args[2])
        vectors = builder.sub(args[0], broadcast(builder, args[1]))
        vectors = builder.select(builder.icmp_unsigned("<", vectors, limit), vectors, limit)
        return builder.add(builder.mul(vectors, constant(LANES)), constant(list(range(LANES))))

    return places(places, types.int32, types.int32), emit


@intrinsic
def add_at(_: Any, scratch: Any, places: Any, lanes: Any) -> Any:
    """Add each scalar of `lanes` to the one of `scratch` at its place. The places must differ."""
    group = 8  # loaded before any is stored, or each load would wait on the store before it

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        def load(pointer: Any, lane: int) -> Any:
            return builder.load(builder.gep(pointer, [INT32(lane)]))

        with cgutils.for_range(builder, INT32(LANES // group)) as loop:
            first = builder.mul(loop.index, INT32(group))
            places, lanes = (builder.gep(pointer, [first]) for pointer in args[1:])
            targets = [builder.gep(args[0], [load(places, i)]) for i in range(group)]
            sums = [builder.fadd(builder.load(at), load(lanes, i)) for i, at in enumerate(targets)]
            for total, at in zip(sums, targets, strict=True):
                builder.store(total, at)

    return types.void(scratch, places, lanes), emit


@intrinsic
def on_stack(_: Any, dtype: Any, count: Any) -> Any:
    """Room for a constant number of scalars, of a NumPy type or of a pointer's type."""
    if not isinstance(count, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        element = context.get_value_type(dtype.dtype)
        room = cgutils.alloca_once(builder, element, size=count.literal_value)
        room.align = 64
        return room

    return types.CPointer(dtype.dtype)(dtype, count), emit


@intrinsic
def transpose(_: Any, square: Any, target: Any) -> Any:
    """Write the transpose of `LANES` vectors."""
    side = 16  # a block that fits in AVX-512's registers
    blocks, half = LANES // side, side // 2
    low = [i // 2 + i % 2 * side for i in range(side)]
    orders = low, [i + half for i in low]

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        index, element = ir.IntType(64), context.get_value_type(square.dtype)
        with cgutils.loop_nest(builder, [index(blocks)] * 2, index) as (down, across):
            source, sink = (
                _vector_at(builder, at, builder.add(builder.mul(y, index(LANES)), x), element, side)
                for at, y, x in ((args[0], down, across), (args[1], across, down))
            )
            steps = [[index(row * blocks)] for row in range(side)]
            rows = [builder.load(builder.gep(source, step), align=4) for step in steps]
            for _ in range(side.bit_length() - 1):  # log2(side) perfect shuffles transpose it
                pairs = zip(rows[:half], rows[half:], strict=True)
                rows = [shuffle(builder, *pair, order) for pair in pairs for order in orders]
            for row, step in zip(rows, steps, strict=True):
                builder.store(row, builder.gep(sink, step), align=4)

    return types.void(square, target), emit
