"""The sets of views and windows that a classifier averages over."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sppnet.features.views import MIRRORED, View

Size = tuple[int, int]

# Short sides as the papers give them, over the side of the window that they go with.
CROPPED_FROM = 256 / 224
SPP_SCALES = tuple(side / 224 for side in (224, 256, 300, 360, 448, 560))
OVERFEAT_SCALES = tuple(side / 221 for side in (245, 281, 317, 389, 425, 461))
OVERFEAT_SUBSETS = (0,), (0, 3), (0, 1, 3), (0, 1, 3, 5), (0, 1, 2, 3, 5), (0, 1, 2, 3, 4, 5)

LONGEST = 4  # times the short side. Longer images are squeezed, which bounds the work.
CENTRE = ((0.5, 0.5),)
FIVE = (*CENTRE, (0, 0), (1, 0), (0, 1), (1, 1))
NINE = (*FIVE, (0.5, 0), (0, 0.5), (1, 0.5), (0.5, 1))
FLIPS = 0, MIRRORED

Places = tuple[tuple[float, float], ...]


@dataclass(frozen=True, eq=False)
class Sight:
    """One pass of the network, and the (K, 4) windows of its canvas that are scored."""

    view: View
    windows: np.ndarray


@dataclass(frozen=True)
class Optics:
    """What a scheme needs to know of a network."""

    side: int  # of the window that it is made for
    stride: int
    whole: float = CROPPED_FROM  # the short side at which it sees a whole image, over `side`

    def view(self, size: Size, scale: float, turn: int = 0) -> View:
        """The whole image with no margin, stretched a little so that windows fit it exactly."""
        sides = _resized(size, scale * self.side) - self.side
        width, height = (self.side + (sides / self.stride).round() * self.stride).astype(int)
        resized = int(width), int(height)
        return View(size, resized, turn, (0, 0), resized)

    def dense_views(self, size: Size, scales: int) -> list[View]:
        """OverFeat's: that many of its six scales, each also mirrored."""
        chosen = [OVERFEAT_SCALES[place] for place in OVERFEAT_SUBSETS[scales - 1]]
        return [self.view(size, scale, turn) for scale in chosen for turn in FLIPS]


def _resized(size: Size, short: float) -> np.ndarray:
    return np.minimum(np.divide(size, min(size)), LONGEST) * short


def _windows(canvas: Size, side: int, places: Places) -> np.ndarray:
    corners = np.unique((np.array(places) * np.subtract(canvas, side)).round(), axis=0)
    return np.hstack([corners, corners + side])


def _all_of(view: View) -> Sight:
    return Sight(view, np.array([[0.0, 0.0, *view.canvas]]))


def as_crops(sight: Sight) -> list[Sight]:
    """The same windows, each cut out for a pass of its own."""
    return [
        _all_of(replace(sight.view, corner=(-x0, -y0), canvas=(x1 - x0, y1 - y0)))
        for x0, y0, x1, y1 in sight.windows.astype(int).tolist()
    ]


def _crops(optics: Optics, size: Size, places: Places, turns: tuple[int, ...]) -> list[Sight]:
    width, height = _resized(size, CROPPED_FROM * optics.side).round().astype(int).tolist()
    windows = _windows((width, height), optics.side, places)
    views = [View(size, (width, height), turn, (0, 0), (width, height)) for turn in turns]
    return [crop for view in views for crop in as_crops(Sight(view, windows))]


def _warp(optics: Optics, size: Size) -> list[Sight]:
    square = optics.side, optics.side
    return [_all_of(View(size, square, 0, (0, 0), square))]


def _whole(optics: Optics, size: Size, turns: tuple[int, ...] = (0,)) -> list[Sight]:
    return [_all_of(optics.view(size, optics.whole, turn)) for turn in turns]


def _ten_crops_and_whole(optics: Optics, size: Size) -> list[Sight]:
    return _crops(optics, size, FIVE, FLIPS) + _whole(optics, size, FLIPS)


def _on_maps(optics: Optics, size: Size, scale: float, places: Places) -> list[Sight]:
    views = [optics.view(size, scale, turn) for turn in FLIPS]
    return [Sight(view, _windows(view.canvas, optics.side, places)) for view in views]


def _six_scales(optics: Optics, size: Size) -> list[Sight]:
    sights = [sight for scale in SPP_SCALES for sight in _on_maps(optics, size, scale, NINE)]
    return sights + _whole(optics, size, FLIPS)


SCHEMES: dict[str, Callable[[Optics, Size], list[Sight]]] = {
    "centre": partial(_crops, places=CENTRE, turns=(0,)),
    "warp": _warp,
    "whole": _whole,
    "whole+mirror": partial(_whole, turns=FLIPS),
    "ten-crop": partial(_crops, places=FIVE, turns=FLIPS),
    "ten-crop+whole": _ten_crops_and_whole,
    "ten-maps": partial(_on_maps, scale=CROPPED_FROM, places=FIVE),
    "six-scales": _six_scales,
}
