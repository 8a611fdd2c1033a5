"""One folder of images for each class. An image is one object that fills it."""

from functools import partial
from pathlib import Path

from sppnet.data.folders import files_in, find_images, folders_in, is_image
from sppnet.data.labels import Problem
from sppnet.data.locating import IMAGE_FOLDERS
from sppnet.data.sources import (
    WHOLE_IMAGE,
    RawImage,
    RawLabels,
    RawObject,
    Source,
    class_name,
)
from sppnet.data.splits import is_plain, split_of

FORMAT = "class folders"


def find(path: Path) -> list[Source]:
    """Any folder of folders fits, so this is the reading of last resort."""
    splits = [folder for folder in folders_in(path) if is_plain(folder.name)]
    parts = {folder: _classes_in(folder) for folder in splits}
    if not any(parts.values()):  # then `train` may be a class, beside `bus` and `car`
        parts = {path: _classes_in(path)} if len(splits) < 2 else {}
    if len({name for classes in parts.values() for name in classes}) < 2:
        return []
    return [
        Source(FORMAT, split_of(folder, path), folder, partial(_read, folder, classes))
        for folder, classes in parts.items()
        if classes
    ]


def _classes_in(folder: Path) -> dict[str, list[Path]]:
    children = folders_in(folder)
    if any(child.name.lower() in IMAGE_FOLDERS for child in children):
        return {}  # a detection set whose labels are missing
    classes: dict[str, list[Path]] = {}
    for child in children:
        if images := find_images(child):
            classes.setdefault(class_name(child.name), []).extend(images)
    return classes


def _read(folder: Path, classes: dict[str, list[Path]]) -> RawLabels:
    images = [
        RawImage(path, [RawObject(name, WHOLE_IMAGE)], relative=True)
        for name, paths in classes.items()
        for path in paths
    ]
    loose = filter(is_image, files_in(folder))
    problems = [Problem("Left out {} in no class folder", "image", path) for path in loose]
    return RawLabels(images, {name: name for name in classes}, boxed=False, problems=problems)
