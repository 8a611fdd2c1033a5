"""The processes that train one network together under `torchrun`."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch import Tensor, distributed


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))

    @property
    def leads(self) -> bool:
        """Whether this is the process that writes and prints."""
        return self.rank == 0

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each with its mean over the processes."""
        if self.size > 1:
            together = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(together)
            parts = together.div_(self.size).split([tensor.numel() for tensor in tensors])
            for tensor, part in zip(tensors, parts, strict=True):
                tensor.copy_(part.view(tensor.shape))

    def agrees_on(self, text: str) -> bool:
        """Whether every process has the same."""
        if self.size == 1:
            return True
        own = torch.tensor(list(hashlib.sha256(text.encode()).digest()), device=self.device)
        everyones = [torch.empty_like(own) for _ in range(self.size)]
        distributed.all_gather(everyones, own)
        return all(map(own.equal, everyones))


ALONE = Team()


@contextmanager
def joined(device: torch.device) -> Iterator[Team]:
    """The caller's process group, or else `torchrun`'s, or else a team of one."""
    ours = distributed.is_torchelastic_launched() and not distributed.is_initialized()
    if ours:
        if device.type == "cuda":
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(device)
        distributed.init_process_group(distributed.get_default_backend_for_device(device))
    if not distributed.is_initialized():
        yield Team(device=device)
        return
    try:
        yield Team(distributed.get_rank(), distributed.get_world_size(), device)
    finally:
        if ours:
            distributed.destroy_process_group()
