"""Which of a file's entries is about an image, though the images were moved after it was made."""

import filecmp
from collections.abc import Sequence
from itertools import takewhile
from operator import eq
from pathlib import Path, PureWindowsPath


def last_part(name: str | Path) -> str:
    return PureWindowsPath(name).name  # which takes both kinds of slash


def likeliest(image: Path, names: Sequence[str | Path], listing: Path) -> list[int]:
    """The places of the `names` in the file `listing` that end most like the image's path.

    A name that leads to another picture on this disk is not among them.
    """
    own, shared = image.absolute().parts[::-1], {}
    for place, name in enumerate(names):
        files = filter(Path.is_file, (Path(name), listing.parent / name))
        if all(filecmp.cmp(file, image, shallow=False) for file in files):
            shared[place] = sum(takewhile(bool, map(eq, PureWindowsPath(name).parts[::-1], own)))
    most = max(shared.values(), default=0)
    return [place for place, count in shared.items() if count == most]
