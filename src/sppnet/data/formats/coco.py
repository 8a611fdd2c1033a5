"""COCO: one JSON file for a whole split."""

import codecs
import math
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sppnet.data.formats.documents import read_json
from sppnet.data.formats.labelme import is_labelme
from sppnet.data.labels import Id, Problem
from sppnet.data.limits import SET_BOXES, SET_FILE_BYTES
from sppnet.data.locating import locate_images
from sppnet.data.sources import RawLabels, RawObject, Source, class_name, is_set, number
from sppnet.data.splits import split_of_file
from sppnet.data.text_files import head
from sppnet.errors import InputError

_COCO_LIST = re.compile(rb'"(images|annotations)"\s*:\s*\[\s*\{')
_STRAY = "Left out {} of images that the file doesn't list"
_BYTES_SEARCHED = 64 * 10**6


def find(path: Path, files: Sequence[Path]) -> list[Source]:
    sources = []
    for file in files:
        if file.suffix.lower() == ".json" and (
            (file == path and not is_labelme(file)) or _is_coco(file)
        ):
            split = split_of_file(file, path)
            sources.append(Source("COCO", split, file, partial(_read, file, split)))
    return sources


def _is_coco(file: Path) -> bool:
    """Judged without parsing, so that a damaged file is reported and not quietly passed over."""
    opening = head(file).removeprefix(codecs.BOM_UTF8).lstrip()
    if opening.startswith(b"[") or file.name.startswith("captions_"):
        return False
    return bool(_COCO_LIST.search(opening) or _COCO_LIST.search(head(file, _BYTES_SEARCHED)))


def _read(file: Path, split: str | None) -> RawLabels:
    document = read_json(file, most_bytes=SET_FILE_BYTES, box_key="bbox", most_boxes=SET_BOXES)
    for key in ("images", "categories"):
        if not isinstance(document, dict) or not isinstance(document.get(key), list):
            raise InputError(f"{file}: not COCO labels: it has no {key!r} list")
    try:
        return _parse(document, file, split)
    except KeyError as error:
        raise InputError(f"{file}: not COCO labels: an entry has no {error}") from error
    except InputError:
        raise
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{file}: not COCO labels: {error}") from error


def _parse(document: dict[str, Any], file: Path, split: str | None) -> RawLabels:
    entries = _by_id(document["images"], "images", file)
    categories = _by_id(document["categories"], "categories", file)
    names = {key: class_name(entry["name"]) for key, entry in categories.items()}
    file_names = [entry["file_name"] for entry in entries.values()]
    images = dict(zip(entries, locate_images(file_names, file, split), strict=True))
    for key, entry in entries.items():
        images[key].id = entry["id"]
        images[key].size = number(entry.get("width")), number(entry.get("height"))

    used, strays = set(), []
    for annotation in document.get("annotations", []):
        image = images.get(id_key(annotation["image_id"]))
        category = id_key(annotation["category_id"])
        if image is None:
            strays.append(Problem(_STRAY, "box", file, f"image id {annotation['image_id']}"))
        elif category not in categories:
            image.problem = f"{image.path}: {file.name} has no category with the id {category}"
        else:
            used.add(category)
            image.objects.append(_object(annotation, names[category]))

    class_ids: dict[str, Id] = {}
    for key, entry in categories.items():
        # Roboflow lists an unused parent category, at times under the name of a real one.
        if names[key] not in class_ids or key in used:
            class_ids[names[key]] = entry["id"]
    return RawLabels(list(images.values()), class_ids, problems=strays)


def _by_id(entries: list[dict[str, Any]], kind: str, file: Path) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for entry in entries:
        if found.setdefault(id_key(entry["id"]), entry) != entry:
            raise InputError(f"{file}: two {kind} have the id {entry['id']}")
    return found


def id_key(identifier: Any) -> str:
    """The same for 7, 7.0 and "7", which scripts mix within one file."""
    return str(identifier).removesuffix(".0") if isinstance(identifier, float) else str(identifier)


def _object(annotation: dict[str, Any], name: str) -> RawObject:
    try:
        x, y, width, height = map(float, annotation["bbox"])
    except (KeyError, TypeError, ValueError):
        x = y = width = height = math.nan
    difficult = is_set(annotation.get("difficult")) or is_set(annotation.get("ignore"))
    box = (x, y, x + width, y + height)
    return RawObject(name, box, difficult, is_set(annotation.get("iscrowd")))
