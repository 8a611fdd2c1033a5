"""A coin detector, made from one photograph that ships inside scikit-image.

The coins in its top half are cut out and scattered over other pictures to train on. The bottom
half, with twelve other coins as they were photographed, is the test.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance

import sppnet
from sppnet.data import Detections
from sppnet.errors import InputError
from sppnet.files import replacing
from sppnet.metrics import DetectionScores

Box = tuple[int, int, int, int]
Scene = tuple[Image.Image, list[Box]]

_ZOOM = 2  # the photograph is only 384 pixels wide
_MIDDLE = 150 * _ZOOM  # a row of pixels between the second and third rows of coins
_SCENES = 24
_THROWS = 14  # of a coin onto a scene; one that would land on another is left out


@dataclass(frozen=True)
class DemoOutcome:
    found: Detections
    coins: int  # how many there were to find
    scores: DetectionScores
    picture: Path
    model: Path
    data: Path


def run_demo(folder: Path, *, device: str = "cpu", progress: bool = False) -> DemoOutcome:
    """Write the data, the trained model and a picture of what it found into `folder`."""
    data = folder / "coins"
    test_picture, coins = write_coin_set(data)
    model = sppnet.train(data, cache=False, device=device, progress=progress)
    found = model.predict(test_picture)
    outcome = DemoOutcome(
        found,
        coins,
        model.evaluate(data),
        folder / "coins-found.png",
        folder / "coins.safetensors",
        data,
    )
    model.save(outcome.model)
    with replacing(outcome.picture) as scratch:
        found.draw().save(scratch, "PNG")
    return outcome


def write_coin_set(folder: Path) -> tuple[Path, int]:
    """Write both splits in COCO format. Returns the test picture and its number of coins."""
    if find_spec("skimage") is None:
        raise InputError("the demo needs scikit-image: pip install 'sppnet[demo]'")
    from skimage import data  # these four pictures are in its wheel, so nothing is fetched

    photo, boxes = _outline_coins(data.coins())
    cut_outs = [photo.crop(box) for box in boxes if box[3] <= _MIDDLE]
    below = [(x0, y0 - _MIDDLE, x1, y1 - _MIDDLE) for x0, y0, x1, y1 in boxes if y0 >= _MIDDLE]
    test = photo.crop((0, _MIDDLE, *photo.size)).convert("L")
    tables = [Image.fromarray(table()) for table in (data.moon, data.gravel, data.brick)]
    rng = np.random.default_rng(0)
    scenes = [_scatter(cut_outs, tables[i % len(tables)], test.size, rng) for i in range(_SCENES)]
    _write_split(folder, "train", scenes)
    return _write_split(folder, "test", [(test, below)])[0], len(below)


def _outline_coins(pixels: np.ndarray) -> Scene:
    """The enlarged photograph, transparent between the coins, and a box for each."""
    from scipy import ndimage
    from skimage import filters, segmentation

    surely = np.select([pixels < 30, pixels > 150], [1, 2])  # table, coin
    mask = segmentation.watershed(filters.sobel(pixels), surely) == 2
    mask = ndimage.binary_opening(ndimage.binary_fill_holes(mask), iterations=3)
    boxes = [
        (_ZOOM * xs.start, _ZOOM * ys.start, _ZOOM * xs.stop, _ZOOM * ys.stop)
        for ys, xs in ndimage.find_objects(ndimage.label(mask)[0])
    ]
    size = _ZOOM * pixels.shape[1], _ZOOM * pixels.shape[0]
    bands = [Image.fromarray(band).resize(size) for band in (pixels, mask * np.uint8(255))]
    return Image.merge("LA", bands), boxes


def _scatter(
    coins: Sequence[Image.Image],
    table: Image.Image,
    size: tuple[int, int],
    rng: np.random.Generator,
) -> Scene:
    left, top = rng.integers(0, table.width // 2, 2).tolist()
    table = table.resize(size, box=(left, top, left + table.width // 2, top + table.height // 5))
    scene = ImageEnhance.Brightness(table).enhance(rng.uniform(0.2, 0.9))
    boxes: list[Box] = []
    for index in rng.integers(len(coins), size=_THROWS):
        coin = coins[index].rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC, expand=True)
        coin = coin.resize((np.array(coin.size) * rng.uniform(0.8, 1.4)).astype(int).tolist())
        coin = coin.crop(coin.getchannel("A").point(lambda alpha: alpha > 127).getbbox())
        coin = ImageEnhance.Brightness(coin).enhance(rng.uniform(0.7, 1.1))
        x0, y0 = rng.integers(0, np.subtract(size, coin.size)).tolist()
        x1, y1 = x0 + coin.width, y0 + coin.height
        if not any(x0 < box[2] and box[0] < x1 and y0 < box[3] and box[1] < y1 for box in boxes):
            scene.paste(coin, (x0, y0), coin)
            boxes.append((x0, y0, x1, y1))
    return scene, boxes


def _write_split(folder: Path, split: str, scenes: Sequence[Scene]) -> list[Path]:
    paths, images = [], []
    annotations: list[dict[str, object]] = []
    for number, (picture, boxes) in enumerate(scenes, 1):
        name = f"{split}/{number:02}.png"
        paths.append(folder / name)
        with replacing(folder / name) as scratch:
            picture.save(scratch, "PNG")
        width, height = picture.size
        images.append({"id": number, "file_name": name, "width": width, "height": height})
        for x0, y0, x1, y1 in boxes:
            ids = {"id": len(annotations) + 1, "image_id": number, "category_id": 1}
            shape = {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": (x1 - x0) * (y1 - y0)}
            annotations.append({**ids, **shape, "iscrowd": 0})
    labels = {"images": images, "annotations": annotations}
    with replacing(folder / f"{split}.json") as scratch:
        scratch.write_text(json.dumps({**labels, "categories": [{"id": 1, "name": "coin"}]}))
    return paths
