"""A trained detector: predicting, evaluating, saving and loading."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import overload

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from sppnet.data import Detections, ImageLike, LabelSet, image_size, read_labels
from sppnet.data.depth import ValueRange
from sppnet.data.labels import Id
from sppnet.data.sources import some
from sppnet.data.splits import Purpose
from sppnet.errors import InputError
from sppnet.features.extraction import file_digest, render
from sppnet.features.patches import Layout, whole
from sppnet.features.scale import Scale
from sppnet.features.views import View
from sppnet.geometry.suppression import Scored, merge_looks
from sppnet.learn.heads import DetectionHeads, HeadShape
from sppnet.metrics import DetectionScores, coco_scores
from sppnet.nets import Backbone, Network, checked_device
from sppnet.tasks.detect.presets import Look
from sppnet.tasks.detect.summary import Summary
from sppnet.tasks.model_file import read_model, write_model

Data = str | os.PathLike[str] | LabelSet

_LEAST_SCORE = 0.01
_OVERLAP = 0.65  # boxes of one class that overlap more are one object


def labelled(data: Data, split: str | None, purpose: Purpose) -> LabelSet:
    return data if isinstance(data, LabelSet) else read_labels(data, split=split, purpose=purpose)


@dataclass(eq=False)
class Detector:
    classes: tuple[str, ...]
    class_ids: tuple[Id, ...]  # as the training labels numbered them
    threshold: float
    scale: Scale
    looks: tuple[Look, ...]
    value_range: ValueRange | None
    learnt_from: frozenset[str] = field(repr=False)  # digests of the training files
    backbone: Backbone = field(repr=False)
    heads: DetectionHeads = field(repr=False)
    summary: Summary | None = field(default=None, repr=False)  # of the run that made this object

    @overload
    def predict(self, image: ImageLike, threshold: float | None = None) -> Detections: ...
    @overload
    def predict(
        self, image: list[ImageLike] | tuple[ImageLike, ...], threshold: float | None = None
    ) -> list[Detections]: ...
    def predict(
        self,
        image: "ImageLike | list[ImageLike] | tuple[ImageLike, ...]",
        threshold: float | None = None,
    ) -> Detections | list[Detections]:
        """The objects in a path, PIL image, array or tensor; a list gives a list.

        `threshold` is the least score reported: the model's own by default, 0 for every candidate.
        """
        threshold = self.threshold if threshold is None else threshold
        if not 0 <= threshold <= 1:
            raise InputError(f"threshold {threshold}: must be from 0 to 1")
        if isinstance(image, list | tuple):
            return [self.predict(one, threshold) for one in image]
        views = self.views(image_size(image))
        pixels = render(image, views, self.value_range)
        maps = [self.backbone(torch.tensor(one)[None]) for one in pixels]
        return self.from_maps(image, list(zip(views, maps, strict=True))).above(threshold)

    def evaluate(
        self, data: Data, split: str | None = None, progress: bool = False
    ) -> DetectionScores:
        """COCO AP on a labelled set, overall and for each class."""
        truth = labelled(data, split, "eval")
        self.check_scorable(truth)
        notes = truth.notes
        if seen := sum(file_digest(image.path) in self.learnt_from for image in truth.images):
            notes += (f"The model learnt from {seen:,} of these images, which flatters its score.",)
        return replace(coco_scores(truth, self.candidates(truth, progress)), notes=notes)

    def check_scorable(self, truth: LabelSet) -> None:
        """Refuse, before any long work, a set that could not be scored."""
        if not truth.lost and all(image.ignored.all() for image in truth.images):
            raise InputError(
                f"{truth.source}: no objects to score, other than difficult or crowd ones"
            )
        if not set(truth.classes) & set(self.classes):
            raise InputError(
                f"{truth.source}: has none of the model's classes ({some(self.classes, 8)})"
            )

    def candidates(self, truth: LabelSet, progress: bool = False) -> list[Detections]:
        """Every candidate in each image of a labelled set."""
        images = tqdm(truth.images, "Evaluating", unit="image", leave=False, disable=not progress)
        return [self.predict(image.path, 0) for image in images]

    def views(self, size: tuple[int, int]) -> list[View]:
        """The views that prediction takes of an image of this (width, height)."""
        zoom = self.scale.zoom(size)
        return [View.of(size, zoom * by, self.backbone.multiple, turn) for turn, by in self.looks]

    def from_maps(self, image: ImageLike, seen: Sequence[tuple[View, list[Tensor]]]) -> Detections:
        """Every candidate in an image, given its views and their maps."""
        found = merge_looks([self._look(view, maps) for view, maps in seen], _OVERLAP)
        boxes, scores, labels = (part.numpy() for part in found)
        names, size = np.array(self.classes)[labels], seen[0][0].original
        return Detections(boxes, scores, names, self.classes, *size, image, self.value_range)

    def _look(self, view: View, maps: list[Tensor]) -> Scored:
        layout, backbone = self.heads.layout, self.backbone
        patch = whole(layout, maps, view.turn, backbone.device, backbone.dtype)
        cells, scores = (part.cpu() for part in self.heads.detect(patch))
        boxes = torch.from_numpy(view.to_image(layout.grid.to_pixels(cells.numpy())))
        solid = (boxes[:, 2:] > boxes[:, :2]).all(1, keepdim=True)
        rows, labels = ((scores >= _LEAST_SCORE) & solid).nonzero(as_tuple=True)
        return Scored(boxes[rows], scores[rows, labels], labels)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained safetensors file. An earlier one stays whole if this fails."""
        networks = self.backbone.networks
        description = {
            "task": "detect",
            "classes": self.classes,
            "class_ids": self.class_ids,
            "threshold": self.threshold,
            "scale": asdict(self.scale),
            "looks": self.looks,
            "value_range": self.value_range,
            "learnt_from": sorted(self.learnt_from),
            "networks": [
                {"name": n.name, "architecture": n.architecture, "mean": n.mean, "std": n.std}
                for n in networks
            ],
            "heads": asdict(self.heads.shape),
        }
        parts = {f"network{place}": network.weights for place, network in enumerate(networks)}
        write_model(path, description, parts | {"heads": self.heads.state_dict()})


def load(path: str | os.PathLike[str], device: str | torch.device = "cpu") -> Detector:
    """Open a saved model. Nothing is downloaded or unpickled."""
    device = checked_device(device)
    with read_model(path) as (stored, parts):
        networks = [
            Network(
                n["name"],
                n["architecture"],
                tuple(n["mean"]),
                tuple(n["std"]),
                dict(parts[f"network{place}"]),
            )
            for place, n in enumerate(stored["networks"])
        ]
        backbone = Backbone(networks, device)
        with torch.device("meta"):
            heads = DetectionHeads(
                Layout(tuple(backbone.levels)), len(stored["classes"]), HeadShape(**stored["heads"])
            )
        heads.load_state_dict(parts["heads"], assign=True)
        return Detector(
            tuple(stored["classes"]),
            tuple(stored["class_ids"]),
            stored["threshold"],
            Scale(**stored["scale"]),
            tuple((turn, zoom) for turn, zoom in stored["looks"]),
            stored["value_range"] and tuple(stored["value_range"]),
            frozenset(stored["learnt_from"]),
            backbone,
            heads.to(device).eval().requires_grad_(False),
        )
