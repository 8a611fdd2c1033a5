from dataclasses import dataclass, field

import numpy as np
import pytest
import torch
from PIL import Image

from sppnet.data import Detections, load_image
from sppnet.tasks.model import Model


@dataclass(eq=False, kw_only=True)
class Quick(Model):
    """Its boxes follow from the first pixel. It notes what it is asked, and can be made to fail."""

    task = "detect"
    options = ("zoom",)

    zoom: float = 1.0
    weight: float = field(default=1.0, repr=False)
    asked: list = field(default_factory=list, repr=False)
    trap: object = field(default=None, repr=False)

    def candidates(self, image):
        if self.trap:
            self.trap(image)
        self.asked.append(image)
        picture = load_image(image)
        rng = np.random.default_rng(picture.getpixel((0, 0)))
        boxes = np.sort(rng.uniform(0, 30, (6, 2, 2)), 1).reshape(6, 4).astype(np.float32)
        scores = np.sort(rng.random(6, np.float32))[::-1]
        labels = rng.choice(self.classes, 6)
        return Detections(boxes, scores, labels, self.classes, *picture.size, image)

    def stored(self):
        return {}, {"net": {"weight": torch.tensor(self.weight)}}

    score = restore = None


@pytest.fixture
def quick():
    shared = {
        "class_ids": (3, 5),
        "threshold": 0.5,
        "value_range": None,
        "learnt_from": frozenset(),
    }
    return Quick(classes=("=a", "细胞"), **shared)


@pytest.fixture
def images(tmp_path, monkeypatch):
    """Eight files under `in`, in the order of a run, relative to the working folder."""
    monkeypatch.chdir(tmp_path)
    names = [f"in/{folder}/{number}.png" for folder in ("a", "é b") for number in range(4)]
    for shade, name in enumerate(names):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (40, 32), (shade, 0, 0)).save(name)
    return [(tmp_path / name).relative_to(tmp_path) for name in names]


@pytest.fixture
def threads():
    """Sets torch's number of threads, for this test alone."""
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)
