"""Reading an image file from top to bottom, a strip at a time, with libvips."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

from sppnet.data.depth import ValueRange, to_8_bit, usual_range
from sppnet.data.orientation import valid_orientation

_STRIP_PIXELS = 2_000_000
_SAMPLED_PIXELS = 4_000_000
_DTYPES = {"uchar": "u1", "char": "i1", "ushort": "u2", "short": "i2", "uint": "u4", "int": "i4"}
_DTYPES |= {"float": "f4", "double": "f8"}


class Stream:
    """A JPEG, PNG or TIFF file. Each pass over its strips decodes it anew."""

    def __init__(self, path: str, kind: str, has_alpha: bool) -> None:
        self._path, self._kind, self._fail_on = path, kind, "error"
        header = self._opened(1)
        self.size: tuple[int, int] = header.width, header.height  # as stored
        orientation, interlaced, tiled = (
            header.get_typeof(name) and header.get(name)
            for name in ("orientation", "interlaced", "tile-width")
        )
        if tiled:  # libvips takes a damaged tile for a warning, and would leave it black
            self._fail_on = "warning"
        self.orientation = valid_orientation(orientation)
        self.interlaced = bool(interlaced)  # so its decoder holds all of it
        self.is_deep = header.format != "uchar"
        self._is_cmyk = header.interpretation == "cmyk"
        # Bands past the colours that aren't marked as alpha hold such things as infrared.
        colours = 4 if self._is_cmyk else 3 if header.bands >= 3 else 1
        self._bands = min(header.bands, colours + (has_alpha and not self._is_cmyk))

    def quick_shrink(self, most: int) -> int:
        """The largest factor up to `most` by which the decoder itself can shrink the image."""
        allowed = (8, 4, 2, 1) if self._kind == "JPEG" else (1,)
        return next(factor for factor in allowed if factor <= min(most, *self.size))

    def strips(
        self, value_range: ValueRange | None, shrink: int = 1, rows: int = 1
    ) -> Iterator[np.ndarray]:
        """Strips of bytes, grey or RGB with or without alpha, each a multiple of `rows` tall."""
        if self.is_deep:
            value_range = value_range or usual_range(self.sample())
        for strip in self._raw(shrink, rows):
            strip = to_8_bit(strip, value_range)
            if self._is_cmyk:
                inks = Image.frombytes("CMYK", strip.shape[1::-1], strip.tobytes())
                strip = np.asarray(inks.convert("RGB"))
            yield strip

    def check(self) -> None:
        """Raise unless all of it decodes."""
        for _ in self._raw(self.quick_shrink(8), 1):
            pass

    def sample(self) -> np.ndarray:
        """Evenly spaced pixels, with all their bits."""
        step = 1 + int((self.size[0] * self.size[1] / _SAMPLED_PIXELS) ** 0.5)
        return np.concatenate([strip[::step, ::step].copy() for strip in self._raw(1, step)])

    def _raw(self, shrink: int, rows: int) -> Iterator[np.ndarray]:
        import pyvips

        image = self._opened(shrink)
        rows *= max(1, _STRIP_PIXELS // (rows * image.width))
        for top in range(0, image.height, rows):
            height = min(rows, image.height - top)
            # A region belongs to one thread, and the next strip may be asked for by another.
            fetched = pyvips.Region.new(image).fetch(0, top, image.width, height)
            strip = np.frombuffer(fetched, _DTYPES[image.format]).reshape(height, image.width, -1)
            yield strip[..., 0] if self._bands == 1 else strip[..., : self._bands]

    def _opened(self, shrink: int) -> Any:
        import pyvips

        # Without `unlimited`, a TIFF that is one long strip is refused.
        by_kind: dict[str, Any] = {"JPEG": {"shrink": shrink}, "TIFF": {"unlimited": True}}
        options = by_kind.get(self._kind, {})
        load = getattr(pyvips.Image, f"{self._kind.lower()}load_source")
        source = pyvips.Source.new_from_file(self._path)
        return load(source, access="sequential", fail_on=self._fail_on, **options)
