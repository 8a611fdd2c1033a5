import math
from importlib import import_module
from itertools import product

import pytest
import torch
import torch.nn.functional as F

from sppnet.pooling import ops


@pytest.fixture(autouse=True)
def seeded():
    threads = torch.get_num_threads()
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(params=["cpu", "plain", "cuda"])
def backend(request, monkeypatch):
    """Send every call to one back end. Triton's gets the GPU's tensors if there is a GPU."""
    if request.param == "cuda":
        pytest.importorskip("triton")
    module = import_module(f"sppnet.pooling.{request.param}")
    monkeypatch.setattr(ops, "backend_for", lambda device, dtype: module)
    on_gpu = request.param == "cuda" and torch.cuda.is_available()
    with torch.device("cuda" if on_gpu else "cpu"):
        yield "interpreter" if request.param == "cuda" and not on_gpu else request.param


@pytest.fixture
def random_windows():
    def make(count, height, width):
        """Fractional windows, some of which overhang the map."""
        size = torch.tensor([width, height])
        centres, halves = torch.rand(count, 2) * size, torch.rand(count, 2) * size / 2 + 0.05
        return torch.cat([centres - halves, centres + halves], dim=1)

    return make


@pytest.fixture
def oracle():
    return pool_each_crop


def pool_each_crop(maps, windows, index=None, levels=(6, 3, 2, 1), mode="max"):
    """What `window_pool` should give, from torch's own pooling of each crop in float64."""
    pooled = []
    for k, (x0, y0, x1, y1) in enumerate(windows.tolist()):
        image = maps[0 if index is None else index[k]].double()
        x0, y0, x1, y1 = max(x0, 0), max(y0, 0), min(x1, image.shape[2]), min(y1, image.shape[1])
        crop = image[:, math.floor(y0) : math.ceil(y1), math.floor(x0) : math.ceil(x1)]
        grids = []
        for level in levels:
            rows, columns = (level, level) if isinstance(level, int) else level
            if mode == "area":
                down, across = coverage(y0, y1, rows), coverage(x0, x1, columns)
                grids.append(down @ crop @ across.T)
            else:
                pool = F.adaptive_max_pool2d if mode == "max" else F.adaptive_avg_pool2d
                grids.append(pool(crop, (rows, columns)))
        pooled.append(torch.cat([grid.flatten(1) for grid in grids], dim=1).T)
    return torch.stack(pooled).to(maps[0].dtype)


def coverage(start, stop, n):
    """(n, cells): how much of each of n equal parts of the span each cell makes up."""
    cells, step = range(math.floor(start), math.ceil(stop)), (stop - start) / n
    shares = [
        max(0, min(start + (i + 1) * step, cell + 1) - max(start + i * step, cell)) / step
        for i, cell in product(range(n), cells)
    ]
    return torch.tensor(shares, dtype=torch.float64).view(n, -1)
