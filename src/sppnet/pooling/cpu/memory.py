"""Moving lanes to and from a tensor's own memory, converting 16-bit floats on the way.

The element type is a run-time value, so float32, bfloat16 and float16 share compiled kernels.
"""

import platform
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from sppnet.jit import intrinsic
from sppnet.pooling.cpu.lanes import INT32, LANES, Lanes, broadcast

_NATIVE, _BFLOAT16, _FLOAT16 = range(3)
_KINDS = {torch.bfloat16: _BFLOAT16, torch.float16: _FLOAT16}
_INT16 = ir.IntType(16)


class Memory(NamedTuple):
    address: int
    kind: int


def memory_of(tensor: torch.Tensor) -> Memory:
    return Memory(tensor.data_ptr(), _KINDS.get(tensor.dtype, _NATIVE))


@cache
def converts_float16() -> bool:
    """Without the instructions, LLVM would call a library that Numba doesn't link."""
    features = cpu_target.target_context.codegen().magic_tuple()[2]
    return "+f16c" in features or platform.machine() in ("aarch64", "arm64")


def _like(value: Any, element: Any) -> Any:
    return ir.VectorType(element, value.type.count)


def _widen(builder: Any, stored: Any, kind: int) -> Any:
    floats = _like(stored, ir.FloatType())
    if kind == _FLOAT16:
        return builder.fpext(builder.bitcast(stored, _like(stored, ir.HalfType())), floats)
    bits = builder.zext(stored, _like(stored, INT32))
    return builder.bitcast(builder.shl(bits, bits.type(16)), floats)


def _narrow(builder: Any, floats: Any, kind: int) -> Any:
    stored = _like(floats, _INT16)
    if kind == _FLOAT16:
        return builder.bitcast(builder.fptrunc(floats, _like(floats, ir.HalfType())), stored)
    bits = builder.bitcast(floats, _like(floats, INT32))
    constant = bits.type
    odd = builder.and_(builder.lshr(bits, constant(16)), constant(1))  # ties round to even
    rounded = builder.lshr(builder.add(builder.add(bits, constant(0x7FFF)), odd), constant(16))
    is_nan = builder.fcmp_unordered("uno", floats, floats)
    return builder.trunc(builder.select(is_nan, constant(0x7FC0), rounded), stored)


def _for_each_kind(
    builder: Any, memory: Any, offset: Any, vector: Any, emit: Callable[[int, Any, Any], None]
) -> None:
    """Branch on the memory's kind, and emit each with its stored vector type and a pointer."""
    address, actual = cgutils.unpack_tuple(builder, memory)
    kinds = [_NATIVE]
    if vector.element == ir.FloatType():
        kinds += [_BFLOAT16, _FLOAT16] if converts_float16() else [_BFLOAT16]
    done = builder.append_basic_block()
    switch = builder.switch(actual, done)
    for kind in kinds:
        block = builder.append_basic_block()
        switch.add_case(actual.type(kind), block)
        builder.position_at_end(block)
        element = vector.element if kind == _NATIVE else _INT16
        pointer = builder.gep(builder.inttoptr(address, element.as_pointer()), [offset])
        stored = ir.VectorType(element, vector.count)
        emit(kind, stored, builder.bitcast(pointer, stored.as_pointer()))
        builder.branch(done)
    builder.position_at_end(done)


def _masked(builder: Any, verb: str, vector: Any, count: Any, before: list, after: list) -> Any:
    """Call LLVM's masked load or store on the first `count` lanes."""
    places = ir.VectorType(INT32, LANES)(list(range(LANES)))
    mask = builder.icmp_signed("<", places, broadcast(builder, builder.trunc(count, INT32)))
    arguments = [*before, INT32(1), mask, *after]
    result = vector if verb == "load" else ir.VoidType()
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    name = f"llvm.masked.{verb}.v{LANES}{vector.element.intrinsic_name}.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _emit_read(builder: Any, memory: Any, offset: Any, vector: Any, count: Any = None) -> Any:
    result = cgutils.alloca_once(builder, vector)

    def read_kind(kind: int, stored: Any, pointer: Any) -> None:
        def keep(value: Any) -> None:
            builder.store(value if kind == _NATIVE else _widen(builder, value, kind), result)

        if count is None:
            return keep(builder.load(pointer, align=1))
        with builder.if_else(builder.icmp_signed(">=", count, count.type(LANES))) as (full, part):
            with full:
                keep(builder.load(pointer, align=1))
            with part:
                keep(_masked(builder, "load", stored, count, [pointer], [stored(None)]))

    _for_each_kind(builder, memory, offset, vector, read_kind)
    return builder.load(result)


@intrinsic
def read(_: Any, like: Any, memory: Any, offset: Any, count: Any) -> Any:
    """`count` neighbouring values, then zeros, with the dtype of the array `like`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return _emit_read(builder, args[1], args[2], vector, args[3])

    return Lanes(like.dtype)(like, memory, types.intp, types.intp), emit


@intrinsic
def read_one(_: Any, like: Any, memory: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        vector = ir.VectorType(context.get_value_type(like.dtype), 1)
        return builder.extract_element(_emit_read(builder, args[1], args[2], vector), INT32(0))

    return like.dtype(like, memory, types.intp), emit


@intrinsic
def write(_: Any, memory: Any, offset: Any, count: Any, lanes: Any, stream: Any) -> Any:
    """Store the first `count` lanes. `stream` bypasses the caches, and needs 64-byte alignment."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        memory, offset, count, lanes, stream = args

        def write_kind(kind: int, stored: Any, pointer: Any) -> None:
            value = lanes if kind == _NATIVE else _narrow(builder, lanes, kind)
            is_full = builder.icmp_signed(">=", count, count.type(LANES))
            with builder.if_else(is_full) as (full, part):
                with full, builder.if_else(stream) as (streamed, cached):
                    with streamed:
                        hint = builder.module.add_metadata([INT32(1)])
                        builder.store(value, pointer, align=64).set_metadata("nontemporal", hint)
                    with cached:
                        builder.store(value, pointer, align=1)
                with part:
                    _masked(builder, "store", stored, count, [value, pointer], [])

        _for_each_kind(builder, memory, offset, lanes.type, write_kind)

    return types.void(memory, types.intp, types.intp, lanes, types.boolean), emit


@intrinsic
def fence(_: Any) -> Any:
    """Make streamed writes visible to other threads."""

    def emit(context: Any, builder: Any, *_: Any) -> None:
        builder.fence("seq_cst")

    return types.void(), emit


@intrinsic
def prefetch(_: Any, like: Any, memory: Any, offset: Any) -> Any:
    """Start to fetch what `read` would read. An address outside the tensor does no harm."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        byte = ir.IntType(8).as_pointer()
        signature = ir.FunctionType(ir.VoidType(), [byte, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")

        def prefetch_kind(kind: int, stored: Any, pointer: Any) -> None:
            for line in range(0, context.get_abi_sizeof(stored), 64):
                address = builder.gep(builder.bitcast(pointer, byte), [INT32(line)])
                builder.call(function, [address, INT32(0), INT32(2), INT32(1)])  # data, into L2

        vector = context.get_value_type(Lanes(like.dtype))
        _for_each_kind(builder, args[1], args[2], vector, prefetch_kind)

    return types.void(like, memory, types.intp), emit
