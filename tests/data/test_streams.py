"""Files that are read in strips. Small ones stand in for huge ones, with Pillow as the oracle."""

import struct
import tracemalloc
import zlib
from itertools import product

import numpy as np
import pytest
import pyvips
import tifffile
from PIL import Image

from sppnet.data import image_size, load_image, measure_value_range, opening, streams
from sppnet.data.crops import Crop
from sppnet.data.images import inspect_image, load_crops
from sppnet.errors import InputError

Y, X = np.mgrid[:203, :317]
PIXELS = np.dstack([X * 0.8, Y * 1.2, 127 + 120 * np.sin(X / 9 + Y / 14)]).astype(np.uint8)
DEEP = PIXELS * np.uint16(16)
ALPHA = np.where(X > 200, 0, 255).astype(np.uint8)


@pytest.fixture
def stream(monkeypatch):
    """From when it is called, every file is streamed, in strips of a few rows."""

    def start():
        monkeypatch.setattr(opening, "STREAMED_PIXELS", 0)
        monkeypatch.setattr(streams, "_STRIP_PIXELS", 5000)

    return start


def pillow(mode, **options):
    return lambda path: Image.fromarray(PIXELS).convert(mode).save(path, **options)


def tiff(pixels, **options):
    return lambda path: tifffile.imwrite(path, pixels, **options)


def deep_png(pixels, kind):
    image = pyvips.Image.new_from_array(pixels, interpretation=kind)
    return lambda path: image.pngsave(str(path), bitdepth=16)


def difference(a, b):
    assert (a.size, a.mode) == (b.size, b.mode)
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


FILES = {
    "plain [é 细胞].jpg": pillow("RGB"),
    "progressive.jpg": pillow("L", progressive=True),
    "inks.jpg": pillow("CMYK"),
    "palette.png": pillow("P", transparency=0),
    "bits.png": pillow("1"),
    "clear.png": lambda path: Image.fromarray(np.dstack([PIXELS, ALPHA])).save(path),
    "deep.png": deep_png(DEEP, "rgb16"),
    "deep-clear.png": deep_png(np.dstack([DEEP, ALPHA * np.uint16(257)]), "rgb16"),
    "deep-grey-clear.png": deep_png(np.dstack([DEEP[..., 2], ALPHA * np.uint16(257)]), "grey16"),
    "tiled.tif": tiff(PIXELS, tile=(64, 48), compression="zlib", bigtiff=True),
    "striped.tif": tiff(DEEP, rowsperstrip=7, byteorder=">"),
    "one-strip.tif": tiff(DEEP[..., 2], rowsperstrip=999, compression="zlib"),
    "infrared.tif": tiff(np.dstack([DEEP, ALPHA]), photometric="rgb", extrasamples=[0]),
    "float.tif": tiff(np.where(X > 9, PIXELS[..., 2] / 9 - 40, np.nan).astype(np.float32)),
}


@pytest.mark.parametrize("name", FILES)
def test_a_stream_gives_the_pixels_that_pillow_does(tmp_path, stream, name):
    path = tmp_path / name
    FILES[name](path)

    def read():
        value_range = measure_value_range([path])
        pictures = [load_image(path, size=size) for size in (None, (100, 64), (25, 16))]
        return value_range, [*pictures, load_image(path, value_range=value_range)]

    value_range, pictures = read()
    stream()
    assert read()[0] == value_range
    for ours, theirs, most in zip(read()[1], pictures, (0.1, 9, 9, 0.1), strict=True):
        assert difference(ours, theirs) < most
        assert np.std(theirs) > 40


@pytest.mark.parametrize(
    ("suffix", "orientation"), [("jpg", 0), *product(["jpg", "png", "tif"], range(1, 9))]
)
def test_crops_of_a_stream_are_upright(tmp_path, stream, suffix, orientation):
    exif, path = Image.Exif(), tmp_path / f"a.{suffix}"
    exif[274] = orientation
    Image.fromarray(PIXELS).save(path, exif=exif)
    whole, facts = load_image(path), inspect_image(path)
    crops = [Crop((110.5, 120, 190, 200), (50, 60)), Crop((0, 3, 40, 190.25), (80, 150))]
    stream()
    assert inspect_image(path) == facts and image_size(path) == whole.size
    found = dict(load_crops(path, crops))
    for place, (box, size) in enumerate(crops):
        assert difference(found[place], whole.resize(size, Image.Resampling.BILINEAR, box)) < 0.1


