"""CVAT: one XML file for a task or project, of images or of a video's frames."""

import math
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from sppnet.data.formats.documents import read_xml
from sppnet.data.formats.shapes import Drawn, enclosing, gather
from sppnet.data.limits import SET_BOXES, SET_FILE_BYTES
from sppnet.data.locating import locate_images
from sppnet.data.sources import RawLabels, RawObject, Source, class_name, is_set, number
from sppnet.data.splits import role, split_of_file
from sppnet.data.text_files import head

_ROOT = re.compile(rb"<annotations[\s>]")


def find(path: Path, files: Sequence[Path]) -> list[Source]:
    sources = []
    for file in files:
        if file.suffix.lower() == ".xml" and _ROOT.search(head(file).replace(b"\0", b"")):
            subsets: dict[str | None, list[Element]] = {}
            whole = split_of_file(file, path)
            for image in _images(file):
                subset = image.get("subset")
                subsets.setdefault(subset if role(subset) else whole, []).append(image)
            sources += [
                Source("CVAT", split, file, partial(_read, file, split, images))
                for split, images in subsets.items()
            ]
    return sources


def _images(file: Path) -> list[Element]:
    """The file's <image> elements, and one more for each frame that a track passes through."""
    root = read_xml(file, most_bytes=SET_FILE_BYTES, box_tag="box", most_boxes=SET_BOXES)
    frames: dict[tuple[str, str], Element] = {}
    for track in root.findall("track"):
        for shape in track:
            if "frame" in shape.attrib and not is_set(shape.get("outside")):
                name, subset = f"frame_{shape.attrib['frame']:0>6}", track.get("subset", "")
                shape.set("label", track.get("label", ""))
                frame = Element("image", name=name, subset=subset)
                frames.setdefault((subset, name), frame).append(shape)
    return [*root.findall("image"), *frames.values()]


def _read(file: Path, split: str | None, elements: list[Element]) -> RawLabels:
    # A project keeps each subset's images in a folder of that name.
    names = ["/".join(filter(None, (e.get("subset"), e.get("name")))) for e in elements]
    drawn = [Drawn(image) for image in locate_images(names, file, split, loosely=True)]
    for found, element in zip(drawn, elements, strict=True):
        found.image.size = number(element.get("width")), number(element.get("height"))
        try:
            for shape in element:
                _add(found, shape)
        except ValueError as error:
            found.image.problem = f"{file}: in {element.get('name')}: {error}"
    return gather(drawn)


def _add(drawn: Drawn, shape: Element) -> None:
    name = class_name(shape.get("label"))
    if shape.tag == "tag":
        drawn.tags.append(name)
    elif box := _box(shape):
        flags = {a.get("name", "").lower() for a in shape.findall("attribute") if is_set(a.text)}
        crowd = bool(flags & {"iscrowd", "is_crowd"})
        drawn.image.objects.append(RawObject(name, box, "difficult" in flags, crowd))
    else:
        drawn.boxless.append(f"{shape.tag} of {name}")


def _box(shape: Element) -> list[float] | None:
    def values(*keys: str) -> list[float]:
        return [number(shape.get(key)) for key in keys]

    angle = math.radians(number(shape.get("rotation") or 0))
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    match shape.tag:
        case "polygon":
            return enclosing(list(map(number, re.split("[,;]", shape.get("points", ",")))))
        case "mask":
            x, y, width, height = values("left", "top", "width", "height")
            return [x, y, x + width, y + height]
        case "box" if not angle:
            return values("xtl", "ytl", "xbr", "ybr")
        case "box":
            x0, y0, x1, y1 = values("xtl", "ytl", "xbr", "ybr")
            x, y, rx, ry = (x0 + x1) / 2, (y0 + y1) / 2, abs(x1 - x0) / 2, abs(y1 - y0) / 2
            rx, ry = rx * cos + ry * sin, rx * sin + ry * cos
        case "ellipse":
            x, y, rx, ry = values("cx", "cy", "rx", "ry")
            rx, ry = math.hypot(rx * cos, ry * sin), math.hypot(rx * sin, ry * cos)
        case _:
            return None
    return [x - rx, y - ry, x + rx, y + ry]
