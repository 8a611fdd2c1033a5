"""The plain-torch back end: the reference, the path for other devices, and the ONNX graph."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from sppnet.pooling.bins import Bins
from sppnet.pooling.levels import Level, lay_out
from sppnet.pooling.options import sum_dtype

_CHUNK = 2**23  # values gathered at once


def reduce(
    maps: Tensor, images: Tensor, edges: Tensor, sides: Sequence[int], mode: str
) -> tuple[Tensor, Tensor | None]:
    """Every bin's value and, for max, its winning cell, with no branch on sizes or values."""
    _, channels, height, width = maps.shape
    cells = maps.permute(0, 2, 3, 1).reshape(-1, channels)
    values, winners = [], []
    for level in lay_out(sides):
        places, weights = _cover(edges, level, height, width, maps)  # (K, bins, cover)
        gathered = torch.embedding(cells, places + images[:, None, None] * (height * width))
        if mode == "max":
            best, where = gathered.max(dim=2)
            values.append(best)
            winners.append(places.gather(2, where))
        else:
            weights = weights[..., None]
            # A spare place repeats a real cell, and 0 * inf would be NaN.
            values.append(torch.where(weights > 0, gathered * weights, 0).sum(dim=2))
    return torch.cat(values, dim=1).to(maps.dtype), torch.cat(winners, dim=1) if winners else None


def pool(maps: Tensor, bins: Bins, mode: str, pooled: Tensor, winners: Tensor) -> None:
    for image, windows, channels in _chunks(bins, maps.shape[1]):
        edges = torch.from_numpy(bins.edges)[windows]
        windows = windows.to(maps.device)
        part = maps[image : image + 1, channels]
        values, where = reduce(part, torch.zeros_like(windows), edges, bins.sides, mode)
        pooled[windows, :, channels] = values
        if where is not None and winners.numel():
            winners[windows, :, channels] = where.int()


def unpool(grad: Tensor, winners: Tensor, bins: Bins, mode: str, gradient: Tensor) -> None:
    images, channels, height, width = gradient.shape
    sums = grad.new_zeros(images, height * width, channels, dtype=sum_dtype(grad.dtype))
    for image, windows, part in _chunks(bins, channels):
        target, shares = sums[image, :, part], grad[windows, :, part].to(sums.dtype)
        if mode == "max":
            where = winners[windows, :, part].flatten(0, 1).long()
            target.scatter_add_(0, where, shares.flatten(0, 1))
            continue
        edges = torch.from_numpy(bins.edges)[windows]
        for level in lay_out(bins.sides):
            places, weights = _cover(edges, level, height, width, grad)
            share = shares.narrow(1, level.first_bin, level.rows * level.columns)[:, :, None]
            spread = torch.where(weights[..., None] > 0, share * weights[..., None], 0)
            target.index_add_(0, places.flatten(), spread.flatten(0, 2))
    gradient.copy_(sums.unflatten(1, (height, width)).permute(0, 3, 1, 2))


def _chunks(bins: Bins, channels: int) -> Iterator[tuple[int, Tensor, slice]]:
    """An image, some of its windows and some channels, few enough to gather at once."""
    frames = torch.from_numpy(bins.frames)
    width, height = ((frames[:, 3:] - frames[:, 1:3]).amax(0) + 2 * max(bins.sides)).tolist()
    step = max(1, min(channels, _CHUNK // (width * height)))
    for image in frames[:, 0].unique().tolist():
        own = (frames[:, 0] == image).nonzero()[:, 0]
        for windows in own.split(max(1, _CHUNK // (width * height * step))):
            for first in range(0, channels, step):
                yield image, windows, slice(first, first + step)


def _cover(
    edges: Tensor, level: Level, height: int, width: int, like: Tensor
) -> tuple[Tensor, Tensor]:
    """The cells of each bin in row-major order, and their shares of it: (K, bins, cover)."""
    ys, y_weights = _cover_strips(edges.narrow(1, level.first_row, level.rows), height)
    xs, x_weights = _cover_strips(edges.narrow(1, level.first_column, level.columns), width)
    places = ys[:, :, None, :, None] * width + xs[:, None, :, None, :]
    weights = y_weights[:, :, None, :, None] * x_weights[:, None, :, None, :]
    places, weights = places.flatten(3).flatten(1, 2), weights.flatten(3).flatten(1, 2)
    return places.to(like.device), weights.to(sum_dtype(like.dtype)).to(like.device)


def _cover_strips(edges: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Short strips are padded to the longest with repeats of their last cell, of weight 0."""
    start, stop = edges[..., :1], edges[..., 1:]
    first, end = start.floor().long().clamp(min=0), stop.ceil().long().clamp(max=size)
    lengths = torch.cat([(end - first).flatten(), first.new_ones(1)])
    cells = first + torch.arange(lengths.max().item(), device=edges.device)
    overlap = torch.minimum(stop, cells + 1) - torch.maximum(start, cells)
    return torch.minimum(cells, end - 1), torch.where(cells < end, overlap / (stop - start), 0)
