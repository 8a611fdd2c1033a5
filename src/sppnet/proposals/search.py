"""Selective Search from end to end: its modes, the working size and the threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, overload

import numba
import numpy as np

from sppnet.data import ImageLike, image_size, load_image
from sppnet.data.depth import ValueRange
from sppnet.errors import InputError
from sppnet.proposals.colours import ColourSpace, hsv, hue, intensity, lab, rgi
from sppnet.proposals.grouping import group
from sppnet.proposals.ranking import rank
from sppnet.proposals.regions import describe, pixel_bins
from sppnet.proposals.segmentation import PixelGraph
from sppnet.proposals.smoothing import smooth

_WORKING_AREA = 500 * 375  # pixels: the photos that the paper's sizes were chosen for
_MOST_ENLARGEMENT = 1


@dataclass(frozen=True)
class Mode:
    """One hierarchy is built for each combination of these."""

    spaces: tuple[ColourSpace, ...]
    ks: tuple[int, ...]
    similarities: tuple[str, ...]


MODES = {
    "single": Mode((hsv,), (100,), ("CTSF",)),
    "fast": Mode((hsv, lab), (50, 100), ("CTSF", "TSF")),
    "quality": Mode(
        (hsv, lab, rgi, hue, intensity), (50, 100, 150, 300), ("CTSF", "TSF", "F", "S")
    ),
}


@overload
def propose(
    image: ImageLike, mode: str = ..., *, seed: int = ..., value_range: ValueRange | None = ...
) -> np.ndarray: ...
@overload
def propose(
    image: Sequence[ImageLike],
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
    if mode not in MODES:
        raise InputError(f"mode {mode!r} is not one of {', '.join(MODES)}")
    if seed < 0:
        raise InputError(f"seed {seed} is negative")

    def search(image: ImageLike, threads: int) -> np.ndarray:
        size = image_size(image)
        picture = load_image(image, size=_working_size(*size), value_range=value_range)
        rgb = np.stack(picture.split())
        found = _map(partial(_hierarchies, rgb, MODES[mode]), MODES[mode].spaces, threads)
        return rank([boxes for hierarchies in found for boxes in hierarchies], size, seed)

    threads = _threads()
    if isinstance(image, list | tuple):
        return _map(partial(search, threads=threads // max(len(image), 1)), image, threads)
    return search(image, threads)


def _hierarchies(rgb: np.ndarray, mode: Mode, space: ColourSpace) -> list[np.ndarray]:
    planes = space(rgb)
    smoothed = smooth(planes)
    graph, bins = PixelGraph(smoothed), pixel_bins(planes, smoothed)
    hierarchies = []
    for k in mode.ks:
        regions = describe(graph.segment(k, least=k), *bins)
        hierarchies += [group(regions, similarities)[0] for similarities in mode.similarities]
    return hierarchies


def _working_size(width: int, height: int) -> tuple[int, int]:
    scale = min((_WORKING_AREA / (width * height)) ** 0.5, _MOST_ENLARGEMENT)
    across, down = (min(max(round(side * scale), 1), _WORKING_AREA) for side in (width, height))
    return across, down


def _threads() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return (asked.isdecimal() and int(asked)) or numba.config.NUMBA_NUM_THREADS


def _map(function: Callable[[Any], Any], items: Sequence[Any], threads: int) -> list[Any]:
    if min(threads, len(items)) <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:  # a pool that outlived the call would hang a fork
        return list(pool.map(function, items))
