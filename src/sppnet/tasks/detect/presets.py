"""Presets: the one detector at three budgets, and how each spends its budget on a data set."""

from dataclasses import dataclass, field

from sppnet.features.scale import Scale
from sppnet.features.views import MIRRORED
from sppnet.learn.heads import HeadShape
from sppnet.nets.pretrained import USUAL_BACKBONE

_SECOND_COST = 2.5  # of a pixel in a second backbone, beside the first's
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
    # A stronger backbone, and the working side up to which it is affordable.
    upgrade: tuple[str, float] | None = None

    def backbones(self, scale: Scale) -> str:
        return self.upgrade[0] if self.upgrade and scale.side <= self.upgrade[1] else self.backbone

    def views(self, megapixels: float, networks: int) -> int:
        """How many views of each image to train on, given the set's size at the working scale."""
        cost = megapixels * (1 + _SECOND_COST * (networks - 1))
        return max(1, min(round(self.view_budget / cost), self.most_views))

    def steps(self, megapixels: float, classes: int) -> int:
        return _LEAST_STEPS + round(self.effort * (megapixels * classes) ** (1 / 3))


PRESETS = {
    "fast": Preset(
        "mobilenetv3_large_100.ra_in1k",
        small_object=22,
        least_side=160,
        looks=((0, 1.0),),
        view_budget=250,
        most_views=12,
        effort=280,
        heads=HeadShape(dropout=0.15, long_shots=20),
        upgrade=(USUAL_BACKBONE, 190),
    ),
    "default": Preset(
        USUAL_BACKBONE,
        small_object=26,
        least_side=224,
        looks=((0, 1.1), (MIRRORED, 0.9)),
        view_budget=28,
        most_views=6,
        effort=115,
    ),
    "accurate": Preset(
        USUAL_BACKBONE,
        small_object=32,
        least_side=256,
        looks=((0, 1.0), (MIRRORED, 1.0), (0, 1.2), (MIRRORED, 0.85)),
        view_budget=250,
        most_views=16,
        effort=260,
        heads=HeadShape(width=96),
        upgrade=(f"{USUAL_BACKBONE}+vit_small_patch14_dinov2.lvd142m", 384),
    ),
}