def test_tiffs_that_pillow_cannot_read_give_their_first_three_bands(tmp_path):
    five = np.dstack([DEEP, DEEP[..., :2]])
    tifffile.imwrite(tmp_path / "a.tif", five, photometric="minisblack", planarconfig="contig")
    tifffile.imwrite(tmp_path / "b.tif", DEEP.astype(np.float32), photometric="rgb")
    planes = np.moveaxis(DEEP, 2, 0)
    tifffile.imwrite(tmp_path / "c.tif", planes, photometric="rgb", planarconfig="separate")
    for name in "a.tif", "b.tif", "c.tif":
        assert np.array_equal(load_image(tmp_path / name, value_range=(0, 255 * 16)), PIXELS)


def test_only_a_band_of_a_stream_is_held(tmp_path, stream):
    tall = np.tile(PIXELS, (40, 1, 1))
    tifffile.imwrite(tmp_path / "a.tif", tall)
    crops = [Crop((0, y, 317, y + 100), (300, 90)) for y in range(8000, 0, -100)]
    stream()
    tracemalloc.start()
    count = sum(1 for _ in load_crops(tmp_path / "a.tif", crops))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == len(crops) and peak < tall.nbytes / 8


@pytest.mark.parametrize("name", ["inks.jpg", "deep.png", "tiled.tif", "striped.tif"])
def test_a_truncated_stream_is_named_in_one_line(tmp_path, stream, name):
    path = tmp_path / name
    FILES[name](path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    stream()
    for read in inspect_image, load_image:
        with pytest.raises(InputError, match=rf"^\S*{name}: cannot be decoded: .+\Z"):
            read(path)


def claim(path, width, height, interlaced=0):
    """A PNG whose header claims a size, and which has almost no pixels."""
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, interlaced)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(bytes(99)), b"IEND"
    packed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(packed))
    return path


@pytest.mark.parametrize("header", [(200_000, 200_000), (2**31 - 1, 1), (30_000, 30_000, 1)])
def test_a_size_past_the_limits_is_refused_from_the_header(tmp_path, header):
    with pytest.raises(InputError, match=r"a\.png: .* pixels is past the limit of"):
        image_size(claim(tmp_path / "a.png", *header))


def test_a_huge_image_is_not_loaded_whole(tmp_path):
    path = claim(tmp_path / "a.png", 30_000, 40_000)
    assert image_size(path) == (30_000, 40_000)
    with pytest.raises(InputError, match="loaded whole"):
        load_image(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("side", [10_000, 14_000])  # where Pillow warns, and where it refuses
@pytest.mark.parametrize("name", ["a.jpg", "a.tif[tile,compression=deflate]"])
def test_pillows_own_limit_does_not_stop_a_stream(tmp_path, name, side):
    pyvips.Image.black(side, side).write_to_file(str(tmp_path / name))
    limit = Image.MAX_IMAGE_PIXELS
    assert load_image(tmp_path / name[:5], size=(9, 9)).getextrema() == ((0, 0),) * 3
    assert limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize("kind", ["YCbCr", "LAB", "miniswhite"])
def test_rare_tiff_colours_do_not_depend_on_the_size(tmp_path, monkeypatch, kind):
    ramp, path = Image.linear_gradient("L"), tmp_path / "a.tif"
    picture = Image.merge("RGB", (ramp, ramp.rotate(90), ramp))
    if kind == "miniswhite":
        picture = ramp.convert("RGB")
        tifffile.imwrite(path, ~(np.asarray(ramp, np.uint16) * 257), photometric=kind)
    else:
        picture.convert(kind).save(path, compression="tiff_lzw")
    small = np.asarray(load_image(path), int)
    monkeypatch.setattr(opening, "STREAMED_PIXELS", 1)
    assert abs(np.asarray(load_image(path)) - small).max() <= 1
    assert abs(np.asarray(picture) - small).mean() < 3


def test_without_libvips_only_huge_images_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "find_spec", lambda name: None)
    assert image_size(claim(tmp_path / "a.png", 12_000, 9_000)) == (12_000, 9_000)
    with pytest.raises(InputError, match=r"a\.png: .*sppnet\[large\]"):
        image_size(claim(tmp_path / "a.png", 30_000, 30_000))
