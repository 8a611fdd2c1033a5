"""Several images at once, each in a thread with its share of the cores.

While one lane decodes, the others run the network. Decoding ahead for a network that has all the
cores would only take one of them from it, and leave its other threads waiting for that one.
"""

import math
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import torch
from torch.nn.modules.module import register_module_forward_pre_hook

from sppnet.data import image_size
from sppnet.data.inputs import Result, attempt
from sppnet.data.opening import STREAMED_PIXELS
from sppnet.errors import InputError
from sppnet.nets.allocator import releasing

MOST_LANES = 4  # each holds an image and its maps, and all of them share Python's lock
_AHEAD = 4  # results for each lane that may wait behind a slow image


def side_by_side(
    work: Callable[[Path], Result], paths: Sequence[Path]
) -> Generator[Result | InputError, None, None]:
    """What `work` makes of each image, or why it cannot, in order. Close this to stop early."""
    outcome = partial(attempt, work)
    count = min(MOST_LANES, torch.get_num_threads(), len(paths))
    if count <= 1:
        yield from map(outcome, releasing(paths))
        return
    waiting: deque[Future[Result | InputError]] = deque()

    def all_but(kept: int) -> Iterator[Result | InputError]:
        while len(waiting) > kept:
            yield waiting.popleft().result()

    with _lanes(count) as lanes:
        for path in releasing(paths):
            if attempt(_is_huge, path) is True:  # it gets all the memory, and all the cores
                yield from all_but(0)
                yield outcome(path)
            else:
                waiting.append(lanes.submit(outcome, path))
                yield from all_but(_AHEAD * count)
        yield from all_but(0)


def each_of(work: Callable[[Path], Result], paths: Sequence[Path]) -> Generator[Result, None, None]:
    """The same, but an image that cannot be read stops the work."""
    with closing(side_by_side(work, paths)) as outcomes:
        for outcome in outcomes:
            if isinstance(outcome, InputError):
                raise outcome
            yield outcome


def _is_huge(path: Path) -> bool:
    return math.prod(image_size(path)) > STREAMED_PIXELS


@contextmanager
def _lanes(count: int) -> Iterator[ThreadPoolExecutor]:
    threads, own = torch.get_num_threads(), threading.local()
    shares = [(threads + lane) // count for lane in range(count)]

    def start() -> None:
        own.is_lane = True
        torch.get_num_threads()  # a thread's first call takes the process's number, not its own
        torch.set_num_threads(shares.pop())

    def give_up(*_: object) -> None:
        if getattr(own, "is_lane", False):
            raise CancelledError

    pool = ThreadPoolExecutor(count, initializer=start)
    try:
        yield pool
    finally:
        # Ctrl-C waits only for the layer that each lane is in, not for its whole image.
        with register_module_forward_pre_hook(give_up):
            pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
