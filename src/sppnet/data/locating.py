"""Finding the images that a file names, though the names were written on another computer."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path, PureWindowsPath

from sppnet.data.folders import above, by_stem, files_in, folders_in, stem_key
from sppnet.data.sources import RawImage
from sppnet.data.splits import role

IMAGE_FOLDERS = ("images", "jpegimages", "image", "imgs", "img")
_NAMES_TRIED = 50


def locate_images(
    names: Sequence[str], listing: Path, split: str | None, *, loosely: bool = False
) -> list[RawImage]:
    """An image for each name in the file `listing`, with a problem if it isn't there.

    `loosely` lets names lack their suffix, and prefers the folder that is named as the file is.
    """
    stems = cache(lambda folder: by_stem(files_in(folder)))

    def find(name: str, folder: Path) -> Path | None:
        found = find_tail(name, folder)
        if not loosely or (found and not found.is_dir()):
            return found
        *folders, stem = _parts(name) or ("",)
        alike = stems(folder.joinpath(*folders)).get(stem_key(stem), [])
        return alike[0] if len(alike) == 1 else None

    sample = names[:: len(names) // _NAMES_TRIED + 1]
    # One folder serves the whole file, so that a missing image isn't replaced by a namesake.
    base = max(
        _likely_folders(listing.parent, split),
        key=lambda folder: (
            sum(find(name, folder) is not None for name in sample),
            listing.stem == f"instances_{folder.name}" or (loosely and listing.stem == folder.name),
        ),
    )
    found = [find(name, base) for name in names]
    owners: dict[Path | None, set[tuple[str, ...]]] = {}
    for name, path in zip(names, found, strict=True):
        owners.setdefault(path, set()).add(_parts(name))
    images = []
    for name, path in zip(names, found, strict=True):
        written = base.joinpath(*_parts(name))
        if path is not None and (len(owners[path]) == 1 or path == written):
            images.append(RawImage(path))
        else:
            images.append(RawImage(written, problem=f"{name}: named in {listing}, but not found"))
    return images


def find_tail(name: str, base: Path) -> Path | None:
    """The longest end of the path `name` that exists in `base`."""
    parts = _parts(name)
    paths = [base.joinpath(*parts[start:]) for start in range(len(parts))]
    if Path(name).is_absolute():
        paths.insert(0, Path(name))
    # Path.exists raises for another user's home folder, and for a name that is too long.
    return next(filter(os.path.exists, paths), None)


def _parts(name: str) -> tuple[str, ...]:
    path = PureWindowsPath(name)  # which takes both kinds of slash
    return path.parts[1:] if path.anchor else path.parts


def _likely_folders(folder: Path, split: str | None) -> Iterator[Path]:
    """Where data sets keep images, seen from the folder of their list, likeliest first."""
    yield folder
    yield from _image_folders(folder, split, any_name=True)
    yield from _image_folders(above(folder), split, any_name=False)
    yield above(folder)


def _image_folders(top: Path, split: str | None, *, any_name: bool) -> Iterator[Path]:
    def is_own(folder: Path) -> bool:
        return role(folder.name) == (role(split) or "train")

    def children(folder: Path) -> list[Path]:
        allowed = [f for f in folders_in(folder) if is_own(f) or not role(f.name)]
        return sorted(allowed, key=lambda f: (not is_own(f), f.name.lower() not in IMAGE_FOLDERS))

    for child in children(top):
        if is_own(child) or child.name.lower() in IMAGE_FOLDERS:
            yield from filter(is_own, children(child))
            yield child
            yield from children(child)
        elif any_name:
            yield child
