"""Presets: the one detector at three budgets, and how each spends its budget on a data set."""

from dataclasses import dataclass, field

from sppnet.learn.heads import HeadShape
from sppnet.learn.loop import Rates
from sppnet.nets.pretrained import DETR

Look = tuple[int, float]  # a turn, and a zoom relative to the working scale


@dataclass(frozen=True)
class Preset:
    backbone: str
    small_object: float  # pixels that the set's small objects measure at the working scale
    least_side: float  # of the working image, for sets whose objects are all large
    view_budget: float  # megapixels for the backbone, spent on extra views while the set is small
    most_views: int
    effort: float  # scales the number of training steps
    looks: tuple[Look, ...] = ((0, 1.0),)  # the views that prediction combines
    heads: HeadShape = field(default_factory=HeadShape)
    rates: Rates = field(default_factory=Rates)

    def views(self, megapixels: float) -> int:
        """How many views of each image to train on, given the set's size at the working scale."""
        return max(len(self.looks), min(round(self.view_budget / megapixels), self.most_views))

    def steps(self, megapixels: float, classes: int) -> int:
        return round(self.effort * (megapixels * classes**0.5) ** (1 / 3))


PRESETS = {
    "fast": Preset("mobilenetv3_large_100.ra_in1k", 28, 224, 100, 16, 400),
    "default": Preset(DETR, 28, 224, 40, 12, 280),
    "accurate": Preset(DETR, 36, 288, 300, 24, 800, ((0, 1.0), (1, 1.0))),
}
