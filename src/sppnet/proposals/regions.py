"""What grouping needs to know of each segment: its size, box, histograms and neighbours."""

from typing import NamedTuple

import numpy as np

from sppnet.jit import kernel

COLOUR_BINS = 25  # per channel
TEXTURE_BINS = 10  # per channel and orientation
ORIENTATIONS = 8
_STEEPEST = 30.0  # grey levels a pixel; anything steeper shares the last bin


class Regions(NamedTuple):
    """N segments, followed by room for the N - 1 regions that merging them makes."""

    sizes: np.ndarray  # (2N - 1,) pixels
    boxes: np.ndarray  # (2N - 1, 4)
    colours: np.ndarray  # (2N - 1, 75) counts
    textures: np.ndarray  # (2N - 1, 240) counts
    neighbours: np.ndarray  # (E, 2) segments that share a side of a pixel, each pair once


def pixel_bins(planes: np.ndarray, smoothed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's bins: (3, H, W) of colour, and (12, H, W) of slope along four axes."""
    colours = (planes * np.float32(COLOUR_BINS / 255.01)).astype(np.uint8)
    slopes = np.empty((3, 4, *planes.shape[1:]), np.uint8)
    for channel in range(3):
        for axis in range(4):
            angle = 2 * np.pi * axis / ORIENTATIONS
            scale = TEXTURE_BINS / _STEEPEST / 2
            across, down = np.float32(scale * np.cos(angle)), np.float32(scale * np.sin(angle))
            _bin_slopes(smoothed[channel], across, down, slopes[channel, axis])
    return colours, slopes.reshape(12, *planes.shape[1:])


def describe(labels: np.ndarray, colour_bins: np.ndarray, slope_bins: np.ndarray) -> Regions:
    """The regions of (H, W) segment numbers, from what `pixel_bins` gave."""
    count = int(labels.max()) + 1
    rows = 2 * count - 1
    colours = np.zeros((rows, 3, COLOUR_BINS), np.uint32)
    slopes = np.zeros((count, 12, 2 * TEXTURE_BINS), np.uint32)
    _count(labels, colour_bins, slope_bins, colours, slopes)
    sizes = colours[:, 0].sum(1, dtype=np.uint32)

    # An axis is two opposite orientations, and a slope down one counts as flat along the other.
    textures = np.zeros((rows, 12, 2, TEXTURE_BINS), np.uint32)
    textures[:count] = slopes.reshape(count, 12, 2, TEXTURE_BINS)
    totals = textures[:count].sum(3, dtype=np.uint32)
    textures[:count, :, 0, -1] += totals[..., 1]
    textures[:count, :, 1, 0] += totals[..., 0]

    boxes = np.tile(np.array([labels.shape[1], labels.shape[0], 0, 0], np.int32), (rows, 1))
    touching = np.zeros((count, count), bool)
    _outline(labels, boxes, touching)
    np.fill_diagonal(touching, False)
    neighbours = np.stack(np.divmod(np.flatnonzero(touching), count), 1)
    return Regions(sizes, boxes, colours.reshape(rows, -1), textures.reshape(rows, -1), neighbours)


@kernel
def _bin_slopes(smoothed: np.ndarray, across: float, down: float, bins: np.ndarray) -> None:
    # Central differences widen the blur from 0.8 to 0.99: these are Gaussian derivatives at 1.
    for y in range(bins.shape[0]):
        for x in range(bins.shape[1]):
            slope = across * (smoothed[y + 1, x + 2] - smoothed[y + 1, x])
            slope += down * (smoothed[y + 2, x + 1] - smoothed[y, x + 1])
            place = np.int32(slope + np.float32(TEXTURE_BINS))
            bins[y, x] = min(max(place, np.int32(0)), np.int32(2 * TEXTURE_BINS - 1))


@kernel
def _count(
    labels: np.ndarray,
    colour_bins: np.ndarray,
    slope_bins: np.ndarray,
    colours: np.ndarray,
    slopes: np.ndarray,
) -> None:
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            label = labels[y, x]
            for plane in range(3):
                colours[label, plane, colour_bins[plane, y, x]] += 1
            for plane in range(12):
                slopes[label, plane, slope_bins[plane, y, x]] += 1


@kernel
def _outline(labels: np.ndarray, boxes: np.ndarray, touching: np.ndarray) -> None:
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            label = labels[y, x]
            boxes[label, 0], boxes[label, 1] = min(boxes[label, 0], x), min(boxes[label, 1], y)
            boxes[label, 2], boxes[label, 3] = max(boxes[label, 2], x + 1), y + 1
            left, above = labels[y, max(x - 1, 0)], labels[max(y - 1, 0), x]
            touching[min(label, left), max(label, left)] = True
            touching[min(label, above), max(label, above)] = True
