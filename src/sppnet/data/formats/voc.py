"""PASCAL VOC: one XML file per image, with a devkit's split lists or as LabelImg saves them."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any
from xml.etree import ElementTree

from sppnet.data.folders import above, files_in, folders_in, in_full, is_image, stem_key, walk
from sppnet.data.formats.documents import read_xml
from sppnet.data.limits import IMAGE_BOXES, IMAGE_FILE_BYTES
from sppnet.data.pairing import Pair, Pairs, pair_by_split
from sppnet.data.sources import RawImage, RawLabels, RawObject, Source, class_name, is_set, number
from sppnet.data.text_files import head, read_lines
from sppnet.errors import InputError


def find(path: Path, files: Sequence[Path]) -> list[Source]:
    lists = [file for file in files if _is_split_list(file)]
    if not lists and path.is_dir() and in_full(path).name in ("Annotations", "JPEGImages"):
        lists = [f for f in files_in(above(path) / "ImageSets" / "Main") if _is_split_list(f)]
    if lists:
        return [Source("VOC", file.stem, file, partial(_read_list, file)) for file in lists]
    return [
        Source("VOC", split, path, partial(_read, pairs))
        for split, pairs in _pair(path, files).items()
    ]


def _pair(root: Path, files: Sequence[Path]) -> dict[str | None, Pairs]:
    def looks_like_labels(file: Path) -> bool:
        return re.search(rb"<annotation[\s>]", head(file)) is not None

    return pair_by_split(root, [f for f in files if f.suffix.lower() == ".xml"], looks_like_labels)


def _is_split_list(file: Path) -> bool:
    if file.suffix != ".txt" or in_full(file).parts[-3:-1] != ("ImageSets", "Main"):
        return False
    # Lists such as cat_train.txt flag every image with 1, 0 or -1, and aren't splits.
    lines = read_lines(file)
    per_class = "_" in file.stem and all(re.search(r"\s(-?1|0)$", line) for line in lines)
    return bool(lines) and not per_class and bool(_annotation_folders(file))


def _annotation_folders(split_list: Path) -> list[Path]:
    devkit = above(above(split_list.parent))
    return [folder for folder in folders_in(devkit) if folder.name.lower() == "annotations"]


def _read_list(file: Path) -> RawLabels:
    folder = _annotation_folders(file)[0]
    by_name = {
        stem_key(pair.label.relative_to(folder).with_suffix("").as_posix()): pair
        for group in _pair(folder, list(walk(folder))).values()
        for pair in group.pairs
    }
    listed = Pairs()
    for name in dict.fromkeys(read_lines(file)):
        bare = name.rpartition(".")[0] if is_image(Path(name)) else name
        if pair := by_name.get(stem_key(name)) or by_name.get(stem_key(bare)):
            listed.pairs.append(pair)
        else:
            listed.unlabelled.append(Path(name))
    return _read(listed)


def _read(group: Pairs) -> RawLabels:
    images = [_read_file(pair) for pair in group.pairs]
    names = sorted({found.name for image in images for found in image.objects})
    return RawLabels(
        images, {name: i for i, name in enumerate(names, 1)}, problems=group.problems()
    )


def _read_file(pair: Pair) -> RawImage:
    try:
        root = read_xml(
            pair.label, most_bytes=IMAGE_FILE_BYTES, box_tag="object", most_boxes=IMAGE_BOXES
        )
        if root.tag != "annotation":
            raise ValueError(f"it holds <{root.tag}>, not <annotation>")
        image = pair.image(PureWindowsPath(root.findtext("filename", "").strip()).name)
        image.size = number(root.findtext("size/width")), number(root.findtext("size/height"))
        image.objects = [_object(element) for element in root.findall("object")]
    except InputError as error:
        return pair.unusable(str(error))
    except ValueError as error:
        return pair.unusable(f"{pair.label}: not VOC labels: {error}")
    return image


def _object(element: ElementTree.Element) -> RawObject:
    (x0, x1), (y0, y1) = (
        half_open(*(number(element.findtext(f"bndbox/{axis}{end}")) for end in ("min", "max")))
        for axis in "xy"
    )
    name = class_name(element.findtext("name"))
    return RawObject(name, (x0, y0, x1, y1), is_set(element.findtext("difficult")))


def half_open(start: Any, end: Any) -> tuple[Any, Any]:
    """VOC counts pixels from 1. Equal ends are a stray click, and stay a box of no area."""
    return start - (start < end), end - (end < start)
