"""LabelMe: one JSON file per image, as LabelMe and AnyLabeling save them."""

import math
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

from sppnet.data.formats.documents import read_json
from sppnet.data.formats.shapes import Drawn, enclosing, gather
from sppnet.data.limits import IMAGE_BOXES, IMAGE_FILE_BYTES
from sppnet.data.pairing import Pair, Pairs, pair_by_split
from sppnet.data.sources import RawLabels, RawObject, Source, class_name, is_set, number
from sppnet.data.text_files import head
from sppnet.errors import InputError

_BOXLESS = ("point", "points", "line", "linestrip")
_NO_CLASS = ("__ignore__", "_background_")


def find(path: Path, files: Sequence[Path]) -> list[Source]:
    files = [file for file in files if file.suffix.lower() == ".json"]
    groups = pair_by_split(path, files, is_labelme) if any(map(is_labelme, files)) else {}
    return [
        Source("LabelMe", split, path, partial(_read, group)) for split, group in groups.items()
    ]


def is_labelme(file: Path) -> bool:
    return re.search(rb'"(shapes|imageData)"\s*:', head(file)) is not None


def _read(group: Pairs) -> RawLabels:
    return gather([_read_file(pair) for pair in group.pairs], group.problems())


def _read_file(pair: Pair) -> Drawn:
    try:
        document = read_json(
            pair.label, most_bytes=IMAGE_FILE_BYTES, box_key="points", most_boxes=IMAGE_BOXES
        )
        return _parse(document, pair)
    except InputError as error:
        problem = str(error)
    except KeyError as error:
        problem = f"{pair.label}: not LabelMe labels: an entry has no {error}"
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        problem = f"{pair.label}: not LabelMe labels: {error}"
    return Drawn(pair.unusable(problem))


def _parse(document: dict[str, Any], pair: Pair) -> Drawn:
    stated = PureWindowsPath(document.get("imagePath") or "")
    if not pair.images and (beside := pair.label.parent / stated.as_posix()).is_file():
        pair = Pair(pair.label, [beside])
    tags = [class_name(name) for name, on in (document.get("flags") or {}).items() if is_set(on)]
    drawn = Drawn(pair.image(stated.name), [tag for tag in tags if tag not in _NO_CLASS])
    drawn.image.size = number(document.get("imageWidth")), number(document.get("imageHeight"))

    objects: dict[object, RawObject] = {}
    for place, shape in enumerate(document["shapes"]):
        name, kind = class_name(shape["label"]), shape.get("shape_type") or "polygon"
        if kind in _BOXLESS or name in _NO_CLASS:
            drawn.boxless.append(f"{kind} of {name}")
            continue
        box = _box(kind, shape["points"])
        # Outlines in one group are the parts of an object that something else hides.
        is_part = kind != "rectangle" and shape.get("group_id") is not None
        key = (name, shape["group_id"]) if is_part else place
        if key in objects:
            box = enclosing([box, objects[key].box])
        flags = (shape.get("flags") or {}) | shape
        objects[key] = RawObject(name, box, is_set(flags.get("difficult")))
    drawn.image.objects = list(objects.values())
    return drawn


def _box(kind: str, points: list[list[Any]]) -> list[float]:
    xy = [(number(x), number(y)) for x, y in points]
    if kind == "circle" and len(xy) == 2:  # its centre, and a point on it
        (x, y), radius = xy[0], math.dist(*xy)
        return [x - radius, y - radius, x + radius, y + radius]
    return enclosing(xy)
