"""Vectors at a byte a value, and the kernel that compares a query with them."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from sppnet.jit import intrinsic, kernel

_LANES = 32  # codes are padded to a multiple of this
_QUERY_LENGTH = 32767  # fills 16 bits; a product with any code stays inside 32


def encoded(vectors: np.ndarray) -> bytes:
    """Only a vector's direction counts, so its scale is not kept."""
    peaks = np.abs(vectors).max(1, keepdims=True).clip(1e-12)
    return _padded(vectors * (127 / peaks), np.int8).tobytes()


def encoded_queries(queries: np.ndarray) -> np.ndarray:
    return _padded(queries * _QUERY_LENGTH, np.int16)


@kernel
def best_region(codes: np.ndarray, queries: np.ndarray) -> tuple[float, int]:
    """The highest cosine of a picture's codes with either of two queries, and whose it is."""
    width = queries.shape[1]
    best, place = -1.0, 0
    for region in range(len(codes) // width):
        first, second, square = _products(codes[region * width :], queries[0], queries[1], width)
        cosine = max(first, second) / (_QUERY_LENGTH * np.sqrt(max(square, 1)))
        if cosine > best:
            best, place = cosine, region
    return min(best, 1.0), place


@intrinsic
def _products(_: Any, code: Any, first: Any, second: Any, width: Any) -> Any:
    """A code's dot products with two queries and with itself.

    Neighbouring products are added in pairs, which LLVM turns into the processor's 16-bit dot
    product. From a plain loop it makes 32-bit multiplications, which take longer than the reading.
    """
    wide, sums = ir.VectorType(ir.IntType(32), _LANES), ir.VectorType(ir.IntType(32), _LANES // 2)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def lanes(argument: int, place: Any) -> Any:
            kind = signature.args[argument]
            vector = ir.VectorType(context.get_value_type(kind.dtype), _LANES)
            data = context.make_array(kind)(context, builder, args[argument]).data
            pointer = builder.gep(builder.bitcast(data, vector.as_pointer()), [place])
            return builder.sext(builder.load(pointer, align=1), wide)

        totals = [cgutils.alloca_once_value(builder, sums(None)) for _ in range(3)]
        with cgutils.for_range(builder, builder.sdiv(args[3], args[3].type(_LANES))) as loop:
            for total, other in zip(totals, (1, 2, 0), strict=True):
                products = builder.mul(lanes(0, loop.index), lanes(other, loop.index))
                even, odd = (
                    builder.shuffle_vector(products, products, sums(list(range(start, _LANES, 2))))
                    for start in (0, 1)
                )
                builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)
        name = f"llvm.vector.reduce.add.v{sums.count}i32"
        add_up = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(sums.element, [sums]), name
        )
        results = [builder.call(add_up, [builder.load(total)]) for total in totals]
        return context.make_tuple(builder, signature.return_type, results)

    return types.UniTuple(types.int32, 3)(code, first, second, types.intp), emit


def _padded(vectors: np.ndarray, dtype: type) -> np.ndarray:
    return np.pad(vectors.round().astype(dtype), ((0, 0), (0, -vectors.shape[1] % _LANES)))
