"""Presets: the one detector at three budgets, and how each spends its budget on a data set."""

from dataclasses import dataclass, field

from sppnet.features.scale import Scale
from sppnet.features.views import MIRRORED
from sppnet.learn.heads import HeadShape

_CONVNEXT = "convnext_tiny.fb_in22k_ft_in1k"
_MOST_COMPANION_SIDE = 384  # a transformer's time grows with the square of the area
_COMPANION_COST = 2.5  # of a pixel, beside the first backbone's
_LEAST_STEPS = 100

Look = tuple[int, float]  # a turn, and a zoom relative to the working scale


@dataclass(frozen=True)
class Preset:
    backbone: str
    small_object: float  # pixels that the set's small objects measure at the working scale
    least_side: float  # of the working image, for sets whose objects are all large
    looks: tuple[Look, ...]  # the views that prediction combines
    view_budget: float  # megapixels for the backbone, spent on more views while the set is small
    most_views: int
    effort: float  # scales the number of training steps
    heads: HeadShape = field(default_factory=HeadShape)
    companion: str | None = None  # a second backbone, for small working images

    def backbones(self, scale: Scale) -> str:
        joined = self.companion and scale.side <= _MOST_COMPANION_SIDE
        return f"{self.backbone}+{self.companion}" if joined else self.backbone

    def views(self, megapixels: float, networks: int) -> int:
        """How many views of each image to train on, given the set's size at the working scale."""
        cost = megapixels * (1 + _COMPANION_COST * (networks - 1))
        return max(1, min(round(self.view_budget / cost), self.most_views))

    def steps(self, megapixels: float, classes: int) -> int:
        return _LEAST_STEPS + round(self.effort * (megapixels * classes) ** (1 / 3))


PRESETS = {
    "fast": Preset(
        "mobilenetv3_large_100.ra_in1k",
        small_object=22,
        least_side=224,
        looks=((0, 1.0),),
        view_budget=250,
        most_views=24,
        effort=280,
        heads=HeadShape(dropout=0.15, long_shots=20),
    ),
    "default": Preset(
        _CONVNEXT,
        small_object=26,
        least_side=224,
        looks=((0, 1.1), (MIRRORED, 0.9)),
        view_budget=28,
        most_views=6,
        effort=115,
    ),
    "accurate": Preset(
        _CONVNEXT,
        small_object=32,
        least_side=256,
        looks=((0, 1.0), (MIRRORED, 1.0), (0, 1.2), (MIRRORED, 0.85)),
        view_budget=250,
        most_views=16,
        effort=260,
        heads=HeadShape(width=96),
        companion="vit_small_patch14_dinov2.lvd142m",
    ),
}
