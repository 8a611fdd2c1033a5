"""The training images that are held back to judge a model, and a detector's score on them."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sppnet.data import Detections, LabelledImage, LabelSet
from sppnet.data.wording import counted
from sppnet.metrics import ap_interval, coco_scores

_LEAST_HELD = 5
_SHARE = 0.15
_MOST_HELD = 100


@dataclass(frozen=True)
class Estimate:
    """COCO AP on images that the model had not learnt from."""

    images: int
    ap: float
    low: float  # a 95% bootstrap interval of `ap`
    high: float
    ap50: float

    @classmethod
    def of(cls, truth: LabelSet, results: Sequence[Detections]) -> "Estimate":
        scores = coco_scores(truth, results)
        return cls(len(truth.images), scores.ap, *ap_interval(truth, results), scores.ap50)

    def __str__(self) -> str:
        interval = f" (95% interval {self.low:.2f} to {self.high:.2f})" * (self.images > 1)
        images = counted(self.images, "image")
        return f"AP {self.ap:.3f}{interval}, AP50 {self.ap50:.3f}, on {images}"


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
