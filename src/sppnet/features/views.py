"""A view: one way of presenting a whole image to the backbone."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

# The eight symmetries of a square are sums of these, applied in this order.
MIRRORED, UPSIDE_DOWN, TRANSPOSED = 1, 2, 4
TURNS = 8

_MARGIN_COLOUR = (124, 116, 104)  # the mean of photographs, so it excites a network least


@dataclass(frozen=True)
class View:
    """The image resized, turned, and set on a canvas that the backbone's strides divide."""

    original: tuple[int, int]  # width, height
    resized: tuple[int, int]  # before the turn
    turn: int
    corner: tuple[int, int]
    canvas: tuple[int, int]

    @classmethod
    def of(
        cls,
        size: tuple[int, int],
        zoom: float,
        multiple: int,
        turn: int = 0,
        place: tuple[float, float] = (0.5, 0.5),
    ) -> "View":
        """`place` is the share of the canvas's spare width and height that precedes the image."""
        width, height = (max(1, round(side * zoom)) for side in size)
        across, down = (height, width) if turn & TRANSPOSED else (width, height)
        spare = -across % multiple, -down % multiple
        corner = round(spare[0] * place[0]), round(spare[1] * place[1])
        return cls(size, (width, height), turn, corner, (across + spare[0], down + spare[1]))

    def render(self, picture: Image.Image) -> np.ndarray:
        """The canvas's (H, W, 3) bytes, from the whole image at any resolution."""
        picture = picture.resize(self.resized, Image.Resampling.BILINEAR)
        for flag, method in (
            (MIRRORED, Image.Transpose.FLIP_LEFT_RIGHT),
            (UPSIDE_DOWN, Image.Transpose.FLIP_TOP_BOTTOM),
            (TRANSPOSED, Image.Transpose.TRANSPOSE),
        ):
            if self.turn & flag:
                picture = picture.transpose(method)
        canvas = Image.new("RGB", self.canvas, _MARGIN_COLOUR)
        canvas.paste(picture, self.corner)
        return np.asarray(canvas)

    def to_canvas(self, boxes: np.ndarray) -> np.ndarray:
        corners = self._flipped(boxes.reshape(-1, 2, 2) / self.original) * self.resized
        return as_boxes(self._transposed(corners) + self.corner)

    def to_image(self, boxes: np.ndarray) -> np.ndarray:
        """Boxes on the canvas, in the original's pixels and clipped to it."""
        corners = self._transposed(boxes.reshape(-1, 2, 2) - self.corner) / self.resized
        return as_boxes(self._flipped(corners).clip(0, 1) * self.original)

    def _flipped(self, shares: np.ndarray) -> np.ndarray:
        return np.where([self.turn & MIRRORED, self.turn & UPSIDE_DOWN], 1 - shares, shares)

    def _transposed(self, corners: np.ndarray) -> np.ndarray:
        return corners[..., ::-1] if self.turn & TRANSPOSED else corners


def as_boxes(corners: np.ndarray) -> np.ndarray:
    """(K, 2, 2) opposite corners in either order, as (K, 4) boxes."""
    return np.sort(corners, axis=1).reshape(-1, 4).astype(np.float32)
