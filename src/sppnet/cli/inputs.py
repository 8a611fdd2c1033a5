"""The INPUT arguments: images, folders, or one labelled set."""

import sys
from collections.abc import Sequence
from pathlib import Path

from sppnet.data import LabelSet, read_labels
from sppnet.data.folders import LABEL_SUFFIXES
from sppnet.data.formats import FINDERS, OTHER_FINDERS
from sppnet.data.reading import find_sources
from sppnet.errors import InputError


def labelled_set(inputs: Sequence[Path], split: str | None, *, needs_ids: bool) -> LabelSet | None:
    """The labelled set that the arguments name, if they name one.

    A folder stands for all its images, labelled or not, unless a split or ids are asked for.
    """
    first = inputs[0]
    if len(inputs) > 1:
        if split or any(map(_is_label_file, inputs)):
            named = next(filter(_is_label_file, inputs), first)
            raise InputError(f"{named}: a labelled set must be the only input")
    elif split or _is_label_file(first) or (needs_ids and _holds_labels(first)):
        return read_labels(first, split=split, purpose="eval")
    return None


def exit_if_damaged(errors: Sequence[str], labels: LabelSet | None = None) -> None:
    if errors or (labels and labels.damaged):
        sys.exit(1)


def _holds_labels(path: Path) -> bool:
    return path.is_dir() and bool(find_sources(path, (*FINDERS, *OTHER_FINDERS)))


def _is_label_file(path: Path) -> bool:
    return path.suffix.lower() in LABEL_SUFFIXES and not path.is_dir()
