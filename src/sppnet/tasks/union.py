"""Several detectors, with suppression over the union of their boxes."""

from dataclasses import dataclass

import torch

from sppnet.data import ImageLike
from sppnet.geometry.suppression import Scored
from sppnet.tasks.detector import Detector
from sppnet.tasks.group import Group


@dataclass(eq=False, kw_only=True)
class Union(Group, Detector):
    @property
    def overlap(self) -> float:  # type: ignore[override]
        return min(member.overlap for member in self.members)

    def boxes_in(self, image: ImageLike) -> list[Scored]:
        places = {name: place for place, name in enumerate(self.classes)}
        found = []
        for member in self.members:
            boxes, scores, labels = member.merged_looks(member.boxes_in(image))
            found.append((boxes, scores, torch.tensor([places[c] for c in member.classes])[labels]))
        return [Scored(*map(torch.cat, zip(*found, strict=True)))]
