"""Where results go: checked before the work starts, and never over the user's data."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import click

from sppnet.data.folders import IMAGE_SUFFIXES, LABEL_SUFFIXES
from sppnet.errors import InputError
from sppnet.files import replacing

_DATA_SUFFIXES = IMAGE_SUFFIXES | LABEL_SUFFIXES | {".names"}


def check_output(
    path: Path, inputs: Iterable[Path | None] = (), replaces: Callable[[Path], bool] | None = None
) -> None:
    """Refuse a file that cannot be written, or that is an input, an image or labels.

    `replaces` tells the files that may go, if it is not to be all those with other suffixes.
    """
    if path.is_dir():
        raise InputError(f"{path}: is a folder; give the name of a file to write")
    if path.is_file():
        if any(given and given.exists() and path.samefile(given) for given in inputs):
            raise InputError(f"{path}: is one of the inputs; give another name to write to")
        if not (replaces(path) if replaces else path.suffix.lower() not in _DATA_SUFFIXES):
            raise InputError(
                f"{path}: exists, and may be your data; remove it or give another name"
            )
    if not _is_stream(path):
        check_folder(path.resolve().parent)


def check_folder(folder: Path) -> None:
    """Refuse a folder that cannot be made or written in."""
    existing = next(place for place in (folder, *folder.parents) if place.exists())
    if not existing.is_dir():
        raise InputError(f"{existing}: is not a folder")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"{existing}: no permission to write there")


@contextmanager
def writing(name: Path | str) -> Iterator[None]:
    """Name the file in errors that come without one, as that of a full disk does."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = str(name)
        raise


@contextmanager
def text_output(path: Path | None) -> Iterator[IO[str]]:
    """UTF-8 text to standard output, or to a file that appears only once it is complete."""
    with writing(path or "standard output"), ExitStack() as stack:
        if path and not _is_stream(path):
            path = stack.enter_context(replacing(path.resolve()))
        # A file name that isn't valid Unicode comes out as an escape, which JSON reads back.
        with click.open_file(path or "-", "w", "utf-8", "backslashreplace") as stream:
            yield stream
            stream.flush()


def mirrored_paths(images: Sequence[Path], folder: Path, suffix: str) -> list[Path]:
    """A different file for each image, in the same tree of folders as the images."""
    check_folder(folder)
    full = [image.parent.resolve() / image.name for image in images]
    common = os.path.commonpath([image.parent for image in full])
    return [folder / f"{image.relative_to(common)}{suffix}" for image in full]


def _is_stream(path: Path) -> bool:
    """Whether it is a pipe or a device, such as /dev/null, which must not be replaced."""
    return path.exists() and not path.is_file()
