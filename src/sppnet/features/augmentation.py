"""The papers' random changes to a training image: a crop, a flip and a tint."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from PIL import Image

_TINT = 0.1  # of the spread of the set's own colours, as in AlexNet
_LEVELS = np.arange(256)


@dataclass(frozen=True, eq=False)
class Augmentation:
    side: int | None  # of the square crop; None keeps the whole picture
    flip: bool
    tints: np.ndarray  # (3, 3): it turns three standard normal numbers into a colour

    @classmethod
    def of(cls, side: int | None, flip: bool, sample: Iterable[Image.Image]) -> "Augmentation":
        """Tints follow the principal axes of the sample's colours, so grey images stay grey."""
        colours = np.concatenate([np.asarray(one)[::8, ::8].reshape(-1, 3) for one in sample])
        variances, axes = np.linalg.eigh(np.cov(colours.T))
        return cls(side, flip, _TINT * axes * np.sqrt(variances.clip(0)))

    def __call__(
        self, picture: Image.Image, size: int | None, rng: np.random.Generator
    ) -> Image.Image:
        """A crop is resized to `size`, so that every size shows the same share of the picture."""
        if self.side and size:
            x, y = rng.integers(np.subtract(picture.size, self.side), endpoint=True).tolist()
            picture = picture.crop((x, y, x + self.side, y + self.side))
            picture = picture.resize((size, size), Image.Resampling.BILINEAR)
        if rng.random() < 0.5 and self.flip:
            picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        tint = self.tints @ rng.standard_normal(3)
        return picture.point((_LEVELS + tint[:, None]).round().clip(0, 255).ravel().tolist())

    def plain(self, picture: Image.Image) -> Image.Image:
        """With nothing random: the centre crop, or the whole picture."""
        if not self.side:
            return picture
        x, y = ((length - self.side) // 2 for length in picture.size)
        return picture.crop((x, y, x + self.side, y + self.side))
