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
from sppnet.data.splits import HELD_OUT, is_plain, role, split_of

FORMAT = "class folders"

Classes = dict[str, list[Path]]


def find(path: Path) -> list[Source]:
    """Any folder of folders fits, so this is the reading of last resort."""
    folders = folders_in(path)
    paired = [f for f in folders if split_of(f, f) == f.name]  # `training_set` and `test_set`
    splits = [f for f in folders if is_plain(f.name) or (f in paired and len(paired) > 1)]
    parts = [(split_of(folder, path), folder, _classes_in(folder)) for folder in splits]
    if not any(classes for *_, classes in parts):  # then `train` may be a class, beside `bus`
        parts = _split_within(path) if len(splits) < 2 or len(folders) > len(splits) else []
    if len({name for *_, classes in parts for name in classes}) < 2:
        return []
    return [
        Source(FORMAT, split, folder, partial(_read, folder, classes))
        for split, folder, classes in parts
        if classes
    ]


def _is_held_out(name: str) -> bool:
    return is_plain(name) and role(name) in HELD_OUT


def _split_within(path: Path) -> list[tuple[str | None, Path, Classes]]:
    """The classes in a folder. Each may have a `test` or `val` folder of its own."""
    parts: dict[str, Classes] = {"train": {}}
    for name, images in _classes_in(path).items():
        for image in images:
            inner = filter(_is_held_out, image.parent.relative_to(path).parts)
            parts.setdefault(next(inner, "train"), {}).setdefault(name, []).append(image)
    if len(parts) == 1:
        return [(split_of(path, path), path, parts["train"])]
    return [(split, path, classes) for split, classes in parts.items()]


def _classes_in(folder: Path) -> Classes:
    children = folders_in(folder)
    if any(child.name.lower() in IMAGE_FOLDERS for child in children):
        return {}  # a detection set whose labels are missing
    classes: Classes = {}
    for child in children:
        if not _is_held_out(child.name) and (images := find_images(child)):
            classes.setdefault(class_name(child.name), []).extend(images)
    return classes


def _read(folder: Path, classes: Classes) -> RawLabels:
    images = [
        RawImage(path, [RawObject(name, WHOLE_IMAGE)], relative=True)
        for name, paths in classes.items()
        for path in paths
    ]
    loose = list(filter(is_image, files_in(folder)))
    loose += [path for f in folders_in(folder) if _is_held_out(f.name) for path in find_images(f)]
    problems = [Problem("Left out {} in no class folder", "image", path) for path in loose]
    return RawLabels(images, {name: name for name in classes}, boxed=False, problems=problems)
