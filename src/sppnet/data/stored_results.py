"""Reading detections back from a file, to score them against labels."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sppnet.data.folders import in_full
from sppnet.data.formats.coco import id_key
from sppnet.data.labels import LabelledImage, LabelSet
from sppnet.data.namesakes import last_part, likeliest
from sppnet.data.results import Detections
from sppnet.data.sources import class_name
from sppnet.data.text_files import read_text
from sppnet.data.wording import counted, some
from sppnet.errors import InputError

Row = tuple[str, float, list[float]]  # class name, score, x0 y0 x1 y1

_NOT_SPACE = re.compile(r"\S")


def read_results(path: str | os.PathLike[str], truth: LabelSet) -> list[Detections]:
    """The detections in each of `truth.images`.

    The file is JSON Lines as `sppnet predict` writes them, a COCO results list under the labels'
    ids, or a whole COCO file whose annotations have scores. A file that is about other images, or
    uses other ids, is refused.
    """
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path}: is a folder; results must be one COCO or JSON Lines file")
    values = _json_values(path)
    try:
        if len(values) == 1 and isinstance(values[0], list):
            rows = _from_coco_list(values[0], truth)
        elif len(values) == 1 and "annotations" in values[0]:
            rows = _from_coco_file(values[0], truth, path)
        else:
            rows = _from_lines(values, truth, path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except KeyError as error:
        raise InputError(f"{path}: not detection results: an entry has no {error}") from error
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{path}: not detection results: {error}") from error
    classes = tuple(sorted({name for found in rows for name, _, _ in found}))
    return [_detections(*pair, classes) for pair in zip(truth.images, rows, strict=True)]


def _json_values(path: Path) -> list[Any]:
    """The one document in a file, or the one on each line."""
    text, decoder, values, end = read_text(path), json.JSONDecoder(), [], 0
    try:
        while start := _NOT_SPACE.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON or JSON Lines: {error}") from error
    if not values:
        raise InputError(f"{path}: the file is empty")
    return values


def _from_coco_list(entries: list[Any], truth: LabelSet) -> list[list[Row]]:
    names = {id_key(own): name for own, name in zip(truth.class_ids, truth.classes, strict=True)}
    places = {id_key(image.id): place for place, image in enumerate(truth.images)}
    # VOC's 000005.jpg has the id 5, which other tools write as "000005".
    stems = {i.path.stem: places[id_key(i.id)] for i in truth.images if _named_by_id(i)}
    places = stems | places
    by_image = _coco_rows(entries, names, truth.source)
    unknown = [key for key in by_image if key not in places]
    if len(unknown) > len(truth.damaged):  # whose ids the labels no longer hold
        raise InputError(f"{truth.source} has no image with the id {some(unknown)}")
    rows: list[list[Row]] = [[] for _ in truth.images]
    for key in by_image.keys() & places.keys():
        rows[places[key]] += by_image[key]
    return rows


def _named_by_id(image: LabelledImage) -> bool:
    return image.path.stem.isdecimal() and int(image.path.stem) == image.id


def _from_coco_file(document: dict[str, Any], truth: LabelSet, file: Path) -> list[list[Row]]:
    """Its ids are its own, so images and classes match by name."""
    names = {id_key(entry["id"]): class_name(entry["name"]) for entry in document["categories"]}
    by_image = _coco_rows(document["annotations"], names, "it")
    images = document["images"]
    if unknown := by_image.keys() - {id_key(entry["id"]) for entry in images}:
        raise InputError(f"it has no image with the id {some(sorted(unknown))}")
    paired = _paired(images, "file_name", truth, file)
    return [by_image.get(id_key(entry["id"]), []) for entry in paired]


def _coco_rows(entries: list[Any], names: dict[str, str], owner: object) -> dict[str, list[Row]]:
    by_image = defaultdict(list)
    for entry in entries:
        if (category := id_key(entry["category_id"])) not in names:
            raise InputError(f"{owner} has no class with the id {category}, only {some(names, 8)}")
        x, y, width, height = map(float, entry["bbox"])
        row = _row(names[category], entry["score"], [x, y, x + width, y + height])
        by_image[id_key(entry["image_id"])].append(row)
    return by_image


def _from_lines(lines: list[Any], truth: LabelSet, file: Path) -> list[list[Row]]:
    return [
        [_row(class_name(one["label"]), one["score"], one["box"]) for one in line["detections"]]
        for line in _paired(lines, "image", truth, file)
    ]


def _row(name: str, score: Any, box: Sequence[Any]) -> Row:
    x0, y0, x1, y1 = corners = list(map(float, box))
    if not (np.isfinite([float(score), *corners]).all() and x0 <= x1 and y0 <= y1):
        raise InputError(f"the box {corners} with score {score} is inverted or not finite")
    return name, float(score), corners


def _paired(entries: list[Any], key: str, truth: LabelSet, file: Path) -> list[Any]:
    """The entry of each labelled image. There may be others, as from a run over a whole folder."""
    by_name, by_file = defaultdict(list), defaultdict(list)
    for entry in entries:
        by_name[last_part(entry[key])].append(entry)
        by_file[in_full(Path(entry[key]))].append(entry)

    def moved(image: Path) -> list[Any]:
        namesakes = by_name[image.name]
        return [namesakes[i] for i in likeliest(image, [one[key] for one in namesakes], file)]

    choices = [by_file[in_full(image.path)] or moved(image.path) for image in truth.images]
    if missing := [i.path.name for i, own in zip(truth.images, choices, strict=True) if not own]:
        images = counted(len(missing), "labelled image")
        raise InputError(f"has no entry for {images}: {some(missing)}")
    taken = set()
    for image, (entry, *rivals) in zip(truth.images, choices, strict=True):
        if rivals or entry[key] in taken:
            raise InputError(f"cannot tell which entry is that of {image.path}")
        taken.add(entry[key])
        size = entry.get("width", image.width), entry.get("height", image.height)
        if tuple(map(float, size)) != (image.width, image.height):
            real = f"{image.width}x{image.height}"
            raise InputError(f"its boxes are for {size[0]}x{size[1]}, but {image.path} is {real}")
    return [own[0] for own in choices]


def _detections(image: LabelledImage, rows: list[Row], classes: tuple[str, ...]) -> Detections:
    rows = sorted(rows, key=lambda row: -row[1])
    names, scores, boxes = ([row[column] for row in rows] for column in range(3))
    arrays = np.array(boxes, np.float32).reshape(-1, 4), np.array(scores), np.array(names, str)
    return Detections(*arrays, classes, image.width, image.height, image.path)
