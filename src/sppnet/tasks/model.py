"""What every model can do: predict, be scored, be saved."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Generic, Self, TypeVar, overload

import torch
from tqdm import tqdm

from sppnet.data import Classification, Detections, ImageLike, LabelSet, image_size, read_labels
from sppnet.data.depth import ValueRange
from sppnet.data.labels import Id
from sppnet.data.scans import Scan
from sppnet.data.splits import Purpose
from sppnet.data.wording import some
from sppnet.errors import InputError
from sppnet.files import file_digest
from sppnet.tasks.lanes import each_of
from sppnet.tasks.model_file import Parts, write_model
from sppnet.tasks.scanning import Sweep, gathered, places_of

Data = str | os.PathLike[str] | LabelSet
Result = TypeVar("Result", Detections, Classification)


def labelled(data: Data, split: str | None, purpose: Purpose) -> LabelSet:
    return data if isinstance(data, LabelSet) else read_labels(data, split=split, purpose=purpose)


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"threshold {threshold}: must be from 0 to 1")


@dataclass(eq=False, kw_only=True)
class Model(ABC, Generic[Result]):
    task: ClassVar[str]
    recipe: ClassVar[str | None] = None  # with `task`, it tells `load` which class a file is
    options: ClassVar[tuple[str, ...]] = ()  # the fields that `using` may change
    metrics: ClassVar[tuple[str, ...]] = ()  # the names that `score` takes beside None

    classes: tuple[str, ...]
    class_ids: tuple[Id, ...]  # as the training labels numbered them
    threshold: float
    value_range: ValueRange | None
    learnt_from: frozenset[str] = field(repr=False)  # digests of the training files
    summary: Any = field(default=None, repr=False)  # of the run that made this object

    @abstractmethod
    def candidates(self, image: ImageLike) -> Result:
        """Everything that it has to say about an image, however unsure, best first."""

    @abstractmethod
    def score(self, truth: LabelSet, results: Sequence[Result], metric: str | None) -> Any:
        """A dataclass of figures that has `notes`. `results` run parallel to `truth.images`."""

    @abstractmethod
    def stored(self) -> tuple[dict[str, Any], Parts]:
        """The description and tensors of the fields that a subclass adds."""

    @classmethod
    @abstractmethod
    def restore(
        cls, stored: dict[str, Any], parts: Parts, device: torch.device, **shared: Any
    ) -> Self:
        """The reverse of `stored`. `shared` holds the fields of this class."""

    @overload
    def predict(self, image: ImageLike, threshold: float | None = None) -> Result: ...
    @overload
    def predict(
        self, image: list[ImageLike] | tuple[ImageLike, ...], threshold: float | None = None
    ) -> list[Result]: ...
    def predict(
        self,
        image: "ImageLike | list[ImageLike] | tuple[ImageLike, ...]",
        threshold: float | None = None,
    ) -> Result | list[Result]:
        """What is in a path, PIL image, array or tensor; a list gives a list.

        `threshold` is the least score reported: the model's own by default, 0 for every candidate.
        """
        check_threshold(threshold)
        if isinstance(image, list | tuple):
            # Only files are shared out: an open PIL image may be in the list twice.
            files = all(isinstance(one, str | os.PathLike) for one in image)
            each: Any = each_of if files else map
            return list(each(partial(self.predict, threshold=threshold), image))
        found = self.candidates(image)
        return self.shortlist(found) if threshold is None else found.above(threshold)

    def shortlist(self, result: Result) -> Result:
        """The candidates that are reported when no threshold is given."""
        return result.above(self.threshold)

    def scan(
        self,
        image: ImageLike,
        classes: Sequence[str] | None = None,
        *,
        window: float | None = None,
        fine: bool = False,
    ) -> Scan:
        """The scores of every window, for all classes or some, with their pixel grid.

        For a classifier, `window` is the side of a window in the image's pixels, and `fine` takes
        the last subsampling at every offset.
        """
        names = tuple([classes] if isinstance(classes, str) else classes or self.classes)
        places, sweep = places_of(names, self.classes), self.sweep(image, window, fine)
        scores, (width, height) = gathered(sweep, places), image_size(image)
        return Scan(
            scores, sweep.x, sweep.y, sweep.window, names, width, height, image, self.value_range
        )

    def sweep(self, image: ImageLike, window: float | None, fine: bool) -> Sweep:
        raise InputError("this model scores chosen windows, not a grid of them, so it cannot scan")

    def evaluate(
        self,
        data: Data,
        split: str | None = None,
        progress: bool = False,
        metric: str | None = None,
    ) -> Any:
        """The task's figures on a labelled set, overall and for each class."""
        return self.judge(labelled(data, split, "eval"), progress, metric)[0]

    def judge(
        self, truth: LabelSet, progress: bool = False, metric: str | None = None
    ) -> tuple[Any, LabelSet, list[Result]]:
        """The figures, and what they come from: the labels as named here, and each result."""
        truth = self.scorable(truth, metric)
        notes = truth.notes
        if seen := sum(file_digest(image.path) in self.learnt_from for image in truth.images):
            notes += (f"The model learnt from {seen:,} of these images, which flatters its score.",)
        paths = [image.path for image in truth.images]
        with closing(each_of(self.candidates, paths)) as found:
            shown = tqdm(found, "Evaluating", len(paths), False, unit="image", disable=not progress)
            results = list(shown)
        scores = self.score(truth, results, metric)
        return replace(scores, notes=notes + scores.notes), truth, results

    def scorable(self, truth: LabelSet, metric: str | None = None) -> LabelSet:
        """The labels under this model's class names; refused, before any long work, if useless."""
        if metric not in (None, *self.metrics):
            raise InputError(f"metric {metric}: does not score a model that is made to {self.task}")
        if not any(truth.objects().values()):
            raise InputError(
                f"{truth.source}: no objects to score, other than difficult or crowd ones"
            )
        if set(truth.classes) & set(self.classes):
            return truth
        for ids in self.class_ids, range(len(self.classes)):  # as ImageNet's labels are given
            names = dict(zip(map(str, ids), self.classes, strict=True))
            if names.keys() >= set(truth.classes):
                first = truth.classes[0]
                return replace(
                    truth,
                    classes=tuple(names[name] for name in truth.classes),
                    lost={names[name]: count for name, count in truth.lost.items()},
                    notes=(*truth.notes, f"Matched classes by number: {first} is {names[first]}."),
                )
        known = some(self.classes, 8)
        raise InputError(f"{truth.source}: has none of the model's classes ({known})")

    def using(self, **options: Any) -> "Model[Any]":
        """The same model with other settings for prediction, such as `views` or `merge`."""
        if options.get("task") == self.task:
            del options["task"]
        for name in options:
            if name not in self.options:
                own = ", ".join(self.options)
                raise InputError(f"{name}: does not apply to this model, whose settings are {own}")
        return replace(self, **options)

    def combined_with(self, others: Sequence["Model[Any]"]) -> "Model[Result]":
        """One model that answers from all of them."""
        raise InputError(f"models that are made to {self.task} cannot be combined")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained safetensors file. An earlier one stays whole if this fails."""
        own, parts = self.stored()
        description = {
            "task": self.task,
            "recipe": self.recipe,
            "classes": self.classes,
            "class_ids": self.class_ids,
            "threshold": self.threshold,
            "value_range": self.value_range,
            "learnt_from": sorted(self.learnt_from),
        }
        write_model(path, description | own, parts)
