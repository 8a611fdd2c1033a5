"""A trained detector: predicting, evaluating, saving and loading."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import overload

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from sppnet.data import Detections, ImageLike, LabelSet, image_size, read_labels
from sppnet.data.depth import ValueRange
from sppnet.data.labels import Id
from sppnet.errors import InputError
from sppnet.features.extraction import render
from sppnet.features.patches import Layout, whole
from sppnet.features.scale import Scale
from sppnet.features.views import View
from sppnet.geometry.suppression import suppress
from sppnet.learn.heads import DetectionHeads, HeadShape
from sppnet.metrics import DetectionScores, coco_scores
from sppnet.nets import Backbone, Network, checked_device
from sppnet.tasks.detect.presets import Look
from sppnet.tasks.detect.summary import Summary
from sppnet.tasks.model_file import read_model, write_model

Data = str | os.PathLike[str] | LabelSet

_LEAST_SCORE = 0.01
_OVERLAP = 0.6  # boxes of one class that overlap more are one object
_AGREEMENT = 0.7


@dataclass(eq=False)
class Detector:
    classes: tuple[str, ...]
    class_ids: tuple[Id, ...]  # as the training labels numbered them
    threshold: float
    scale: Scale
    looks: tuple[Look, ...]
    value_range: ValueRange | None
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
        self, image: "ImageLike | Sequence[ImageLike]", threshold: float | None = None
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
        return self.from_maps(image, views, maps).above(threshold)

    def evaluate(
        self, data: Data, split: str | None = None, progress: bool = False
    ) -> DetectionScores:
        """COCO AP on a labelled set, overall and for each class."""
        truth = (
            data if isinstance(data, LabelSet) else read_labels(data, split=split, purpose="eval")
        )
        return coco_scores(truth, self.candidates(truth, progress))

    def candidates(self, truth: LabelSet, progress: bool = False) -> list[Detections]:
        """Every candidate in each image of a labelled set."""
        if not set(truth.classes) & set(self.classes):
            raise InputError(
                f"{truth.source}: has none of the model's classes ({', '.join(self.classes)})"
            )
        images = tqdm(truth.images, "Evaluating", unit="image", leave=False, disable=not progress)
        return [self.predict(image.path, 0) for image in images]

    def views(self, size: tuple[int, int]) -> list[View]:
        """The views that prediction takes of an image of this (width, height)."""
        zoom = self.scale.zoom(size)
        return [View.of(size, zoom * by, self.backbone.multiple, turn) for turn, by in self.looks]

    def from_maps(
        self, image: ImageLike, views: Sequence[View], maps: Sequence[list[Tensor]]
    ) -> Detections:
        """Every candidate in an image whose views have been through the backbone."""
        layout, backbone = self.heads.layout, self.backbone
        all_boxes, all_scores = [], []
        for view, levels in zip(views, maps, strict=True):
            cells, scores = self.heads.detect(
                whole(layout, levels, view.turn, backbone.device, backbone.dtype)
            )
            all_boxes.append(view.to_image(layout.grid.to_pixels(cells.cpu().numpy())))
            all_scores.append(scores.cpu())
        boxes, scores = torch.from_numpy(np.concatenate(all_boxes)), torch.cat(all_scores)
        solid = (boxes[:, 2:] > boxes[:, :2]).all(1, keepdim=True)
        rows, labels = ((scores >= _LEAST_SCORE) & solid).nonzero(as_tuple=True)
        boxes, scores, labels = suppress(
            boxes[rows], scores[rows, labels], labels, _OVERLAP, agreement=_AGREEMENT
        )
        names = np.array(self.classes)[labels.numpy()]
        width, height = views[0].original
        return Detections(
            boxes.numpy(),
            scores.numpy(),
            names,
            self.classes,
            width,
            height,
            image,
            self.value_range,
        )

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
            backbone,
            heads.to(device).eval().requires_grad_(False),
        )
