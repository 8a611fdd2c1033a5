"""Detections as a labelled set of their own, for people to correct and train on.

The folder gets a copy of each image, so that it can go to any labelling tool or computer, and
nothing done to it there reaches the originals. No file in it is ever replaced.
"""

import filecmp
import os
import re
import shutil
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import yaml

from sppnet.data.destinations import check_folder, writing
from sppnet.data.folders import files_in, folders_in, in_full, is_image, stem_key
from sppnet.data.results import Detections
from sppnet.data.text_files import read_lines
from sppnet.errors import InputError
from sppnet.files import replacing

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_STEM_BYTES = 200


class _LabelFolder(ABC):
    image_folder = label_folder = suffix = ""

    def __init__(self, folder: Path, images: Sequence[Path], *, resume: bool = False) -> None:
        check_folder(folder)
        if not resume and (files_in(folder) or folders_in(folder)):
            raise InputError(f"{folder}: holds files, which may be your data; name a new folder")
        self.folder = folder
        self._names = dict(zip(images, flat_names(images), strict=True))
        self.done = {image for image in images if resume and self._label(image).exists()}
        for image in images if resume else ():
            copy = self._copy(image)
            if copy.exists() and not filecmp.cmp(image, copy):
                raise InputError(f"{copy}: is not {image}, so this is another run's folder")

    def write(self, results: Iterable[tuple[Path, Detections]]) -> None:
        for place, (image, found) in enumerate(results):
            if place == 0:
                self._describe(found.classes)
            copy = self._copy(image)
            if not copy.exists():
                with writing(copy), replacing(copy) as scratch:
                    shutil.copyfile(image, scratch)
                    state = image.stat()  # with the same date, a resumed run need not read it
                    os.utime(scratch, ns=(state.st_atime_ns, state.st_mtime_ns))
            _add(self._label(image), self._text(found, copy.name))

    def _copy(self, image: Path) -> Path:
        return self.folder / self.image_folder / self._names[image]

    def _label(self, image: Path) -> Path:
        return (self.folder / self.label_folder / self._names[image]).with_suffix(self.suffix)

    def _describe(self, classes: Sequence[str]) -> None:  # noqa: B027
        """Write what the format keeps once for the whole set."""

    @abstractmethod
    def _text(self, found: Detections, name: str) -> str: ...


class VocFolder(_LabelFolder):
    """An XML file beside each image, as LabelImg keeps them."""

    suffix = ".xml"

    def _text(self, found: Detections, name: str) -> str:
        size = {"width": found.width, "height": found.height, "depth": 3}
        root = _element("annotation", {"filename": name, "size": size})
        starts = found.boxes[:, :2].astype(float) + 1
        ends = np.maximum(found.boxes[:, 2:], starts + 0.01)  # equal ends would be a stray click
        for label, box in zip(found.labels, np.hstack([starts, ends]).round(2), strict=True):
            corners = dict(zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))
            root.append(_element("object", {"name": label, "difficult": 0, "bndbox": corners}))
        ElementTree.indent(root)
        return ElementTree.tostring(root, "unicode") + "\n"


class YoloFolder(_LabelFolder):
    """`images` and `labels`, with the class names both where LabelImg and Ultralytics look."""

    image_folder, label_folder, suffix = "images", "labels", ".txt"

    def _describe(self, classes: Sequence[str]) -> None:
        listing = self.folder / self.label_folder / "classes.txt"
        if listing.exists() and read_lines(listing)[: len(classes)] != list(classes):
            raise InputError(f"{listing}: has other classes than the model; name a new folder")
        _add(listing, "".join(f"{name}\n" for name in classes))
        names = {"nc": len(classes), "names": list(map(str, classes))}
        _add(self.folder / "data.yaml", yaml.safe_dump(names, allow_unicode=True))

    def _text(self, found: Detections, name: str) -> str:
        starts, ends = np.hsplit(found.boxes / np.tile((found.width, found.height), 2), 2)
        boxes = np.hstack([(starts + ends) / 2, ends - starts])
        return "".join(
            "{} {:.8f} {:.8f} {:.8f} {:.8f}\n".format(found.classes.index(label), *box)
            for label, box in zip(found.labels, boxes, strict=True)
        )


def flat_names(images: Sequence[Path]) -> list[str]:
    """File names whose stems differ on any file system: `a/1.jpg` beside `b/1.jpg` is `a_1.jpg`."""

    def key(stem: str) -> str:
        return stem_key(stem).casefold()

    uses = Counter(key(image.stem) for image in images)
    taken = Counter(["classes", "labels"])  # YOLO's lists of names
    names = []
    for image in images:
        stem = image.stem
        if uses[key(stem)] > 1:
            stem = f"{in_full(image).parent.name}_{stem}"
        stem = os.fsencode(stem).lstrip(b".")[:_STEM_BYTES].decode(errors="ignore") or "image"
        while taken[key(stem)]:
            taken[key(stem)] += 1
            stem += f"_{taken[key(stem)]}"
        taken[key(stem)] = 1
        names.append(stem + (image.suffix if is_image(image) else ".jpg"))
    return names


def _add(file: Path, text: str) -> None:
    if not file.exists():
        with writing(file), replacing(file) as scratch:
            scratch.write_text(text, "utf-8", "backslashreplace")


def _element(tag: str, content: object) -> ElementTree.Element:
    element = ElementTree.Element(tag)
    if isinstance(content, dict):
        element.extend(_element(*child) for child in content.items())
    else:
        element.text = _NOT_IN_XML.sub("\ufffd", str(content))
    return element
