import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from sppnet.data import find_images, image_size, load_image, measure_value_range
from sppnet.errors import InputError


@pytest.fixture
def picture():
    """Smooth, and different under every turn and flip."""
    y, x = np.mgrid[:96, :160]
    return Image.fromarray(np.dstack([x * 1.5, y * 2.5, x + y]).astype(np.uint8))


def difference(a, b):
    assert (a.size, a.mode) == (b.size, b.mode)
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


def tagged(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(9))
def test_images_load_upright(tmp_path, picture, suffix, orientation):
    path = tmp_path / f"a.{suffix}"
    picture.save(path, exif=tagged(orientation))
    picture.getexif()[274] = orientation
    upright = ImageOps.exif_transpose(picture)
    small = upright.width // 5, upright.height // 4

    assert image_size(path) == upright.size
    assert difference(load_image(path), upright) < 3
    assert difference(load_image(path, size=small), upright.resize(small)) < 4
    assert difference(load_image(load_image(path)), upright) < 3


def test_an_orientation_out_of_range_is_upright(tmp_path, picture):
    entry = b"\x01\x12\x00\x04\x00\x00\x00\x01" + (65537).to_bytes(4, "big")
    exif = b"Exif\0\0MM\0*\0\0\0\x08\0\x01" + entry + b"\0\0\0\0"
    picture.save(tmp_path / "a.jpg", exif=exif)
    assert difference(load_image(tmp_path / "a.jpg"), picture) < 3


def test_a_callers_image_is_turned_but_not_changed(tmp_path, picture):
    picture.save(tmp_path / "a.jpg", exif=tagged(6))
    with Image.open(tmp_path / "a.jpg") as opened:
        assert image_size(opened) == (96, 160)
        assert load_image(opened, size=(12, 20)).size == (12, 20)
        assert opened.size == (160, 96)
    assert load_image(picture) is not picture


def test_reduced_decoding_keeps_the_geometry_of_odd_sizes(tmp_path):
    pixels = np.zeros((401, 401), np.uint8)
    pixels[:, 360:] = 255
    Image.fromarray(pixels).save(tmp_path / "a.jpg", quality=95)
    white = np.asarray(load_image(tmp_path / "a.jpg", size=(40, 40))).mean() / 255
    assert white == pytest.approx(41 / 401, abs=0.004)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.jpg", "CMYK", {}),
        ("a.png", "P", {}),
        ("a.png", "P", {"transparency": 255}),
        ("a.png", "RGBA", {}),
        ("a.png", "LA", {}),
        ("a.png", "1", {}),
        ("a.webp", "RGB", {}),
        ("a.heic", "RGB", {}),
        ("a.png", "RGB", {"format": "JPEG"}),
        ("é 细胞.JPG", "RGB", {"format": "MPO", "append_images": [Image.new("RGB", (8, 8))]}),
    ],
)
def test_every_encoding_gives_the_same_picture(tmp_path, picture, name, mode, options):
    stored = picture.quantize(255) if mode == "P" else picture.convert(mode)
    stored.save(tmp_path / name, save_all="append_images" in options, **options)
    expected = picture.convert("L").convert("RGB") if mode in ("LA", "1") else picture
    assert difference(load_image(tmp_path / name, size=(20, 12)), expected.resize((20, 12))) < 5


def test_a_black_drawing_on_transparency_stays_visible():
    drawing = Image.new("RGBA", (2, 1))
    drawing.putpixel((0, 0), (0, 0, 0, 255))
    assert np.asarray(load_image(drawing)).tolist() == [[[0, 0, 0], [255, 255, 255]]]


