"""The plain-torch back end: the reference, the path for other devices, and the ONNX graph."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from sppnet.pooling.bins import IMAGE, X0, X1, Bins
from sppnet.pooling.levels import Level, lay_out, list_strips
from sppnet.pooling.options import sum_dtype
from sppnet.pooling.rules import exact

_CHUNK = 2**23  # values gathered at once


def cut(boxes: Tensor, sides: Sequence[int], rule: Callable) -> Tensor:
    """(K, 4) float64 spans to the (K, strips, 2) edges of their strips."""
    axis, i, n = torch.tensor(list_strips(sides), device=boxes.device).unbind(1)
    boxes = boxes if rule is exact else boxes.long()
    edges = rule(boxes.index_select(1, axis), boxes.index_select(1, axis + 2), i, n)
    return torch.stack(edges, dim=-1).double()


def reduce(
    maps: Tensor, images: Tensor, edges: Tensor, sides: Sequence[int], mode: str
) -> tuple[Tensor, Tensor | None]:
    """Every bin's value and, for max, its winning cell, with no branch on sizes or values."""
    _, channels, height, width = maps.shape
    cells = maps.permute(0, 2, 3, 1).reshape(-1, channels)
    cells = torch.cat([cells.new_zeros(1, channels), cells])
    starts = 1 + images[:, None, None] * (height * width)
    values, winners = [], []
    for level in lay_out(sides):
        places, weights = _cover(edges, level, height, width, maps)  # (K, bins, cover)
        if mode == "max":
            gathered = torch.embedding(cells, starts + places)
            best, where = gathered.max(dim=2)
            # ONNX leaves the maximum of NaN to each runtime.
            values.append(best.masked_fill(gathered.isnan().any(dim=2), torch.nan))
            winners.append(places.gather(2, where))
        else:  # spare places read the row of zeros, because 0 * inf would be NaN
            gathered = torch.embedding(cells, (starts + places) * (weights > 0))
            values.append((gathered * weights[..., None]).sum(dim=2))
    return torch.cat(values, dim=1).to(maps.dtype), torch.cat(winners, dim=1) if winners else None


def pool(maps: Tensor, bins: Bins, pooled: Tensor, winners: Tensor) -> None:
    for image, windows, edges, channels in _chunks(bins, maps.shape[1]):
        windows = windows.to(maps.device)
        part = maps[image : image + 1, channels]
        values, where = reduce(part, torch.zeros_like(windows), edges, bins.sides, bins.mode)
        pooled[windows, :, channels] = values
        if where is not None and winners.numel():
            winners[windows, :, channels] = where.int()


def unpool(grad: Tensor, winners: Tensor, bins: Bins, gradient: Tensor) -> None:
    images, channels, height, width = gradient.shape
    sums = grad.new_zeros(images, height * width, channels, dtype=sum_dtype(grad.dtype))
    for image, windows, edges, part in _chunks(bins, channels):
        target, shares = sums[image, :, part], grad[windows, :, part].to(sums.dtype)
        if bins.mode == "max":
            where = winners[windows, :, part].flatten(0, 1).long()
            target.scatter_add_(0, where, shares.flatten(0, 1))
            continue
        for level in lay_out(bins.sides):
            places, weights = _cover(edges, level, height, width, grad)
            share = shares.narrow(1, level.first_bin, level.rows * level.columns)[:, :, None]
            spread = torch.where(weights[..., None] > 0, share * weights[..., None], 0)
            target.index_add_(0, places.flatten(), spread.flatten(0, 2))
    gradient.copy_(sums.unflatten(1, (height, width)).permute(0, 3, 1, 2))


def _chunks(bins: Bins, channels: int) -> Iterator[tuple[int, Tensor, Tensor, slice]]:
    """An image, some of its windows, their edges and some channels: few enough to gather at once.

    Edges stay on the CPU, since not every device has float64.
    """
    spans = torch.from_numpy(bins.spans)
    largest = (spans[:, X1:] - spans[:, X0:X1]).amax(0)
    cover = int((largest + 2 * max(bins.sides)).prod())
    step = max(1, min(channels, _CHUNK // cover))
    for image in spans[:, IMAGE].unique().tolist():
        own = (spans[:, IMAGE] == image).nonzero()[:, 0]
        for windows in own.split(max(1, _CHUNK // (cover * step))):
            edges = cut(spans[windows, X0:], bins.sides, bins.rule)
            for first in range(0, channels, step):
                yield int(image), windows, edges, slice(first, first + step)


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
