# mypy: allow-untyped-defs
# Triton reads annotations as compiler directives, so only compile-time constants have them.
"""Triton kernels. A program owns one bin of one window, for a block of channels.

`table` has a row for each bin to compute, which starts with the bin's place in the output.
"""

from functools import cache
from types import FunctionType

import triton
import triton.language as tl

_SIZES = ["listed", "bins", "height", "width"]  # a new value is not worth a new compilation


@triton.jit
def _locate(table, listed, bins, channels, CHANNELS: tl.constexpr):
    """This program's window, row of the table, channels, and their offsets in the output."""
    blocks = tl.cdiv(channels, CHANNELS)
    task, block = tl.program_id(0) // blocks, tl.program_id(0) % blocks
    window, entry = (task // listed).to(tl.int64), table + task % listed * 5
    channel = block * CHANNELS + tl.arange(0, CHANNELS)
    return window, entry, channel, (window * bins + tl.load(entry)) * channels + channel


@cache
def device_rule(rule):
    """Triton's interpreter wants to find `tl` among a function's globals, so lend it these."""
    return triton.jit(FunctionType(rule.__code__, globals()))


@triton.jit
def _strip(span, entry, size, RULE: tl.constexpr, FRACTIONAL: tl.constexpr):
    """A strip's edges, and the cells of the map that it touches."""
    start, stop, i, n = tl.load(span), tl.load(span + 2), tl.load(entry), tl.load(entry + 1)
    if FRACTIONAL:
        low, high = RULE(start, stop, i.to(tl.float64), n.to(tl.float64))
        first, end = low.to(tl.int32), tl.ceil(high).to(tl.int32)
    else:
        low, high = RULE(start.to(tl.int64), stop.to(tl.int64), i.to(tl.int64), n.to(tl.int64))
        first, end = low.to(tl.int32), high.to(tl.int32)
    return low.to(tl.float64), high.to(tl.float64), tl.maximum(first, 0), tl.minimum(end, size)


@triton.jit
def _weights(start, stop, cells, SUM: tl.constexpr):
    """The share of a strip that each cell makes up."""
    overlap = tl.minimum(stop, cells.to(tl.float64) + 1) - tl.maximum(start, cells.to(tl.float64))
    return (overlap * (1 / (stop - start))).to(SUM)


@triton.jit(do_not_specialize=_SIZES)
def pool_bins(
    maps, pooled, winners, spans, table, listed, bins, channels, height, width,
    image_stride, channel_stride, y_stride, x_stride,
    TRACK: tl.constexpr, MAX: tl.constexpr, RULE: tl.constexpr, FRACTIONAL: tl.constexpr,
    SUM: tl.constexpr, SIDE: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    """Walk the bin in patches of SIDE x SIDE cells. Table: place, row, rows, column, columns."""
    window, entry, channel, offsets = _locate(table, listed, bins, channels, CHANNELS)
    span = spans + window * 5
    top, bottom, y0, y1 = _strip(span + 2, entry + 1, height, RULE, FRACTIONAL)
    left, right, x0, x1 = _strip(span + 1, entry + 3, width, RULE, FRACTIONAL)
    real = channel < channels
    planes = (
        maps + tl.load(span).to(tl.int64) * image_stride + channel.to(tl.int64) * channel_stride
    )
    slot = tl.arange(0, SIDE * SIDE)
    identity: tl.constexpr = float("-inf") if MAX else 0.0
    totals = tl.full((SIDE * SIDE, CHANNELS), identity, SUM)
    holders = tl.zeros((SIDE * SIDE, CHANNELS), tl.int32) + y0 * width + x0
    y = y0
    while y < y1:
        x = x0
        while x < x1:
            ys, xs = y + slot // SIDE, x + slot % SIDE
            inside = (ys < y1) & (xs < x1)
            cells = ys.to(tl.int64) * y_stride + xs.to(tl.int64) * x_stride
            mask = inside[:, None] & real[None, :]
            values = tl.load(planes[None, :] + cells[:, None], mask, identity).to(SUM)
            if MAX:
                wins = (values > totals) | ((values != values) & (totals == totals))
                totals = tl.where(wins, values, totals)
                if TRACK:
                    holders = tl.where(wins, (ys * width + xs)[:, None], holders)
            else:
                weights = _weights(top, bottom, ys, SUM) * _weights(left, right, xs, SUM)
                totals += values * tl.where(inside, weights, 0)[:, None]
            x += SIDE
        y += SIDE
    if MAX:
        is_nan = totals != totals
        has_nan = tl.max(is_nan.to(tl.int32), 0) > 0  # tl.max would pass over the NaN itself
        best = tl.max(tl.where(is_nan, identity, totals), 0)
        result = tl.where(has_nan, float("nan"), best)
        if TRACK:
            tied = tl.where(has_nan[None, :], is_nan, totals == best[None, :])
            tl.store(winners + offsets, tl.min(tl.where(tied, holders, 2**31 - 1), 0), real)
    else:
        result = tl.sum(totals, 0)
    tl.store(pooled + offsets, result, real)


@triton.jit(do_not_specialize=_SIZES[:2])
def merge_maxima(pooled, table, listed, bins, channels, SUM: tl.constexpr, CHANNELS: tl.constexpr):
    """Make a bin from finer ones. Table: place, first finer bin, their row length, down, across."""
    _, entry, channel, offsets = _locate(table, listed, bins, channels, CHANNELS)
    first, row_length = tl.load(entry + 1) - tl.load(entry), tl.load(entry + 2)
    down, across = tl.load(entry + 3), tl.load(entry + 4)
    real = channel < channels
    best = tl.full((CHANNELS,), float("-inf"), SUM)
    part = 0
    while part < down * across:
        distance = (first + part // across * row_length + part % across).to(tl.int64) * channels
        values = tl.load(pooled + offsets + distance, real).to(SUM)
        best = tl.where((values > best) | (values != values), values, best)
        part += 1
    tl.store(pooled + offsets, best, real)


@triton.jit(do_not_specialize=_SIZES)
def unpool_bins(
    sums, grad, winners, spans, table, listed, bins, channels, height, width,
    MAX: tl.constexpr, RULE: tl.constexpr, FRACTIONAL: tl.constexpr,
    SUM: tl.constexpr, SIDE: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    """Add the bin's gradient to `sums`, which is channels-last. The table is `pool_bins`'s."""
    window, entry, channel, offsets = _locate(table, listed, bins, channels, CHANNELS)
    span = spans + window * 5
    real = channel < channels
    shares = tl.load(grad + offsets, real).to(SUM)
    planes = sums + tl.load(span).to(tl.int64) * height * width * channels + channel
    if MAX:
        cell = tl.load(winners + offsets, real).to(tl.int64)
        valid = real & (cell >= 0) & (cell < height * width)
        tl.atomic_add(planes + cell * channels, shares, valid, sem="relaxed")
    else:
        top, bottom, y0, y1 = _strip(span + 2, entry + 1, height, RULE, FRACTIONAL)
        left, right, x0, x1 = _strip(span + 1, entry + 3, width, RULE, FRACTIONAL)
        slot = tl.arange(0, SIDE * SIDE)
        y = y0
        while y < y1:
            x = x0
            while x < x1:
                ys, xs = y + slot // SIDE, x + slot % SIDE
                weights = _weights(top, bottom, ys, SUM) * _weights(left, right, xs, SUM)
                targets = planes[None, :] + ((ys * width + xs).to(tl.int64) * channels)[:, None]
                mask = ((ys < y1) & (xs < x1))[:, None] & real[None, :]
                tl.atomic_add(targets, shares[None, :] * weights[:, None], mask, sem="relaxed")
                x += SIDE
            y += SIDE
