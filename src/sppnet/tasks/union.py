"""Several detectors, whose boxes are merged once more across them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from sppnet.data import ImageLike
from sppnet.geometry.accumulation import accumulate
from sppnet.geometry.suppression import Scored, joined, merge_looks
from sppnet.tasks.detector import Detector
from sppnet.tasks.group import Group


@dataclass(eq=False, kw_only=True)
class Union(Group, Detector):
    """It accumulates if every member does, and otherwise suppresses."""

    @property
    def overlap(self) -> float:  # type: ignore[override]
        return min(member.overlap for member in self.members)

    def boxes_in(self, image: ImageLike) -> list[Scored]:
        places = {name: place for place, name in enumerate(self.classes)}
        found = []
        for member in self.members:
            boxes, scores, labels = member.merged_looks(member.boxes_in(image))
            renamed = torch.tensor([places[name] for name in member.classes])[labels]
            found.append(Scored(boxes, scores, renamed))
        return [joined(found)]

    def merged_looks(self, looks: Sequence[Scored]) -> Scored:
        if any(member.merge != "accumulate" for member in self.members):
            return merge_looks(looks, self.overlap)
        # An object scores its mean over the members that know its class.
        voters = torch.tensor([sum(c in m.classes for m in self.members) for c in self.classes])
        boxes, scores, labels = joined(looks)
        found = accumulate(Scored(boxes, scores / voters[labels], labels), self.overlap)
        return found._replace(scores=found.scores.clamp_max(1))
