"""Checking labels against their images, and mending them, in the same way for every format."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sppnet.data.images import inspect_image
from sppnet.data.labels import Id, LabelledImage, LabelSet, Problem, image_ids
from sppnet.data.limits import IMAGE_BOXES, SET_BOXES, check_boxes
from sppnet.data.sources import RawImage, RawLabels, Source
from sppnet.data.wording import counted, problem_notes
from sppnet.errors import InputError

_SLACK = 1.0  # pixels of overhang that come from rounding, or from counting from 0 in VOC
_DAMAGED_NAMED = 20


@dataclass(frozen=True)
class _Inspected:
    raw: RawImage
    size: tuple[int, int]
    orientation: int

    @property
    def boxes(self) -> np.ndarray:
        return np.array([found.box for found in self.raw.objects], float).reshape(-1, 4)

    @property
    def other_size(self) -> tuple[float, float] | None:
        """The size that the label file states, if it states one that isn't the image's."""
        stated = self.raw.size
        return (
            stated if stated and stated[0] > 0 and stated[1] > 0 and stated != self.size else None
        )

    @property
    def scale(self) -> np.ndarray | None:
        """From the stated size to the image's, if they differ but have the same shape."""
        if not self.other_size:
            return None
        scale = np.divide(self.size, self.other_size)
        return np.tile(scale, 2) if abs(scale[0] - scale[1]) < 0.02 * scale[1] else None


def repair(raw: RawLabels, source: Source, *, scoring: bool) -> LabelSet:
    for entry in raw.images:
        check_boxes(len(entry.objects), IMAGE_BOXES, entry.path)
    check_boxes(sum(len(entry.objects) for entry in raw.images), SET_BOXES, source.path)
    with ThreadPoolExecutor() as pool:
        usable = [image for image in pool.map(_inspect, raw.images) if image]
    # A stated size may just be wrong. Boxes far outside show that the images were shrunk.
    shrunk = any(
        image.scale is not None and (image.boxes > 1.1 * np.tile(image.size, 2)).any()
        for image in usable
    )
    places = {name: place for place, name in enumerate(raw.class_ids)}
    repairs = list(_spelt_alike(raw.class_ids, source.path))
    images = tuple(
        _mend(image, _in_pixels(image, shrunk, repairs), places, fallback_id, repairs)
        for image, fallback_id in zip(usable, image_ids([i.raw.path for i in usable]), strict=True)
    )

    damaged = [image.problem for image in raw.images if image.problem]
    notes = [*raw.notes, *problem_notes(raw.problems)]
    notes += [f"Left out {problem}." for problem in damaged[:_DAMAGED_NAMED]]
    if len(damaged) > _DAMAGED_NAMED:
        notes.append(f"Left out {counted(len(damaged), 'image')} in all that could not be used.")
    notes += problem_notes(repairs)
    lost = Counter(
        found.name
        for image in raw.images
        for found in image.objects
        if scoring and image.problem and not (found.difficult or found.crowd)
    )
    if lost:
        notes.append(f"Counted {counted(lost.total(), 'object')} in those images as missed.")
    classes, ids = tuple(raw.class_ids), tuple(raw.class_ids.values())
    found = LabelSet(images, classes, ids, source.format, source.path, boxed=raw.boxed)
    found = replace(found, problems=(*raw.problems, *repairs))
    return replace(found, notes=tuple(notes), damaged=tuple(damaged), lost=dict(lost))


def _spelt_alike(classes: Iterable[str], file: Path) -> Iterator[Problem]:
    """`Cat` beside `cat` may be a slip, but `A` beside `a` is not, so they stay apart."""
    spellings: dict[str, str] = {}
    for name in classes:
        first = spellings.setdefault(re.sub(r"[ _-]", "", name.casefold()), name)
        if first != name and len(name) > 2:
            yield Problem(f"Kept {{}} spelt like {first} apart from it", "class", file, name)


def _inspect(raw: RawImage) -> _Inspected | None:
    if raw.problem:
        return None
    try:
        image = _Inspected(raw, *inspect_image(raw.path))
    except InputError as error:
        raw.problem = str(error)
        return None
    if raw.objects and image.other_size == image.size[::-1] and image.orientation < 5:
        raw.problem = (
            f"{raw.path}: its labels are for a picture with width and height swapped, "
            "and no EXIF orientation says which way it was turned"
        )
        return None
    return image


def _in_pixels(image: _Inspected, shrunk: bool, repairs: list[Problem]) -> np.ndarray:
    """The boxes, in the upright image's pixels."""
    boxes, sentence = image.boxes, "Trusted {} over the size stated in the labels"
    if image.raw.relative:
        return boxes * np.tile(image.size, 2)
    if not image.other_size or not len(boxes):
        return boxes
    if image.other_size == image.size[::-1]:
        boxes, sentence = _turn(boxes, image), "Turned the boxes of {} labelled sideways"
    elif shrunk and image.scale is not None:
        boxes, sentence = boxes * image.scale, "Scaled the boxes of {} resized after labelling"
    sizes = "stated {:g}x{:g}, is {}x{}".format(*image.other_size, *image.size)
    repairs.append(Problem(sentence, "image", image.raw.path, sizes))
    return boxes


def _turn(boxes: np.ndarray, image: _Inspected) -> np.ndarray:
    """From stored to upright pixels, for the EXIF orientations 5 to 8."""
    y0, x0, y1, x1 = boxes.T
    if image.orientation in (6, 7):
        x0, x1 = image.size[0] - x1, image.size[0] - x0
    if image.orientation in (7, 8):
        y0, y1 = image.size[1] - y1, image.size[1] - y0
    return np.stack([x0, y0, x1, y1], axis=1)


def _mend(
    image: _Inspected,
    boxes: np.ndarray,
    places: dict[str, int],
    fallback_id: Id,
    repairs: list[Problem],
) -> LabelledImage:
    raw = image.raw
    keep = np.ones(len(boxes), bool)

    def note(sentence: str, which: np.ndarray, *, drop: bool = False) -> None:
        for place in np.flatnonzero(which & keep):
            found = raw.objects[place]
            detail = "{} at {:g}, {:g}, {:g}, {:g}".format(found.name, *found.box)
            repairs.append(Problem(sentence, "box", raw.path, detail))
        if drop:
            keep[which] = False

    labels = np.array([places[found.name] for found in raw.objects], np.int64)
    crowd = np.array([found.crowd for found in raw.objects], bool)
    ignored = crowd | np.array([found.difficult for found in raw.objects], bool)

    note("Left out {} without four coordinates", ~np.isfinite(boxes).all(axis=1), drop=True)
    boxes = np.where(keep[:, None], boxes, 0)
    ordered = np.sort(boxes.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    clipped = ordered.clip(0, np.tile(image.size, 2))
    sides = clipped[:, 2:] - clipped[:, :2]
    empty = (sides.min(axis=1) < 0.01) | (sides.max(axis=1) < 1)
    note("Left out {} with no area inside the image", empty, drop=True)
    repeated = np.ones(len(boxes), bool)
    rows = np.column_stack([clipped.round(2), labels, ignored])
    repeated[np.unique(rows, axis=0, return_index=True)[1]] = False
    note("Left out {} given twice", repeated, drop=True)
    note("Swapped the corners of {} given in reverse", (ordered != boxes).any(axis=1))
    note("Clipped {} to the image", (abs(clipped - ordered) > _SLACK).any(axis=1))

    return LabelledImage(
        raw.path,
        *image.size,
        clipped[keep].astype(np.float32),
        labels[keep],
        ignored[keep],
        crowd[keep],
        fallback_id if raw.id is None else raw.id,
    )
