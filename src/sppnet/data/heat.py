"""Drawing a grid of values over a picture."""

import numpy as np
from PIL import Image

# From cold to hot: black, purple, orange, pale yellow. Lightness rises all the way.
_COLOURS = np.array([(0, 0, 4), (120, 28, 109), (237, 105, 37), (252, 255, 164)])


def heat_map(picture: Image.Image, values: np.ndarray, x: np.ndarray, y: np.ndarray) -> Image.Image:
    """`values` run from 0 to 1, in rows at the heights `y` and columns at `x` of the picture."""
    heat = _spread(_spread(values.T, x, picture.width).T, y, picture.height)
    steps = np.linspace(0, 1, len(_COLOURS))
    palette = [np.interp(np.linspace(0, 1, 256), steps, band) for band in _COLOURS.T]
    colours = Image.fromarray((heat.clip(0, 1) * 255).astype(np.uint8))
    colours.putpalette(np.stack(palette, 1).astype(np.uint8).tobytes())
    cover = Image.fromarray((90 + 100 * heat.clip(0, 1) ** 0.5).astype(np.uint8))
    return Image.composite(colours.convert("RGB"), picture.convert("L").convert("RGB"), cover)


def _spread(rows: np.ndarray, centres: np.ndarray, length: int) -> np.ndarray:
    """A row for each pixel, interpolated between the centres and level beyond them."""
    places = np.interp(np.arange(length) + 0.5, centres, np.arange(len(rows)))
    below, share = places.astype(int), (places % 1).astype(np.float32)[:, None]
    return rows[below] * (1 - share) + rows[np.ceil(places).astype(int)] * share
