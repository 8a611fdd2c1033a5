"""A view: one way of presenting a whole image to the backbone."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

# The eight symmetries of a square are sums of these, applied in this order.
MIRRORED, UPSIDE_DOWN, TRANSPOSED = 1, 2, 4
TURNS = 8

MARGIN_COLOUR = (124, 116, 104)  # the mean of photographs, so it excites a network least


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
        return self.placed(picture.resize(self.resized, Image.Resampling.BILINEAR), self.corner)

    def placed(self, picture: Image.Image, corner: tuple[int, int]) -> np.ndarray:
        """The canvas's bytes, with a picture that is already resized turned and set on it."""
        for flag, method in (
            (MIRRORED, Image.Transpose.FLIP_LEFT_RIGHT),
            (UPSIDE_DOWN, Image.Transpose.FLIP_TOP_BOTTOM),
            (TRANSPOSED, Image.Transpose.TRANSPOSE),
        ):
            if self.turn & flag:
                picture = picture.transpose(method)
        if picture.size == self.canvas and picture.mode == "RGB":
            return np.asarray(picture)
        canvas = Image.new("RGB", self.canvas, MARGIN_COLOUR)
        canvas.paste(picture, corner)
        return np.asarray(canvas)

    def to_canvas(self, boxes: np.ndarray) -> np.ndarray:
        corners = self._flipped(boxes.reshape(-1, 2, 2) / self.original) * self.resized
        return as_boxes(self._transposed(corners) + self.corner)

    def to_image(self, boxes: np.ndarray) -> np.ndarray:
        """Boxes on the canvas, in the original's pixels and clipped to it."""
        return as_boxes(self.points_to_image(boxes.reshape(-1, 2, 2)))

    def points_to_image(self, points: np.ndarray) -> np.ndarray:
        """The same for (..., 2) x, y."""
        shares = self._transposed(points - self.corner) / self.resized
        return self._flipped(shares).clip(0, 1) * self.original

    def _flipped(self, shares: np.ndarray) -> np.ndarray:
        return np.where([self.turn & MIRRORED, self.turn & UPSIDE_DOWN], 1 - shares, shares)

    def _transposed(self, corners: np.ndarray) -> np.ndarray:
        return corners[..., ::-1] if self.turn & TRANSPOSED else corners


def as_boxes(corners: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    """(K, 2, 2) opposite corners in either order, as (K, 4) boxes."""
    return np.sort(corners, axis=1).reshape(-1, 4).astype(dtype)
