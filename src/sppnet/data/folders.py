"""Listing the files that people mean, without the clutter that systems leave among them."""

import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from sppnet.errors import InputError

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"}
    | {".heic", ".heif", ".avif", ".jp2", ".pbm", ".pgm", ".ppm"}
)
LABEL_SUFFIXES = frozenset({".json", ".xml", ".txt", ".yaml", ".yml", ".csv", ".tsv"})
DRAWING_SUFFIX = ".boxes.jpg"  # so that our drawings never replace, or pass for, anyone's photos


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.endswith(DRAWING_SUFFIX)


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name in ("Thumbs.db", "desktop.ini", "__MACOSX", "@eaDir")


def find_images(folder: str | os.PathLike[str]) -> list[Path]:
    """Every image in a folder and below it, in a fixed order."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: no such folder")
    return [path for path in walk(Path(folder)) if is_image(path)]


def walk(folder: Path, seen: set[Path] | None = None) -> Iterator[Path]:
    """Every file below a folder. Links are followed, but no folder is entered twice."""
    seen = set() if seen is None else seen
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    yield from files_in(folder)
    for child in sorted(folders_in(folder), key=Path.is_symlink):
        yield from walk(child, seen)


def files_in(folder: Path) -> list[Path]:
    return [folder / entry.name for entry in _entries(folder) if not entry.is_dir()]


def folders_in(folder: Path) -> list[Path]:
    return [folder / entry.name for entry in _entries(folder) if entry.is_dir()]


def above(folder: Path) -> Path:
    """The parent folder, also of `.` and `..`."""
    return folder / ".." if folder.name in ("", "..") else folder.parent


def in_full(path: Path) -> Path:
    """The absolute path. Links keep their names, which may say what a folder is for."""
    return Path(os.path.normpath(path.absolute()))


def stem_key(stem: str) -> str:
    return unicodedata.normalize("NFC", stem)  # macOS spells accents in file names its own way


def by_stem(files: Iterable[Path]) -> dict[str, list[Path]]:
    images: dict[str, list[Path]] = {}
    for path in filter(is_image, files):
        images.setdefault(stem_key(path.stem), []).append(path)
    return images


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    if not folder.is_dir() or not os.access(folder, os.R_OK | os.X_OK):
        return []
    with os.scandir(folder) as entries:
        wanted = [entry for entry in entries if not is_clutter(entry.name)]
    return sorted(wanted, key=lambda entry: entry.name)
