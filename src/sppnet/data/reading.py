"""From a file or folder to a label set: recognise the format, choose the split, repair."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sppnet.data.folders import above, files_in, walk
from sppnet.data.formats import FINDERS, OTHER_FINDERS, class_folders, coco, csv_labels
from sppnet.data.labels import LabelSet, Problem
from sppnet.data.pairing import label_folders_for
from sppnet.data.repairs import repair
from sppnet.data.sources import Finder, RawLabels, Source
from sppnet.data.splits import HELD_OUT, Purpose, choose, has_test, role
from sppnet.data.wording import some
from sppnet.errors import InputError


def read_labels(
    path: str | os.PathLike[str], *, split: str | None = None, purpose: Purpose = "train"
) -> LabelSet:
    """Read COCO, VOC, YOLO, LabelMe, CVAT or CSV labels, or class folders, from a file or folder.

    Unless `split` names one, `purpose` picks it: "train" takes the training split and never a
    held-out image, "eval" the test split or else the validation split, and "val"
    only the validation split. Every image returned has been checked to decode.
    """
    path = Path(path)
    sources = sources_of(path)
    source = choose(path, sources, split, purpose)
    raw = source.read()
    if purpose == "train":
        raw = without_held_out(raw, source, sources, named=split is not None)
    labels = repair(raw, source, scoring=purpose == "eval")
    if not labels.images and labels.damaged:
        others = len(labels.damaged) - 1
        raise InputError(labels.damaged[0] + (f" ({others:,} more unusable)" if others else ""))
    if not labels.images or (purpose == "train" and all(i.ignored.all() for i in labels.images)):
        raise InputError(" ".join((f"{source.path}: no labelled objects.", *labels.notes)))
    return replace(labels, notes=(*choice_notes(path, [source], sources), *labels.notes))


def sources_of(path: Path) -> list[Source]:
    """Every way to read a file or folder, among the likeliest kinds of labels that it has."""
    sources = find_sources(path) or class_folders.find(path) or find_sources(path, OTHER_FINDERS)
    if not sources:
        raise InputError(
            f"{path}: found no COCO, VOC or YOLO labels, no LabelMe, CVAT or CSV ones, "
            "and no class folders"
        )
    return sources


def find_sources(path: Path, finders: Sequence[Finder] = FINDERS) -> list[Source]:
    """Every way to read a file or folder as labels of the formats that `finders` know."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    for place in (path, *label_folders_for(path)) if path.is_dir() else (path,):
        files = list(walk(place)) if place.is_dir() else [place]
        if sources := [source for find in finders for source in find(place, files)]:
            return sources
    return []


def choice_notes(path: Path, taken: Sequence[Source], sources: Sequence[Source]) -> list[str]:
    """What else could have been read, if anything."""
    notes = []
    if others := [f"{s.split or 'unsplit'} ({s.format})" for s in sources if s not in taken]:
        names = [f"the {s.split} split" if s.split else "the unsplit labels" for s in taken]
        notes.append(f"Took {' and '.join(names)} ({taken[0].format}), and not {some(others, 8)}.")
    with suppress(InputError):
        if taken[0].format == class_folders.FORMAT and (files := find_sources(path, OTHER_FINDERS)):
            way = "put the folders in one called `images`"
            way = way if files[0].path.is_dir() else f"give {files[0].path}"
            notes.append(f"Took the folders as classes. For the {files[0].format} labels, {way}.")
    return notes


def without_held_out(
    raw: RawLabels, source: Source, sources: Sequence[Source], *, named: bool
) -> RawLabels:
    """Drop the images that a test or validation split also holds."""
    if role(source.split) is None:  # labels for everything, which another format may split
        rivals = [*sources]
        for place in (above(source.path), source.path)[: 1 + source.path.is_dir()]:
            files = [file for file in files_in(place) if role(file.stem)]
            rivals += [*coco.find(place, files), *csv_labels.find(place, files)]
    else:
        rivals = [rival for rival in sources if rival.format == source.format]
    takes_val = role(source.split) == "trainval" and (named or has_test(sources))
    roles = ("test",) if takes_val else HELD_OUT
    for rival in rivals:
        if role(rival.split) not in roles:
            continue
        try:
            held_out = {image.path.resolve() for image in rival.read().images}
        except InputError:
            if source.split is None and rival in sources:
                raise  # nothing else says which of these images are held out
            continue
        dropped = {image.path for image in raw.images if image.path.resolve() in held_out}
        sentence = f"Left out {{}} of the held-out split {rival}"
        raw = replace(
            raw,
            images=[image for image in raw.images if image.path not in dropped],
            problems=[*raw.problems, *(Problem(sentence, "image", p) for p in sorted(dropped))],
        )
    return raw
