"""Choosing the training images that are held back to judge the model."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence

from sppnet.data import LabelledImage

LEAST_HELD = 5
_SHARE = 0.15
_MOST_HELD = 100


def held_back(images: Sequence[LabelledImage], contents: Sequence[str], seed: int) -> set[str]:
    """The contents to hold back; none if too few can be spared to say anything.

    Copies of one file go together, and every class keeps most of its objects.
    """
    objects: dict[str, Counter[int]] = defaultdict(Counter)
    for image, content in zip(images, contents, strict=True):
        objects[content].update(image.labels[~image.ignored].tolist())
    totals = sum(objects.values(), Counter[int]())
    wanted = min(round(_SHARE * len(objects)), _MOST_HELD)
    held, taken = set[str](), Counter[int]()
    for content in sorted(objects, key=lambda c: hashlib.sha256(f"{seed}{c}".encode()).digest()):
        affordable = all(2 * (taken[c] + n) < totals[c] for c, n in objects[content].items())
        if affordable and len(held) < wanted:
            held.add(content)
            taken += objects[content]
    return held if len(held) >= LEAST_HELD and taken else set()
