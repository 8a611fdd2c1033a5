"""YOLO: one text file per image, with splits from a YAML file, list files or folders."""

import re
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from sppnet.data.folders import IMAGE_SUFFIXES, files_in, find_images
from sppnet.data.formats.yolo_config import Config, find_config, is_config, read_config
from sppnet.data.locating import locate_images
from sppnet.data.pairing import Pairs, label_folders_for, pair_by_split, stem_key
from sppnet.data.sources import (
    RawImage,
    RawLabels,
    RawObject,
    Source,
    counted,
    head,
    read_lines,
    read_text,
)
from sppnet.data.splits import role
from sppnet.errors import InputError

_ROW = re.compile(rb"^\W*\d+(\.0*)?([ \t,;]+[-+.\deE]+){4}")


def find(path: Path, files: Sequence[Path]) -> list[Source]:
    configs = [read_config(file) for file in files if is_config(file, named=file == path)]
    sources = [
        Source("YOLO", split, config.path, partial(_read_entries, config, split))
        for config in configs
        for split in config.splits
    ]
    if sources:
        return sources
    texts = [file for file in files if file.suffix.lower() == ".txt"]
    lists = [file for file in texts if (file == path or role(file.stem)) and _is_image_list(file)]
    sources = [Source("YOLO", file.stem, file, partial(_read_list, file)) for file in lists]
    if any(role(source.split) in ("train", "trainval") for source in sources):
        return sources
    groups = pair_by_split(path, [f for f in texts if f not in lists], _looks_like_labels)
    return sources + [
        Source("YOLO", split, path, partial(_read_pairs, group)) for split, group in groups.items()
    ]


def _is_image_list(file: Path) -> bool:
    first = b"".join(head(file).lower().strip().splitlines()[:1]).strip()
    return first.endswith(tuple(suffix.encode() for suffix in IMAGE_SUFFIXES))


def _looks_like_labels(file: Path) -> bool:
    return _ROW.match(head(file)) is not None


def _read_pairs(group: Pairs) -> RawLabels:
    config = find_config(group.pairs[0].label.parent)
    return _read([(pair.image(), pair.label) for pair in group.pairs], config, group.notes())


def _read_list(file: Path) -> RawLabels:
    labelled = _with_label_files(locate_images(read_lines(file), file, file.stem), file)
    folder = next(label.parent for _, label in labelled if label)
    return _read(labelled, find_config(folder, file.parent), [])


def _read_entries(config: Config, split: str) -> RawLabels:
    images = []
    for entry in config.entries(split):
        if entry.is_dir():
            images += [RawImage(path) for path in find_images(entry)]
        else:
            images += locate_images(read_lines(entry), entry, split)
    return _read(_with_label_files(images, config.path), config, list(config.notes))


def _with_label_files(images: list[RawImage], listing: Path) -> list[tuple[RawImage, Path | None]]:
    """Images that are named as part of the set: one without a label file is background."""

    @cache
    def labels_for(folder: Path) -> dict[str, Path]:
        places = (folder, *label_folders_for(folder))
        texts = (file for place in places for file in files_in(place))
        return {stem_key(file.stem): file for file in texts if file.suffix.lower() == ".txt"}

    labelled = [(i, labels_for(i.path.parent).get(stem_key(i.path.stem))) for i in images]
    if not any(label for _, label in labelled):
        problem = next((image.problem for image in images if image.problem), None)
        raise InputError(
            problem or f"{listing}: no label files beside its images or in a `labels` folder"
        )
    return labelled


def _read(
    labelled: list[tuple[RawImage, Path | None]], config: Config | None, notes: list[str]
) -> RawLabels:
    for image, label in labelled:
        image.relative = True
        try:
            image.objects = _read_file(label, config) if label else []
        except InputError as error:
            image.problem = str(error)
    images = [image for image, _ in labelled]
    if bare := sum(label is None and not image.problem for image, label in labelled):
        notes.append(f"Took {counted(bare, 'listed image')} with no label file as background.")
    if config:
        names = config.names
    else:
        names = {int(found.name): found.name for image in images for found in image.objects}
        notes.append("Found no class names (data.yaml or classes.txt), so classes are numbers.")
    return RawLabels(images, {name: index for index, name in sorted(names.items())}, notes)


def _read_file(file: Path, config: Config | None) -> list[RawObject]:
    objects = []
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if fields := line.split():
            try:
                objects.append(_object(fields, config))
            except ValueError as error:
                raise InputError(f"{file}: line {number}: {error}") from error
    return objects


def _object(fields: list[str], config: Config | None) -> RawObject:
    try:
        index, *values = map(float, fields)
    except ValueError:
        index, values = 0, []
    if len(values) == 5 or (config and config.has_keypoints):  # a score, track id or pose follows
        values = values[:4]
    if len(values) < 4 or len(values) % 2 or not index.is_integer() or index < 0:
        raise ValueError(f"expected `class x y width height`, not {' '.join(fields)[:60]!r}")
    if max(values) > 2:
        raise ValueError(f"{max(values):g} is not a fraction of the image's size")
    if config and int(index) not in config.names:
        raise ValueError(f"class {index:g} has no name in {config.path}")
    name = config.names[int(index)] if config else str(int(index))
    if len(values) > 4:  # a polygon
        xs, ys = values[::2], values[1::2]
        return RawObject(name, (min(xs), min(ys), max(xs), max(ys)))
    x, y, width, height = values
    return RawObject(name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
