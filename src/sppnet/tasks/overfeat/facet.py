"""What the three models of one OverFeat network share, and how each leads to the others."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from sppnet.data import Classification, Detections, ImageLike, image_size
from sppnet.errors import InputError
from sppnet.nets import Backbone
from sppnet.tasks.model import Model
from sppnet.tasks.model_file import Parts
from sppnet.tasks.overfeat.recogniser import ALL_SCALES, SCALES, Look, Naming, Recogniser
from sppnet.tasks.scanning import Sweep
from sppnet.tasks.settings import whole_numbers


@dataclass(frozen=True, eq=False)
class Recognition:
    """What `predict` gives for each task."""

    classes: Classification
    locations: Detections
    objects: Detections


@dataclass(eq=False, kw_only=True)
class Facet(Model[Any]):
    recipe = "overfeat"
    options = ("scales",)
    _by_task: ClassVar[dict[str, type["Facet"]]] = {}

    recogniser: Recogniser = field(repr=False)
    scales: int = SCALES

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._by_task[cls.task] = cls

    def __post_init__(self) -> None:
        (self.scales,) = whole_numbers("scales", [self.scales], 1, ALL_SCALES)

    @property
    def backbone(self) -> Backbone:
        return self.recogniser.classifier.backbone

    @abstractmethod
    def answer(self, image: ImageLike, looks: Sequence[Look]) -> Any:
        """Its `candidates`, from looks that other tasks can share."""

    @classmethod
    def of(cls, recogniser: Recogniser, **own: Any) -> Self:
        naming, classifier = vars(cls.naming(recogniser)), recogniser.classifier
        shared = {field.name: naming[field.name] for field in fields(cls) if field.name in naming}
        shared |= {"value_range": classifier.value_range, "learnt_from": classifier.learnt_from}
        return cls(recogniser=recogniser, **shared | own)

    @classmethod
    def naming(cls, recogniser: Recogniser) -> Naming:
        return recogniser.naming

    def confidences(self, look: Look) -> Tensor:
        """(windows, classes) probabilities."""
        return self.recogniser.confidences(look)

    def looks(self, image: ImageLike) -> list[Look]:
        return self.recogniser.looks(image, self.recogniser.views(image_size(image), self.scales))

    def candidates(self, image: ImageLike) -> Any:
        return self.answer(image, self.looks(image))

    def recognise(self, image: ImageLike) -> Recognition:
        """The answers to all three tasks, from one pass of the backbone at each scale."""
        looks, models = self.looks(image), map(self._made_to, ("classify", "localize", "detect"))
        return Recognition(*(model.shortlist(model.answer(image, looks)) for model in models))

    def using(self, **options: Any) -> Model[Any]:
        """`task` gives the same network as a classifier, a localiser or a detector."""
        return super(Facet, self._made_to(options.pop("task", self.task))).using(**options)

    def _made_to(self, task: str) -> "Facet":
        if task not in self._by_task:
            raise InputError(f"task {task!r}: choose from {', '.join(self._by_task)}")
        if task == self.task:
            return self
        return self._by_task[task].of(self.recogniser, scales=self.scales, summary=self.summary)

    def sweep(self, image: ImageLike, window: float | None, fine: bool) -> Sweep:
        """The windows of the largest scale, which are always at the fine stride."""
        if window:
            raise InputError("window: does not apply to this model, whose scales are fixed")
        view = self.recogniser.views(image_size(image), self.scales)[-1]
        (look,) = self.recogniser.looks(image, [view])
        y, x = (self.recogniser.heads.layout.grid.to_pixels(np.arange(n) + 0.5) for n in look.shape)
        scores = self.confidences(look).T.unflatten(1, look.shape).numpy()
        across, down = np.divide(view.original, view.resized).tolist()
        side = self.recogniser.classifier.optics.side
        return Sweep(x * across, y * down, (side * across, side * down), iter([(0, 0, scores)]))

    def stored(self) -> tuple[dict[str, Any], Parts]:
        described, parts = self.recogniser.stored()
        # A file for the task "classify" would be taken for a plain network.
        task = "localize" if self.task == "classify" else self.task
        return described | {"task": task, "made_to": self.task, "scales": self.scales}, parts

    @classmethod
    def restore(
        cls, stored: dict[str, Any], parts: Parts, device: torch.device, **shared: Any
    ) -> Any:
        recogniser = Recogniser.restore(stored, parts, device, **shared)
        return cls._by_task[stored["made_to"]].of(recogniser, scales=stored["scales"], **shared)
