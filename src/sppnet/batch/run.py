"""Predicting on many images, into a file or a folder, in a way that survives being stopped."""

import hashlib
import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from sppnet.batch.cluster import Cluster
from sppnet.batch.journal import journal_at
from sppnet.batch.packing import identity
from sppnet.batch.passing import Pass
from sppnet.batch.predictor import Predictor
from sppnet.batch.summary import Summary
from sppnet.data import LabelSet
from sppnet.data.destinations import mirrored_paths, writing
from sppnet.data.exports import FOLDER_WRITERS, make_writer
from sppnet.data.folders import DRAWING_SUFFIX, in_full
from sppnet.data.inputs import image_paths
from sppnet.data.wording import counted
from sppnet.errors import InputError
from sppnet.tasks.model import Model

Place = str | os.PathLike[str]


def predict_all(
    model: Model[Any],
    images: Place | Iterable[Place] | LabelSet,
    output: Place | None = None,
    *,
    format: str = "jsonl",
    threshold: float | None = None,
    draw: Place | None = None,
    font: Place | None = None,
    resume: bool = False,
    cluster: Cluster | None = None,
    progress: bool = False,
    spare: Iterable[Path | None] = (),
) -> Summary:
    """What `sppnet predict` does. Images that cannot be read are in the summary's `errors`.

    Args:
        images: image files and folders, or a labelled set.
        output: a file, a new folder for `voc` and `yolo`, or None for standard output.
        draw: a folder for a drawing of each result, lettered in the font file `font`.
        resume: whether to go on from a run into the same output that was stopped.
        progress: whether to show a bar, notes and errors on standard error.
        spare: files that `output` must not be, such as the model's.
    """
    output, draw, font = (None if place is None else Path(place) for place in (output, draw, font))
    in_folder = format in FOLDER_WRITERS
    journal_path = _journal_path(output, in_folder)
    if resume and not journal_path:
        raise InputError("resume: needs an output that is a file or a folder")
    begun = bool(journal_path and journal_path.exists())
    labels = images if isinstance(images, LabelSet) else None
    paths = _paths(images, output if begun and in_folder else None)
    predictor = Predictor(model, threshold, format == "coco", draw is not None, font)
    class_ids = dict(zip((labels or model).classes, (labels or model).class_ids, strict=True))
    writer = make_writer(
        format,
        output,
        paths,
        boxed=model.task != "classify",
        ids=[image.id for image in labels.images] if labels else None,
        class_ids=class_ids,
        inputs=[*spare, font, *paths],
        resume=begun,
    )
    drawn = mirrored_paths(paths, draw, DRAWING_SUFFIX) if draw else []
    notes = list(labels.notes if labels else ())
    if format == "coco" and (unknown := [name for name in model.classes if name not in class_ids]):
        notes.append(f"Not in the labels, so not written: {', '.join(unknown)}.")

    with writing(output or "standard output"), ExitStack() as stack:
        journal = None
        if journal_path and output:
            settings = _settings(predictor, format, draw, paths)
            holder = output if in_folder else journal_path
            opened = journal_at(journal_path, settings, paths, resume=resume, holder=holder)
            journal = stack.enter_context(opened)
        if begun and in_folder and output:
            for scratch in output.rglob(f".{'?' * 32}.part"):  # what a kill left half written
                scratch.unlink()
        one = Pass(predictor, paths, dict(zip(paths, drawn, strict=False)), journal, cluster)
        if resume:
            notes.append(f"{len(one.done):,} of {counted(len(paths), 'image')} already done.")
        for note in notes if progress else ():
            print(note, file=sys.stderr)
        least = model.threshold if threshold is None else threshold
        summary = Summary(model.task, least, resumed=len(one.done))
        results = stack.enter_context(closing(one.results(summary, progress)))
        if journal is None or in_folder:
            writer.write(results)
        else:  # only at the end, or each kill would leave a half-written file behind
            readable = [path for path, _ in results]
            writer.write((path, predictor.result(path, journal[path])) for path in readable)
    return summary


def _paths(images: Place | Iterable[Place] | LabelSet, written: Path | None) -> list[Path]:
    """Without the copies in `written`, the folder that an earlier run has partly filled."""
    if isinstance(images, LabelSet):
        return [image.path for image in images.images]
    given = [images] if isinstance(images, str | os.PathLike) else images
    paths = image_paths(list(map(Path, given)))
    own = written and written.resolve()
    return [path for path in paths if not (own and path.parent.resolve().is_relative_to(own))]


def _journal_path(output: Path | None, in_folder: bool) -> Path | None:
    if output and in_folder:
        return output / ".partial"
    if output is None or (output.exists() and not output.is_file()):
        return None
    return Path(f"{output.resolve() if output.is_symlink() else output}.partial")


def _settings(
    predictor: Predictor, form: str, draw: Path | None, paths: list[Path]
) -> dict[str, Any]:
    """What a run must share with the one that it goes on from."""
    settings = identity(predictor.model)
    settings["threshold"].append(predictor.threshold)
    for name, place in ("drawings", draw), ("font", predictor.font):
        settings[name] = place and str(place.resolve())
    settings["format"] = form
    if form in FOLDER_WRITERS:  # where an image's name depends on the names of the others
        listing = b"\0".join(os.fsencode(in_full(path)) for path in paths)
        settings["list of images"] = hashlib.sha256(listing).hexdigest()[:32]
    return settings
