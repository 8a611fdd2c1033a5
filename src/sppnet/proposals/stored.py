"""Proposals in a file: JSON Lines, one {"image", "width", "height", "boxes"} for each image."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sppnet.data import image_size
from sppnet.data.namesakes import last_part, likeliest
from sppnet.data.text_files import read_text
from sppnet.data.wording import some
from sppnet.errors import InputError


@dataclass(frozen=True, eq=False)
class _Entry:
    image: Path
    resolved: str
    size: tuple[int, int]
    boxes: np.ndarray


class StoredProposals:
    """Stands in for `propose`: called with an image's path, it gives that image's (K, 4) boxes."""

    def __init__(self, source: Path, entries: Iterable[_Entry]) -> None:
        self.source = source
        self._by_path: dict[str, _Entry] = {}
        self._by_name: dict[str, list[_Entry]] = defaultdict(list)
        for entry in entries:
            first = self._by_path.setdefault(entry.resolved, entry)
            if not np.array_equal(first.boxes, entry.boxes):
                raise InputError(f"{source}: lists {entry.image} twice, with different boxes")
            if first is entry or first.image.name != entry.image.name:
                self._by_name[last_part(entry.image)].append(entry)

    def __call__(self, image: str | os.PathLike[str]) -> np.ndarray:
        if not isinstance(image, str | os.PathLike):
            raise InputError(f"{self.source}: stored proposals need the image's path, not pixels")
        size = image_size(image)
        entry = self._by_path.get(os.path.realpath(image)) or self._moved(Path(image))
        if entry.size != size:
            now, then = ("x".join(map(str, sides)) for sides in (size, entry.size))
            raise InputError(
                f"{image}: is {now}, but its proposals in {self.source} are for {then}"
            )
        return entry.boxes.copy()

    def _moved(self, image: Path) -> _Entry:
        entries = self._by_name.get(image.name, [])
        best = [entries[i] for i in likeliest(image, [one.image for one in entries], self.source)]
        if len(best) > 1:
            names = some(entry.image for entry in best)
            raise InputError(f"{image}: could be any of {names} in {self.source}")
        if not best:
            raise InputError(f"{image}: has no proposals in {self.source}")
        return best[0]


def read_proposals(path: str | os.PathLike[str]) -> StoredProposals:
    """Read what `sppnet propose` wrote, or the same from any other method."""
    source, entries = Path(path), []
    for number, line in enumerate(read_text(source).split("\n"), 1):
        if line.strip():
            try:
                entries.append(_entry(json.loads(line)))
            except json.JSONDecodeError as error:
                raise InputError(f"{source}: line {number} is not JSON: {error.msg}") from error
            except (KeyError, TypeError, ValueError, OverflowError) as error:
                raise InputError(
                    f'{source}: line {number} needs "image", "width", "height" and "boxes", '
                    "a list of [x0, y0, x1, y1] in pixels with x0 < x1 and y0 < y1"
                ) from error
    if not entries:
        raise InputError(f"{source}: holds no proposals")
    return StoredProposals(source, entries)


def proposals_line(image: str, size: tuple[int, int], boxes: np.ndarray) -> str:
    """One line of the file, for boxes in whole pixels."""
    rows = boxes.astype(int).tolist()
    line = {"image": image, "width": size[0], "height": size[1], "boxes": rows}
    return json.dumps(line, ensure_ascii=False)


def _entry(line: dict) -> _Entry:
    image, size = Path(line["image"]), (int(line["width"]), int(line["height"]))
    boxes = np.array(line["boxes"], np.float32).reshape(len(line["boxes"]), 4)
    ordered = np.isfinite(boxes).all() and (boxes[:, :2] < boxes[:, 2:]).all()
    fractions = 0 < boxes.max(initial=0) <= 1 < min(size)
    if fractions or not ordered or not image.name:
        raise ValueError("not an image's boxes")
    boxes = boxes.clip(0, np.array(size * 2, np.float32))
    inside = (boxes[:, :2] < boxes[:, 2:]).all(1)
    return _Entry(image, os.path.realpath(image), size, boxes[inside])
