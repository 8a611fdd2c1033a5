import numpy as np
import pytest
from PIL import Image

import sppnet
from sppnet.data import load_image
from sppnet.tasks.search import Description


class QuickNetwork:
    """Stands in for the network in tests of the bookkeeping, and notes what it is asked."""

    def __init__(self):
        self.asked = []

    def __call__(self, embedder, paths):
        self.asked = sorted(path.name for path in paths)
        width = sum(level.channels for level in embedder.backbone.levels[-2:])
        for path in reversed(paths):
            try:
                picture = load_image(path)
            except sppnet.InputError as error:
                yield path, error
                continue
            vectors = np.random.default_rng(picture.getpixel((0, 0))).normal(size=(2, width))
            yield path, Description(picture.size, np.float32([[0, 0, 4, 4], [1, 1, 2, 2]]), vectors)


@pytest.fixture
def quick():
    return QuickNetwork()


@pytest.fixture(scope="session")
def paint():
    def paint(path, shade):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 4), (shade, 0, 0)).save(path, "BMP")  # all of one size

    return paint


@pytest.fixture
def folder(tmp_path, paint):
    for shade, name in enumerate(["a.bmp", "b.bmp", "é 细胞/c.BMP", "é 细胞/d.bmp"]):
        paint(tmp_path / "home" / "photos" / name, shade)
    return tmp_path / "home" / "photos"


@pytest.fixture
def index(folder, quick):
    index = sppnet.Index(folder.parent / "odd?#%20.index")
    assert index.update(folder, describe=quick).added == 4
    quick.asked = []
    return index
