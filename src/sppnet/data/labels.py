"""The labelled images that every reader returns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

Id = int | str


@dataclass(frozen=True)
class Problem:
    """One thing that was repaired or left out. Those of one `sentence` share a note."""

    sentence: str  # with {} where their number goes, as in "Left out {} given twice"
    noun: str  # what is counted
    file: Path
    detail: str = ""


@dataclass(frozen=True, eq=False)
class LabelledImage:
    path: Path
    width: int
    height: int
    boxes: np.ndarray  # (K, 4) float32, half-open x0, y0, x1, y1 in upright pixels
    labels: np.ndarray  # (K,) int64, places in LabelSet.classes
    ignored: np.ndarray  # (K,) bool: difficult or crowd, so neither a hit nor a miss
    crowd: np.ndarray  # (K,) bool: a region of many objects
    id: Id  # as the label file has it, or else from the file's name


@dataclass(frozen=True, eq=False)
class LabelSet:
    images: tuple[LabelledImage, ...]
    classes: tuple[str, ...]
    class_ids: tuple[Id, ...]  # the label file's own ids for `classes`
    format: str
    source: Path
    notes: tuple[str, ...] = ()  # sentences: the split taken, what was repaired or left out
    damaged: tuple[str, ...] = ()  # "file: cause" for each image that could not be used
    # Objects per class in those images, in a set read for scoring, where they count as misses.
    lost: Mapping[str, int] = field(default_factory=dict)
    boxed: bool = True  # if not, the labels are classes of whole images, as boxes that fill them
    problems: tuple[Problem, ...] = ()  # one by one, what the notes abridge, but for `damaged`

    def objects(self) -> dict[str, int]:
        """How many objects each class has, lost ones included and ignored ones not."""
        found = Counter(c for image in self.images for c in image.labels[~image.ignored].tolist())
        return {name: found[c] + self.lost.get(name, 0) for c, name in enumerate(self.classes)}


def image_ids(paths: Sequence[Path]) -> list[Id]:
    """Ids for images that no label file numbers: the stem, or the path where stems collide."""
    stems: list[Id] = [int(path.stem) if path.stem.isdecimal() else path.stem for path in paths]
    uses = Counter(stems)
    return [
        stem if uses[stem] == 1 else path.as_posix()
        for stem, path in zip(stems, paths, strict=True)
    ]
