"""Turning the INPUT arguments of `predict` into a list of images."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from sppnet.data import LabelSet, find_images, read_labels
from sppnet.data.folders import DRAWING_SUFFIX, LABEL_SUFFIXES, is_clutter
from sppnet.data.reading import find_sources
from sppnet.errors import InputError

Result = TypeVar("Result")


def labelled_set(inputs: Sequence[Path], split: str | None, *, needs_ids: bool) -> LabelSet | None:
    """The labelled set that the arguments name, if they name one.

    A folder stands for all its images, labelled or not, unless a split or ids are asked for.
    """
    first = inputs[0]
    if len(inputs) > 1:
        if split or any(map(_is_label_file, inputs)):
            named = next(filter(_is_label_file, inputs), first)
            raise InputError(f"{named}: a labelled set must be the only input")
    elif split or _is_label_file(first) or (needs_ids and first.is_dir() and find_sources(first)):
        return read_labels(first, split=split, purpose="eval")
    return None


def image_paths(inputs: Sequence[Path]) -> list[Path]:
    """The files named, and the images in the folders named, each once."""
    paths = []
    for given in inputs:
        if not given.exists():
            raise InputError(f"{given}: no such file or folder")
        if given.is_dir():
            paths += find_images(given)
        elif not is_clutter(given.name) and not given.name.endswith(DRAWING_SUFFIX):
            paths.append(given)
    if not paths:
        raise InputError(f"{inputs[0]}: found no images")
    return list(dict.fromkeys(paths))


def _is_label_file(path: Path) -> bool:
    return path.suffix.lower() in LABEL_SUFFIXES and not path.is_dir()


@dataclass
class Readable:
    """A pass over images that names the damaged ones and goes on."""

    paths: Sequence[Path]
    failures: int = 0

    def each(self, work: Callable[[Path], Result]) -> Iterator[tuple[int, Result]]:
        """Each readable image's place in `paths`, and what `work` makes of it."""
        for place, path in enumerate(tqdm(self.paths, unit="image", leave=False, disable=None)):
            try:
                result = work(path)
            except InputError as error:
                self.failures += 1
                if self.failures == len(self.paths):
                    raise  # with nothing to write, an earlier output stays as it is
                tqdm.write(f"Error: {error}", file=sys.stderr)
            else:
                yield place, result

    def exit(self) -> None:
        if self.failures:
            sys.exit(1)
