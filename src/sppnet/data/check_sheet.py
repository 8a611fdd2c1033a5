"""A sample of a labelled set, with its labels drawn, on one sheet."""

import math
from itertools import zip_longest

import numpy as np
from PIL import Image

from sppnet.data.checking import Check
from sppnet.data.drawing import FontFile, draw_image
from sppnet.data.images import measure_value_range
from sppnet.data.labels import LabelledImage, LabelSet
from sppnet.data.sheets import contact_sheet
from sppnet.data.wording import counted, some

_PICTURES, _COLUMNS, _SIDE = 30, 6, 320


def sheet(check: Check, font: FontFile = None) -> Image.Image:
    """Images of every split with their labels drawn, covering as many classes as fit."""
    share = math.ceil(_PICTURES / len(check.splits))
    shown = [(n, s, image) for n, s in check.splits.items() for image in _sample(s, share)]
    classes = list(dict.fromkeys(name for s in check.splits.values() for name in s.classes))
    value_range = measure_value_range(image.path for _, _, image in shown)

    def picture(labels: LabelSet, image: LabelledImage) -> Image.Image:
        names = [labels.classes[label] for label in image.labels] if labels.boxed else []
        captions = [f"({n})" if off else n for n, off in zip(names, image.ignored, strict=False)]
        marks = image.boxes[: len(names)], captions, [classes.index(name) for name in names]
        size = image.width, image.height
        return draw_image(image.path, size, *marks, side=_SIDE, value_range=value_range, font=font)

    def caption(split: str, labels: LabelSet, image: LabelledImage) -> str:
        names = some(labels.classes[label] for label in image.labels) or "no class"
        content = counted(len(image.boxes), "box") if labels.boxed else names
        return f"{split}: {image.path.name}\n{content}"

    pictures = (picture(labels, image) for _, labels, image in shown)
    captions = [caption(*entry) for entry in shown]
    return contact_sheet(
        pictures, captions, columns=min(_COLUMNS, len(shown)), side=_SIDE, font=font
    )


def _sample(labels: LabelSet, count: int) -> list[LabelledImage]:
    """An image of each class in turn, and of the mended ones, in a fixed but shuffled order."""
    mended = {problem.file for problem in labels.problems}
    groups: dict[int, list[int]] = {-2: []}
    for place in np.random.default_rng(0).permutation(len(labels.images)).tolist():
        image = labels.images[place]
        for key in [*(set(image.labels.tolist()) or [-1]), *([-2] if image.path in mended else [])]:
            groups.setdefault(key, []).append(place)
    turns = zip_longest(*(places[:count] for places in groups.values()))
    chosen = dict.fromkeys(place for turn in turns for place in turn if place is not None)
    return [labels.images[place] for place in sorted(list(chosen)[:count])]
