"""What a format hands over: the sets of labels it sees, and their contents before any repair."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sppnet.data.labels import Id, Problem

WHOLE_IMAGE = (0, 0, 1, 1)  # the relative box of a class that was given without one
_UNSEEN = re.compile("[\0-\x1f\x7f-\x9f\u200b\ufeff]")


@dataclass(frozen=True)
class RawObject:
    name: str
    box: Sequence[float]  # half-open x0, y0, x1, y1
    difficult: bool = False
    crowd: bool = False


@dataclass
class RawImage:
    path: Path
    objects: list[RawObject] = field(default_factory=list)
    size: tuple[float, float] | None = None  # as the label file states it
    relative: bool = False  # whether boxes are fractions of the image, not pixels
    id: Id | None = None
    problem: str | None = None  # "file: cause", if the image cannot be used


@dataclass(frozen=True)
class RawLabels:
    images: list[RawImage]
    class_ids: dict[str, Id]
    notes: list[str] = field(default_factory=list)
    boxed: bool = True
    problems: list[Problem] = field(default_factory=list)


@dataclass(frozen=True)
class Source:
    """One way to read a path: one split in one format."""

    format: str
    split: str | None  # None for labels that aren't split
    path: Path
    read: Callable[[], RawLabels]

    def __str__(self) -> str:
        return f"{self.split or 'unsplit'} ({self.format}, {self.path})"


Finder = Callable[[Path, Sequence[Path]], list[Source]]  # given a path and the files below it


def class_name(written: object) -> str:
    """One spelling for names that look the same, whatever their spaces and accents are made of."""
    name = " ".join(_UNSEEN.sub(" ", unicodedata.normalize("NFC", str(written))).split())
    if written is None or not name:
        raise ValueError("a class has no name")
    return name


def numbered_classes(images: Iterable[RawImage]) -> dict[str, Id]:
    """Ids for a format that has none: from 1 in order of name, unless the names are numbers."""
    names = sorted({found.name for image in images for found in image.objects})
    if all(re.fullmatch(r"0|[1-9][0-9]{0,17}", name) for name in names):
        return {name: int(name) for name in sorted(names, key=int)}
    return {name: place for place, name in enumerate(names, 1)}


def number(written: object) -> float:
    """NaN for what is missing or isn't a number, which the repairs then deal with."""
    try:
        return float(str(written))
    except ValueError:
        return math.nan


def is_set(flag: object) -> bool:
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")
