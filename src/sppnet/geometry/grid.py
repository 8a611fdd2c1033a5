"""The mapping between pixels and the cells of a feature map."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Grid:
    """Along either axis, cell i is centred on the position `offset + i * stride`.

    Positions are continuous: pixel 0 spans 0 to 1, so its own centre is 0.5.
    """

    stride: float
    offset: float

    @property
    def origin(self) -> float:
        """Where cell 0 begins."""
        return self.offset - self.stride / 2

    def to_cells(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels - self.origin) / self.stride

    def to_pixels(self, cells: np.ndarray) -> np.ndarray:
        return cells * self.stride + self.origin

    def after(self, kernel: int, stride: int, padding: int) -> "Grid":
        """The grid of a convolution or pooling applied to this one."""
        return Grid(self.stride * stride, self.offset + ((kernel - 1) / 2 - padding) * self.stride)


PIXELS = Grid(1, 0.5)
