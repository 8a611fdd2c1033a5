"""Saying in a few words why an object was missed, or why a box is a false alarm."""

from dataclasses import dataclass, replace

import numpy as np

from sppnet.data import Detections, LabelledImage
from sppnet.metrics.matching import overlaps_with
from sppnet.metrics.verdicts import LEAST_OVERLAP, Verdict
from sppnet.report.findings import Mistake, short_of

_NEAR = 0.1  # a box with less IoU than this has nothing to do with the object


@dataclass(frozen=True)
class Scene:
    """One image, with what was found in it and how that was judged."""

    index: int
    classes: tuple[str, ...]
    image: LabelledImage
    found: Detections
    verdict: Verdict
    threshold: float

    def name(self, place: int) -> str:
        return self.classes[self.image.labels[place]]

    def merit(self, place: int) -> tuple[float, float]:
        """Of a miss: the lower its score the worse, and then the larger it is."""
        finder, (x0, y0, x1, y1) = self.verdict.finders.get(place), self.image.boxes[place]
        return -np.inf if finder is None else self.found.scores[finder], -(x1 - x0) * (y1 - y0)

    def miss(self, place: int) -> Mistake:
        found, name, label = self.found, self.name(place), self.image.boxes[place]
        if (box := self.verdict.mistaken.get(place)) is not None:
            cause = f"taken for {found.labels[box]}, {found.scores[box]:.2f}"
        elif (box := self.verdict.finders.get(place)) is not None:
            cause = f"scored only {short_of(found.scores[box])}"
        else:
            own = np.flatnonzero((found.labels == name) & (found.scores >= self.threshold))
            alone = replace(self.image, boxes=label[None], crowd=np.zeros(1, bool))
            overlaps = overlaps_with(found.boxes[own], alone)[:, 0]
            if (overlap := overlaps.max(initial=0)) < _NEAR:
                return Mistake(self.index, name, "no box of its class here", label)
            box = own[overlaps.argmax()]
            cause = _poor_fit(overlap) or "its box went to another label"
        return Mistake(self.index, name, cause, label, found.boxes[box])

    def false_alarm(self, box: int) -> Mistake:
        image, name, corners = self.image, self.found.labels[box], self.found.boxes[box]
        title = f"{name} {self.found.scores[box]:.2f}"
        overlaps = overlaps_with(corners[None], image)[0] * ~image.crowd
        own = overlaps * (image.labels == self.classes.index(name))
        confused = {other: place for place, other in self.verdict.mistaken.items()}
        if box in confused or own.max(initial=0) < LEAST_OVERLAP <= overlaps.max(initial=0):
            place = confused.get(box, int(overlaps.argmax()))
            cause = f"labelled {self.name(place)}"
        elif own.max(initial=0) >= _NEAR:
            place = int(own.argmax())
            cause = _poor_fit(own[place]) or "a second box on one object"
        else:
            return Mistake(self.index, title, "no label of its class here", None, corners)
        return Mistake(self.index, title, cause, image.boxes[place], corners)


def _poor_fit(overlap: float) -> str | None:
    return f"box fits poorly, IoU {short_of(overlap)}" if overlap < LEAST_OVERLAP else None
