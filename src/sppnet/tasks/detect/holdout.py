"""Choosing the training images that are held back to judge the model."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Sequence

from sppnet.data import LabelledImage

_LEAST_HELD = 5
_SHARE = 0.15
_MOST_HELD = 100


def held_back(images: Sequence[LabelledImage], contents: Sequence[str], seed: int) -> set[str]:
    """The contents to hold back; none if too few images with objects can be spared.

    Copies of one picture go together, and every class keeps most of its objects.
    """
    copies: dict[str, set[str]] = defaultdict(set)
    objects: dict[str, Counter[int]] = defaultdict(Counter)
    for image, content in zip(images, contents, strict=True):
        # Roboflow names each augmented copy of a picture PICTURE.rf.HASH.
        picture = image.path.name.rpartition(".rf.")[0] or content
        copies[picture].add(content)
        objects[picture].update(image.labels[~image.ignored].tolist())
    totals = sum(objects.values(), Counter[int]())
    wanted = min(round(_SHARE * len(objects)), _MOST_HELD)
    held, taken = list[str](), Counter[int]()
    for picture in sorted(
        objects, key=lambda p: hashlib.sha256(os.fsencode(f"{seed}{p}")).digest()
    ):
        affordable = all(2 * (taken[c] + n) < totals[c] for c, n in objects[picture].items())
        if affordable and len(held) < wanted:
            held.append(picture)
            taken += objects[picture]
    enough = sum(bool(objects[picture]) for picture in held) >= _LEAST_HELD
    return {content for picture in held for content in copies[picture]} if enough else set()
