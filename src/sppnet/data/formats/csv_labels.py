"""CSV: a row for each box, or for each image and its classes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from sppnet.data.formats.csv_columns import COORDINATES, plain, recognise
from sppnet.data.formats.tables import Table, find_start, read_table
from sppnet.data.formats.voc import half_open
from sppnet.data.limits import SET_BOXES, check_boxes
from sppnet.data.locating import locate_images
from sppnet.data.sources import (
    WHOLE_IMAGE,
    RawImage,
    RawLabels,
    RawObject,
    Source,
    class_name,
    is_set,
    numbered_classes,
)
from sppnet.data.splits import role, split_of_file
from sppnet.data.text_files import head, read_text
from sppnet.data.wording import some
from sppnet.errors import InputError

FORMAT = "CSV"
_UNNAMED_CLASS = "object"
_LISTS = ("labels", "classes", "categories")
_FLAGS = {"", "0", "1", "0.0", "1.0", "true", "false", "yes", "no"}


def find(path: Path, files: Sequence[Path]) -> list[Source]:
    sources = []
    for file in files:
        if file.suffix.lower() not in (".csv", ".tsv"):
            continue
        # Judged loosely, so that a file in another encoding is reported and not passed over.
        start = find_start(head(file).decode(errors="ignore").replace("\0", ""), recognise)
        if start and "split" in start[2] and any(map(role, splits := _splits(_table(file)))):
            sources += [
                Source(FORMAT, name or None, file, partial(_read, file, name, only=name))
                for name in dict.fromkeys(splits)
            ]
        elif start or file == path:
            split = split_of_file(file, path)
            sources.append(Source(FORMAT, split, file, partial(_read, file, split)))
    return sources


def _table(file: Path) -> Table:
    text = read_text(file)
    check_boxes(text.count("\n") - 1, SET_BOXES, file)
    if table := read_table(file, text, recognise):
        return table
    raise InputError(f"{file}: found no header such as filename,class,xmin,ymin,xmax,ymax")


def _splits(table: Table) -> list[str]:
    if plain(table.header[table.columns["split"]]) == "isvalid":
        return ["valid" if is_set(cell) else "train" for cell in table.texts("split")]
    return [cell.lower() for cell in table.texts("split")]


def _read(file: Path, split: str | None, only: str | None = None) -> RawLabels:
    table = _table(file)
    if only is not None:
        rows = zip(table.rows, _splits(table), strict=True)
        table = replace(table, rows=[row for row, name in rows if name == only])
    names = table.texts("image")
    if "" in names:
        raise InputError(f"{file}: line {table.rows[names.index('')][0]}: names no image")
    unique = list(dict.fromkeys(names))
    images = dict(zip(unique, locate_images(unique, file, split, loosely=True), strict=True))
    boxed = bool(COORDINATES & table.columns.keys())
    (_add_boxes if boxed else _add_classes)(table, [images[name] for name in names])
    classes = numbered_classes(images.values())
    return RawLabels(list(images.values()), classes, _notes(table, boxed), boxed)


def _notes(table: Table, boxed: bool) -> list[str]:
    """What a column may have been meant as, if its name is not one that is known."""
    others = [table.header[place] for place in table.unknown()]
    if boxed and others and "class" not in table.columns:
        return [f"Called every box `{_UNNAMED_CLASS}`: none of {some(others, 8)} is `class`."]
    if not boxed and len(others) >= 4 and "class" in table.columns:
        return [f"Took classes of whole images: none of {some(others, 8)} is `xmin` or the like."]
    return []


def _add_boxes(table: Table, images: list[RawImage]) -> None:
    boxes, sizes = _geometry(table)
    relative = bool((np.nan_to_num(boxes) <= 1.1).all() and (np.nan_to_num(boxes) % 1).any())
    # These are the columns of VOC files turned into a table, whose minima still count from 1.
    if not relative and {"xmin", "xmax", "width", "height"} <= set(map(plain, table.header)):
        boxes[:, :2], boxes[:, 2:] = half_open(boxes[:, :2], boxes[:, 2:])
    classes, difficult, crowd = map(table.texts, ("class", "difficult", "crowd"))
    for i, (image, box) in enumerate(zip(images, boxes.tolist(), strict=True)):
        image.relative, image.size = relative, sizes[i]
        if not classes[i] and np.isnan(box).all():
            continue  # how a table lists an image with nothing in it
        if classes[i] or "class" not in table.columns:
            name = _name(classes[i] or _UNNAMED_CLASS, table)
            image.objects.append(RawObject(name, box, is_set(difficult[i]), is_set(crowd[i])))
        else:
            image.problem = f"{table.file}: line {table.rows[i][0]}: a box has no class"


def _geometry(table: Table) -> tuple[np.ndarray, list[tuple[float, float] | None]]:
    """Each row's corners, and the size that it states for its image."""
    has = table.columns.keys()
    if {"x3", "y3"} <= set(map(plain, table.header)):
        raise InputError(f"{table.file}: holds polygons; give their boxes as xmin,ymin,xmax,ymax")
    extent = ("w", "h") if "w" in has else ("width", "height")
    for start, end, centred in (
        (("x0", "y0"), ("x1", "y1"), False),
        (("x0", "y0"), extent, False),
        (("x", "y"), extent, False),
        (("cx", "cy"), extent, True),
    ):
        if has >= {*start, *end}:
            values = np.array(table.numbers(*start, *end, "width", "height")).T
            boxes = values[:, :4]
            boxes[np.isinf(boxes)] = np.nan
            if end == extent:
                boxes[:, :2] -= centred * boxes[:, 2:] / 2
                boxes[:, 2:] += boxes[:, :2]
            stated = values[:, 4:].tolist()
            return boxes, [None if "width" in end else (w, h) for w, h in stated]
    raise InputError(
        f"{table.file}: a box needs the four columns xmin,ymin,xmax,ymax or x,y,w,h, "
        f"but there are {some(table.header, 12)}"
    )


def _add_classes(table: Table, images: list[RawImage]) -> None:
    for image, names in zip(images, _classes(table), strict=True):
        image.relative = True
        image.objects += [RawObject(_name(n, table), WHOLE_IMAGE) for n in names if n.strip()]


def _classes(table: Table) -> list[list[str]]:
    """Each row's classes: from one cell, or from a column of 0 and 1 for each class."""
    if "class" in table.columns:
        if "score" in table.columns:  # which belongs to one class
            return [[cell] for cell in table.texts("class")]
        title = plain(table.header[table.columns["class"]]) if table.header else ""
        between = r"[;|,\s]" if title == "tags" else "[;|,]" if title in _LISTS else "[;|]"
        return [re.split(between, cell) for cell in table.texts("class")]
    others = table.unknown()
    if len(others) > 1 and all(row[p].lower() in _FLAGS for _, row in table.rows for p in others):
        return [[table.header[p] for p in others if is_set(row[p])] for _, row in table.rows]
    raise InputError(f"{table.file}: none of its columns {some(table.header, 12)} is `class`")


def _name(cell: str, table: Table) -> str:
    """A column of class numbers with a blank in it comes out of pandas as 1.0, 2.0 and so on."""
    from_pandas = "score" not in table.columns and re.fullmatch(r"\d+\.0", cell)
    try:
        return class_name(cell[:-2] if from_pandas else cell)
    except ValueError as error:
        raise InputError(f"{table.file}: the class {cell!r} has no visible name") from error
