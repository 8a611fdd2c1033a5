"""One way to write results, whatever the format.

    writer = make_writer("voc", Path("out"), paths)  # refuses a bad destination, writes nothing
    writer.write((path, model.predict(path)) for path in paths if path not in writer.done)

`jsonl`, `coco` and `csv` fill one file, which appears only once it is complete, or standard
output. `voc` and `yolo` fill a folder, an image at a time. Either way results are streamed, and
images may be skipped. Errors from the disk name the file.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol

from sppnet.data.destinations import check_output, text_output
from sppnet.data.label_folders import VocFolder, YoloFolder
from sppnet.data.labels import Id, image_ids
from sppnet.data.writers import holds_results, write_coco_results, write_csv, write_json_lines
from sppnet.errors import InputError

FORMATS = ("jsonl", "coco", "csv", "voc", "yolo")
FOLDER_WRITERS = {"voc": VocFolder, "yolo": YoloFolder}

Results = Iterable[tuple[Path, Any]]  # each image's file, and its Detections or Classification


class Writer(Protocol):
    @property
    def done(self) -> Collection[Path]:
        """The images that a resumed folder already holds. `write` leaves those as they are."""

    def write(self, results: Results) -> None: ...


def make_writer(
    form: str,
    destination: Path | None,
    images: Sequence[Path],
    *,
    boxed: bool = True,
    ids: Sequence[Id] | None = None,
    class_ids: Mapping[str, Id] | None = None,
    inputs: Iterable[Path | None] = (),
    resume: bool = False,
) -> Writer:
    """A writer for the results of `images`, or an InputError if they cannot go to `destination`.

    Args:
        form: one of `FORMATS`.
        destination: a file or folder, or None for standard output.
        boxed: whether the results will be `Detections`, and not `Classification`s.
        ids: for `coco`, each image's id, if not the one that its name gives.
        class_ids: needed for `coco`: the id of each class that is to be written.
        inputs: files that must not be written over, such as the model.
        resume: for a folder, whether it may hold part of the same run, which is then completed.
    """
    if form not in FORMATS:
        raise InputError(f"{form}: not one of the formats {', '.join(FORMATS)}")
    if not boxed and form not in ("jsonl", "csv"):
        raise InputError(f"{form}: holds boxes, which a classifier doesn't give; use jsonl or csv")
    if form in FOLDER_WRITERS:
        if destination is None:
            raise InputError(f"{form}: is a folder of files; name a new folder to write")
        return FOLDER_WRITERS[form](destination, images, resume=resume)
    if destination:
        check_output(destination, inputs, holds_results)  # no CSV file, which may be corrected
    if form == "csv":
        return _File(destination, lambda stream, found: write_csv(stream, found, destination))
    if form == "jsonl":
        return _File(destination, write_json_lines)
    if class_ids is None:
        raise InputError("coco: needs the id of each class")
    id_of = dict(zip(images, ids or image_ids(images), strict=True))

    def write_coco(stream: IO[str], results: Results) -> None:
        write_coco_results(stream, ((id_of[path], found) for path, found in results), class_ids)

    return _File(destination, write_coco)


@dataclass(frozen=True)
class _File:
    path: Path | None
    fill: Callable[[IO[str], Results], None]
    done: Collection[Path] = ()

    def write(self, results: Results) -> None:
        with text_output(self.path) as stream:
            self.fill(stream, results)
