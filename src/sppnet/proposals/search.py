"""Selective Search from end to end, in each of its modes."""

import os
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, overload

import numpy as np

from sppnet.data import ImageLike, image_size, load_image, measure_value_range
from sppnet.data.depth import ValueRange
from sppnet.errors import InputError
from sppnet.proposals.colours import ColourSpace, hsv, hue, intensity, lab, rgi
from sppnet.proposals.grouping import group
from sppnet.proposals.ranking import rank
from sppnet.proposals.regions import describe, pixel_bins
from sppnet.proposals.segmentation import PixelGraph
from sppnet.proposals.smoothing import smooth
from sppnet.proposals.threads import in_threads, thread_count

_WORKING_AREA = 500 * 375  # pixels: the photos that the paper's sizes were chosen for
_LEAST_ENLARGEMENT, _MOST_ENLARGEMENT = 1.2, 4


@dataclass(frozen=True)
class Mode:
    """A hierarchy is built for each colour space, each of its k, and each sum of similarities."""

    ks: Mapping[ColourSpace, tuple[int, ...]]
    sums: tuple[str, ...] = ("CTSF", "TSF", "F", "S")


MODES = {
    "single": Mode({hsv: (100,)}, sums=("CTSF",)),
    "fast": Mode({hsv: (50, 200), lab: (30, 100), rgi: (100,)}),
    "quality": Mode(dict.fromkeys([hsv, lab, rgi, hue, intensity], (50, 100, 150, 300))),
}


@overload
def propose(
    image: ImageLike, mode: str = ..., *, seed: int = ..., value_range: ValueRange | None = ...
) -> np.ndarray: ...
@overload
def propose(
    image: list[Any] | tuple[Any, ...],
    mode: str = ...,
    *,
    seed: int = ...,
    value_range: ValueRange | None = ...,
) -> list[np.ndarray]: ...
def propose(
    image: Any, mode: str = "fast", *, seed: int = 0, value_range: ValueRange | None = None
) -> np.ndarray | list[np.ndarray]:
    """Boxes that may hold objects: (K, 4) float32 x0, y0, x1, y1, best first. K is at least 1.

    `mode` is single, fast or quality. `seed` sets the boxes' order, and not which they are.
    `value_range` holds the values that are black and white in 16-bit and float images.
    A list of images gives a list.
    """
    many = isinstance(image, list | tuple)
    found = []
    images = image if many else [image]
    with closing(propose_each(images, mode, seed=seed, value_range=value_range)) as outcomes:
        for outcome in outcomes:
            if isinstance(outcome, InputError):
                raise outcome
            found.append(outcome)
    return found if many else found[0]


def propose_each(
    images: Sequence[ImageLike], mode: str, *, seed: int, value_range: ValueRange | None = None
) -> Generator[np.ndarray | InputError, None, None]:
    """Each image's boxes in turn, or why it cannot be read. Close this to stop the work early."""
    if mode not in MODES:
        raise InputError(f"mode {mode!r} is not one of {', '.join(MODES)}")
    if seed < 0:
        raise InputError(f"seed {seed} is negative")
    threads = thread_count()
    # Having freed a block this large, glibc keeps our buffers for the next image. Otherwise they go
    # back to the system, and faulting them in again costs a fifth of the time.
    np.empty(30 << 20, np.uint8)

    def search(image: ImageLike) -> np.ndarray | InputError:
        try:
            size = image_size(image)
            rgb = _working_pixels(image, size, value_range)
        except InputError as error:
            return error
        in_space = partial(_hierarchies, rgb, MODES[mode])
        found = in_threads(in_space, list(MODES[mode].ks), threads // len(images))
        return rank(list(chain.from_iterable(found)), size, seed)

    return in_threads(search, images, threads)


def _working_pixels(
    image: ImageLike, size: tuple[int, int], value_range: ValueRange | None
) -> np.ndarray:
    """(3, H, W) bytes, with about as many pixels whatever the image's size."""
    scale = min((_WORKING_AREA / (size[0] * size[1])) ** 0.5, _MOST_ENLARGEMENT)
    scale = scale if scale >= _LEAST_ENLARGEMENT else min(scale, 1)
    width, height = (min(max(round(side * scale), 1), _WORKING_AREA) for side in size)
    if value_range is None and isinstance(image, str | os.PathLike):
        value_range = measure_value_range([image])  # sensors often use a sliver of their 16 bits
    picture = load_image(image, size=(width, height), value_range=value_range)
    return np.stack([np.asarray(band) for band in picture.split()])


def _hierarchies(rgb: np.ndarray, mode: Mode, space: ColourSpace) -> list[np.ndarray]:
    planes = space(rgb)
    smoothed = smooth(planes)
    graph, bins = PixelGraph(smoothed), pixel_bins(planes, smoothed)
    hierarchies = []
    for k in mode.ks[space]:
        regions = describe(graph.segment(k, least=k), *bins)
        hierarchies += [group(regions, similarities)[0] for similarities in mode.sums]
    return hierarchies
