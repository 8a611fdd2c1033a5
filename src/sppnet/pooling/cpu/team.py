"""Running the shares of a kernel on torch's own OpenMP threads.

Those threads spin between torch's operations, so a second pool would fight them for the cores.
Numba's own threading layers also abort after a fork, or when two Python threads call at once.
"""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils

from sppnet.jit import intrinsic
from sppnet.pooling.cpu.lanes import INT32

ALL_SHARES = -1

# A look-up through torch's extension finds whichever OpenMP library torch is linked to.
_gomp_parallel = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", 0)
_launcher = ctypes.cast(_gomp_parallel, ctypes.c_void_p).value or 0


def _forget_team() -> None:
    global _launcher
    _launcher = 0


if hasattr(os, "register_at_fork"):  # OpenMP's threads don't survive a fork
    os.register_at_fork(after_in_child=_forget_team)


class Team(NamedTuple):
    shares: int
    threads: int  # torch's usual number, or OpenMP would keep stopping and starting threads
    launcher: int


def run_shares(kernel: Any, shares: int, arguments: tuple) -> None:
    """Call `kernel(share, team, *arguments)` for each of 0..shares-1, in parallel.

    A kernel that is given `ALL_SHARES` must return `hand_out(team)`.
    """
    team = Team(shares, torch.get_num_threads(), _launcher)
    if shares == 1 or _launcher:
        kernel(0 if shares == 1 else ALL_SHARES, team, *arguments)
    else:
        with ThreadPoolExecutor(shares) as threads:
            list(threads.map(lambda share: kernel(share, team, *arguments), range(shares)))


@intrinsic
def hand_out(_: Any, team: Any) -> Any:
    """Have the team call the calling kernel again, with each share as its first argument.

    A Python callback could do the same, but threads that meet at the GIL sleep for longer than
    most calls take.
    """

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        shares, threads, launcher = cgutils.unpack_tuple(builder, args[0])
        kernel = builder.function
        place = kernel.args.index(context.call_conv.get_arguments(kernel)[0])
        taken = cgutils.alloca_once_value(builder, shares.type(0))
        state = cgutils.make_anonymous_struct(builder, [taken, shares, *kernel.args])
        pointer = cgutils.alloca_once_value(builder, state)
        arguments = [_emit_worker(kernel, pointer.type, place), pointer]
        arguments += [builder.trunc(threads, INT32), INT32(0)]
        signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.inttoptr(launcher, signature.as_pointer()), arguments)

    return types.void(team), emit


def _emit_worker(kernel: Any, state: Any, place: int) -> Any:
    """What each thread runs: take the next share and call the kernel, until none is left."""
    signature = ir.FunctionType(ir.VoidType(), [state])
    worker = ir.Function(kernel.module, signature, f"{kernel.name}.worker")
    worker.linkage = "internal"
    builder = ir.IRBuilder(worker.append_basic_block())
    taken, shares, *arguments = cgutils.unpack_tuple(builder, builder.load(worker.args[0]))
    with cgutils.for_range(builder, shares) as loop:
        arguments[place] = builder.atomic_rmw("add", taken, shares.type(1), "monotonic")
        with builder.if_then(builder.icmp_signed(">=", arguments[place], shares)):
            loop.do_break()
        builder.call(kernel, arguments)
    builder.ret_void()
    return worker