@pytest.mark.parametrize(
    ("name", "dtype", "white"),
    [
        ("a.png", np.uint16, 65535),
        ("a.png", np.uint16, 4095),
        ("a.tif", ">u2", 4095),
        ("a.tif", np.int32, 100_000),
        ("a.tif", np.float32, 1),
        ("a.tif", np.float32, -40),
    ],
)
def test_deep_images_keep_their_contrast(tmp_path, name, dtype, white):
    ramp = np.tile(np.linspace(0, white, 256), (4, 1)).astype(dtype)
    Image.fromarray(ramp).save(tmp_path / name)
    for value_range in (None, measure_value_range([tmp_path / name])):
        assert len(np.unique(load_image(tmp_path / name, value_range=value_range))) > 250


@pytest.mark.parametrize("options", [{}, {"byteorder": ">"}, {"compression": "zlib"}])
def test_twelve_bit_colour_keeps_its_contrast(tmp_path, picture, options):
    tifffile.imwrite(tmp_path / "a.tif", np.asarray(picture) * np.uint16(16), **options)
    assert measure_value_range([tmp_path / "a.tif"])[1] > 4000
    assert difference(load_image(tmp_path / "a.tif", value_range=(0, 255 * 16)), picture) == 0


def test_one_range_serves_a_whole_set_despite_hot_pixels(tmp_path, picture):
    paths = [tmp_path / name for name in ("dim.png", "bright.png", "plain.png")]
    for path, level in zip(paths, (1000, 3000), strict=False):
        pixels = np.full((200, 200), level, np.uint16)
        pixels[100:] = 2000
        pixels[0, 0] = 65535
        Image.fromarray(pixels).save(path)
    picture.save(paths[2])

    assert measure_value_range(paths[2:]) is None
    assert measure_value_range(paths) == (1000, 3000)
    for path in paths[:2]:
        assert load_image(path, value_range=(1000, 3000)).getpixel((0, 150))[0] in (127, 128)
    assert difference(load_image(paths[2], value_range=(1000, 3000)), picture) == 0


def test_arrays_and_tensors(picture):
    import torch

    pixels = np.array(picture)
    tensor = torch.from_numpy(pixels).permute(2, 0, 1)
    graded = (tensor / 255).requires_grad_()
    for image in (pixels, pixels / 255, pixels.astype(float), tensor, graded, graded.bfloat16()):
        assert image_size(image) == picture.size
        assert difference(load_image(image), picture) < 0.5
    assert load_image(pixels[..., 0]).getpixel((10, 0)) == (15, 15, 15)
    for wrong in (pixels[None], np.zeros((5, 5, 5)), np.zeros((0, 4)), None):
        with pytest.raises(InputError):
            load_image(wrong)


@pytest.mark.parametrize("size", [(1, 1), (3, 900)])
def test_extreme_shapes(tmp_path, size):
    Image.new("L", size, 90).save(tmp_path / "a.jpg")
    assert load_image(tmp_path / "a.jpg", size=(32, 7)).getcolors() == [(32 * 7, (90, 90, 90))]


@pytest.mark.parametrize(
    ("kept", "cause"), [(0, "empty"), (2, "not an image"), (1000, "truncated"), (None, "No such")]
)
def test_a_damaged_file_is_named_with_the_cause(tmp_path, picture, kept, cause):
    picture.save(tmp_path / "whole.jpg")
    if kept is not None:
        (tmp_path / "a.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:kept])
    with pytest.raises(InputError, match=rf"a\.jpg: .*{cause}"):
        load_image(tmp_path / "a.jpg")


def test_finding_images_follows_links_and_passes_over_clutter(files, tmp_path):
    files.images("a.JPG", "sub/é b.png", "../elsewhere/c.jpg", "a.JPG.boxes.jpg")
    for clutter in (".DS_Store", "Thumbs.db", "._a.JPG", "__MACOSX/a.jpg", "a.txt"):
        files.text(clutter, "")
    files.path("link").symlink_to(tmp_path / "elsewhere")
    files.path("sub/loop").symlink_to(files.root)
    found = [path.relative_to(files.root).as_posix() for path in find_images(files.root)]
    assert found == ["a.JPG", "sub/é b.png", "link/c.jpg"]
