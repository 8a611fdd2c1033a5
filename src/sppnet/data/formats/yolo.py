"""YOLO: one text file per image, with splits from a YAML file, list files or folders."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

from sppnet.data.folders import IMAGE_SUFFIXES, files_in, find_images, stem_key, walk
from sppnet.data.formats.yolo_config import Config, find_config, is_config, read_config
from sppnet.data.labels import Id, Problem
from sppnet.data.limits import IMAGE_BOXES, IMAGE_FILE_BYTES, check_boxes
from sppnet.data.locating import locate_images
from sppnet.data.pairing import Pair, Pairs, label_folders_for, pair_by_split
from sppnet.data.sources import RawImage, RawLabels, RawObject, Source
from sppnet.data.splits import role
from sppnet.data.text_files import head, read_lines, read_text
from sppnet.errors import InputError

Labelled = tuple[RawImage, Path | None]  # an image and its label file

_ROW = re.compile(rb"^\W*\d+(\.0*)?([ \t,;]+[-+.\deE]+){4}")


class _ScoreFirst(ValueError):
    """A row of detections, in an order that only some tools write."""


def find(path: Path, files: Sequence[Path]) -> list[Source]:
    configs = [read_config(file) for file in files if is_config(file, named=file == path)]
    sources = [
        Source("YOLO", split, config.path, partial(_read_entries, config, split))
        for config in configs
        for split in config.splits
    ]
    if sources:
        return sources
    if configs and not path.is_dir():  # it gives only names, which are for the set around it
        return find(path.parent, list(walk(path.parent)))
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
    return _read([(pair.image(), pair.label) for pair in group.pairs], config, [], group.problems())


def _read_list(file: Path) -> RawLabels:
    labelled = _checked(_listed(file, file.stem), file)
    folder = next(label.parent for _, label in labelled if label)
    return _read(labelled, find_config(folder, file.parent), [])


def _read_entries(config: Config, split: str) -> RawLabels:
    labelled = [
        item
        for entry in config.entries(split)
        for item in (_in_folder(entry) if entry.is_dir() else _listed(entry, split))
    ]
    return _read(_checked(labelled, config.path), config, list(config.notes))


def _listed(file: Path, split: str) -> list[Labelled]:
    images = locate_images(read_lines(file), file, split)
    labels = {folder: _label_files(folder) for folder in {image.path.parent for image in images}}
    return [(image, labels[image.path.parent].get(stem_key(image.path.stem))) for image in images]


def _in_folder(top: Path) -> list[Labelled]:
    labelled: list[Labelled] = []
    for folder, paths in groupby(find_images(top), lambda path: path.parent):
        labels = _label_files(folder)
        stems = {path: stem_key(path.stem) for path in paths}
        labelled += [(RawImage(path), labels.get(stem)) for path, stem in stems.items()]
        orphans = (labels[stem] for stem in sorted(labels.keys() - stems.values()))
        labelled += [(Pair(file, []).image(), file) for file in filter(_looks_like_labels, orphans)]
    return labelled


def _label_files(image_folder: Path) -> dict[str, Path]:
    files = (
        f for place in (image_folder, *label_folders_for(image_folder)) for f in files_in(place)
    )
    return {stem_key(file.stem): file for file in files if file.suffix.lower() == ".txt"}


def _checked(labelled: list[Labelled], listing: Path) -> list[Labelled]:
    """Each image once. Any of them may lack a label file and be background, but not all."""
    if not any(label for _, label in labelled):
        cause = "no label files beside its images or in a `labels` folder"
        problem = f"{listing}: {cause if labelled else 'names no images'}"
        raise InputError(next((image.problem for image, _ in labelled if image.problem), problem))
    return list({image.path: (image, label) for image, label in labelled}.values())


def _read(
    labelled: list[Labelled],
    config: Config | None,
    notes: list[str],
    problems: Sequence[Problem] = (),
) -> RawLabels:
    for image, label in labelled:
        image.relative = True
        try:
            image.objects = _read_file(label, config) if label else []
        except InputError as error:
            if isinstance(error.__cause__, _ScoreFirst):
                raise  # other rows would fit by chance
            image.problem = str(error)
    images = [image for image, _ in labelled]
    bare = [
        Problem("Took {} with no label file as background", "listed image", image.path)
        for image, label in labelled
        if label is None and not image.problem
    ]
    if config:
        names = config.names
    else:
        names = {int(found.name): found.name for image in images for found in image.objects}
        notes.append("Found no class names (data.yaml or classes.txt), so classes are numbers.")
    class_ids: dict[str, Id] = {name: index for index, name in sorted(names.items())}
    return RawLabels(images, class_ids, notes, problems=[*problems, *bare])


def _read_file(file: Path, config: Config | None) -> list[RawObject]:
    text, objects = read_text(file, IMAGE_FILE_BYTES), []
    check_boxes(text.count("\n"), IMAGE_BOXES, file)
    for number, line in enumerate(text.splitlines(), 1):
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
    if len(values) == 5 and _overhang(values[:4]) > 0.2 and _overhang(values[1:]) < 0.001:
        raise _ScoreFirst("looks like `class score x y width height`; move the score to the end")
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


def _overhang(box: Sequence[float]) -> float:
    """How far a box of x, y, width and height reaches out of the image, as a fraction of it."""
    return max(abs(box[axis] - 0.5) + box[axis + 2] / 2 - 0.5 for axis in (0, 1))
