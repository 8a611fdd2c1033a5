"""Time the public pooling calls against torchvision and torch, allocation included.

python benchmarks/pooling.py [--device cuda] [max] [train] [area] [maps]
"""

import argparse
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from timing import milliseconds
from torch import Tensor
from torchvision.ops import roi_align, roi_pool

from sppnet import pyramid_pool, window_pool

LEVELS = (6, 3, 2, 1)
RUNS = 10  # at least; the first few touch memory that the system has to find
LAYOUTS = {"contiguous": torch.contiguous_format, "channels-last": torch.channels_last}
# windows, then the map's channels, height and width
WINDOW_CASES = [
    (1, 64, 43, 57),
    (1, 2048, 19, 25),
    (10, 256, 43, 57),
    (30, 96, 120, 160),
    (100, 512, 38, 50),
    (1000, 64, 43, 57),
    (1000, 64, 100, 150),
    (1500, 1000, 14, 14),
    (2000, 256, 43, 57),
    (3000, 320, 31, 77),
    (10000, 64, 43, 57),
    (2500, 2048, 19, 25),
]
MAP_CASES = [
    (1, 64, 13, 13),
    (1, 256, 43, 57),
    (1, 2048, 19, 25),
    (32, 256, 13, 13),
    (32, 2048, 7, 7),
    (3, 1000, 17, 23),
    (4, 96, 57, 91),
    (8, 512, 38, 50),
    (2, 64, 200, 300),
]
FIRST_CALL = """
import time, torch
start = time.perf_counter()
from sppnet import window_pool
window_pool(torch.ones(1, 64, 9, 9), torch.tensor([[0, 0, 5, 5]]))
print(f"import and first CPU call in a new process: {time.perf_counter() - start:.2f} s", end="")
"""
Row = tuple[str, float, float, float | None]  # the case, then ms: ours, the peer's, a plain fill


def random_windows(count: int, height: int, width: int) -> Tensor:
    """Whole cells between two uniformly random corners."""
    corners = (torch.rand(count, 2, 2) * torch.tensor([width, height])).floor()
    return torch.cat([corners.amin(1), corners.amax(1) + 1], dim=1)


def race(ours: Callable[[], object], peer: Callable[[], object]) -> tuple[float, float]:
    ours()  # compiles, or loads from the cache
    return milliseconds(ours, runs=RUNS), milliseconds(peer)


def fill_time(shape: tuple[int, ...], device: str) -> float:
    """The faster of torch's allocator and NumPy's, which asks for huge pages."""
    fills = [lambda: torch.empty(shape, device=device).fill_(1)]
    if device == "cpu":
        fills.append(lambda: torch.from_numpy(np.empty(shape, np.float32)).fill_(1))
    return min(milliseconds(fill, runs=RUNS) for fill in fills)


def with_backward(forward: Callable[[], list[Tensor]], maps: Tensor, grad: Tensor) -> None:
    outputs = forward()
    grads = [grad[: output.numel()].view(output.shape) for output in outputs]
    torch.autograd.grad(outputs, maps, grads)


def time_windows(table: str, case: tuple[int, ...], layout: str, device: str) -> Row:
    count, channels, height, width = case
    maps = torch.randn(1, *case[1:], device=device).contiguous(memory_format=LAYOUTS[layout])
    maps.requires_grad_(table == "train")
    windows = random_windows(count, height, width).to(device)
    shape = (count, sum(n * n for n in LEVELS), channels)
    mode = "area" if table == "area" else "max"
    rois = F.pad(windows, (1, 0))
    if mode == "max":
        rois[:, 3:] -= 1  # roi_pool's far corner is inclusive
    peer = partial(roi_align, aligned=True) if mode == "area" else roi_pool
    calls = [
        lambda: [window_pool(maps, windows, levels=LEVELS, mode=mode)],
        lambda: [peer(maps, rois, n) for n in LEVELS],
    ]
    if table == "train":
        grad = torch.empty(shape, device=device).fill_(0.37).flatten()
        calls = [partial(with_backward, call, maps, grad) for call in calls]
    name = f"{count} on {channels}x{height}x{width}, {layout}"
    return name, *race(*calls), fill_time(shape, device) if table == "max" else None


def time_maps(case: tuple[int, ...], layout: str, mode: str, device: str) -> Row:
    maps = torch.randn(case, device=device).contiguous(memory_format=LAYOUTS[layout])
    peer = F.adaptive_max_pool2d if mode == "max" else F.adaptive_avg_pool2d
    calls = [
        lambda: pyramid_pool(maps, levels=LEVELS, mode=mode),
        lambda: torch.cat([peer(maps, n).flatten(1) for n in LEVELS], dim=1),
    ]
    return f"{'x'.join(map(str, case))}, {mode}, {layout}", *race(*calls), None


def rows_of(table: str, device: str) -> Iterator[Row]:
    for case in MAP_CASES if table == "maps" else WINDOW_CASES:
        for layout in LAYOUTS:
            if table == "maps":
                yield from (time_maps(case, layout, mode, device) for mode in ("max", "avg"))
            else:
                yield time_windows(table, case, layout, device)


def time_first_call() -> str:
    window_pool(torch.ones(1, 64, 9, 9), torch.tensor([[0, 0, 5, 5]]))  # fills the disk cache
    return subprocess.check_output([sys.executable, "-c", FIRST_CALL], text=True)


def main() -> None:
    peers = {
        "max": "roi_pool per level",
        "train": "roi_pool per level, forward and backward",
        "area": "roi_align per level",
        "maps": "adaptive pooling per level, concatenated",
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(peers))
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    if not set(options.tables) <= set(peers):
        parser.error(f"the tables are {', '.join(peers)}")
    torch.manual_seed(0)
    print(time_first_call())
    for table in options.tables:
        print(f"\n{table}: against {peers[table]}; {torch.get_num_threads()} threads")
        print(f"{'case':42}{'ours ms':>10}{'peer ms':>10}{'faster':>9}{'over fill':>11}")
        for name, ours, peer, fill in rows_of(table, options.device):
            over_fill = f"{ours / fill:10.1f}x" if fill else ""
            print(f"{name:42}{ours:10.3f}{peer:10.3f}{peer / ours:8.1f}x{over_fill}", flush=True)


if __name__ == "__main__":
    main()
