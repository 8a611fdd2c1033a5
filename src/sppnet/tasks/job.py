"""What every recipe is given to train from."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import torch
from tqdm import tqdm

from sppnet.data import LabelSet, measure_value_range
from sppnet.data.depth import ValueRange
from sppnet.data.wording import counted, some
from sppnet.nets.backbone import Backbone
from sppnet.nets.pretrained import USUAL_BACKBONE, pretrained

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Job:
    labels: LabelSet  # has objects, and none of the validation images
    contents: tuple[str, ...]  # the digest of each image's file
    val: LabelSet | None
    backbone: str | None
    seed: int
    cache: bool
    device: torch.device
    progress: bool
    started: float = field(default_factory=time.perf_counter)

    @cached_property
    def value_range(self) -> ValueRange | None:
        return measure_value_range(image.path for image in self.labels.images)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    def fetched_backbone(self, usual: str = USUAL_BACKBONE) -> Backbone:
        """The one that was asked for, or else `usual`. Names joined by + run side by side."""
        networks = [pretrained(name) for name in (self.backbone or usual).split("+")]
        return Backbone(networks, self.device)

    def shown(
        self, items: Iterable[Item], title: str, total: int, unit: str = "image"
    ) -> Iterable[Item]:
        """The same items, under a progress bar if one is wanted."""
        return tqdm(items, title, total, unit=unit, leave=False, disable=not self.progress)

    def model_fields(self) -> dict[str, Any]:
        """The fields of a `Model` that come from its training data."""
        return {
            "classes": self.labels.classes,
            "class_ids": self.labels.class_ids,
            "value_range": self.value_range,
            "learnt_from": frozenset(self.contents),
        }

    def summary(self, *lines: tuple[str, str]) -> str:
        """A report of the run: its data and notes, then a recipe's (title, text) lines."""
        labels = self.labels
        objects = some((f"{name} {count}" for name, count in labels.objects().items()), 30)
        data = f"{counted(len(labels.images), 'image')} ({labels.format}): {objects}"
        notes = [("Note", note) for note in labels.notes + (self.val.notes if self.val else ())]
        return laid_out([("Data", data), *notes, *lines])


def laid_out(lines: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"{title:<11}{text}" for title, text in lines)
