"""Pairing images with label files of the same stem, for formats with one file per image."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sppnet.data.folders import above, by_stem, files_in, folders_in, in_full, stem_key, walk
from sppnet.data.labels import Problem
from sppnet.data.locating import IMAGE_FOLDERS
from sppnet.data.sources import RawImage
from sppnet.data.splits import role, split_of
from sppnet.data.wording import some
from sppnet.errors import InputError

LABEL_FOLDERS = ("labels", "annotations")


@dataclass(frozen=True)
class Pair:
    label: Path
    images: Sequence[Path]  # those with the label file's stem: one, if all is well

    def image(self, stated_name: str = "") -> RawImage:
        """The image, chosen by the name that the label file states if several have its stem."""
        images = [path for path in self.images if path.name == stated_name] or self.images
        if len(images) == 1:
            return RawImage(images[0])
        cause = f"could belong to any of {some(images)}" if images else "its image was not found"
        return RawImage(self.label, problem=f"{self.label}: {cause}")

    def unusable(self, problem: str) -> RawImage:
        return RawImage(self.image().path, problem=problem)


@dataclass
class Pairs:
    pairs: list[Pair] = field(default_factory=list)
    unlabelled: list[Path] = field(default_factory=list)

    def problems(self) -> list[Problem]:
        return [Problem("Left out {} with no label file", "image", p) for p in self.unlabelled]


def pair_by_split(
    root: Path, labels: Iterable[Path], looks_like_labels: Callable[[Path], bool]
) -> dict[str | None, Pairs]:
    """Pair the label files found under `root`, and group them by their folders' splits."""
    by_folder: dict[Path, list[Path]] = {}
    for label in labels:
        by_folder.setdefault(label.parent, []).append(label)
    top = root if root.is_dir() else root.parent
    splits: dict[str | None, Pairs] = {}
    seen: dict[Path, str | None] = {}
    for folder, files in by_folder.items():
        images = _images_for(folder, {stem_key(file.stem) for file in files})
        own = split_of(folder, top)
        image_folders = {path.parent for paths in images.values() for path in paths}
        split_in = {place: own or split_of(place, top) for place in image_folders}
        for file in files:
            paths = images.get(stem_key(file.stem), [])
            if paths or looks_like_labels(file):
                split = split_in[paths[0].parent] if paths else own
                splits.setdefault(split, Pairs()).pairs.append(Pair(file, paths))
        seen |= {path: split_in[path.parent] for paths in images.values() for path in paths}
    paired = {path for group in splits.values() for pair in group.pairs for path in pair.images}
    for path, split in seen.items():
        if path not in paired and split in splits and root.is_dir():
            splits[split].unlabelled.append(path)
    return splits


def label_folders_for(folder: Path) -> list[Path]:
    """The `labels` or `annotations` folders that mirror a folder in an `images` folder."""
    return [
        mirror
        for mirror, name in _mirrors(folder, IMAGE_FOLDERS)
        if name.lower() in LABEL_FOLDERS and mirror.is_dir()
    ]


def _images_for(folder: Path, stems: set[str]) -> dict[str, list[Path]]:
    """By stem, the images of the folder that the label files in `folder` describe."""
    mirrors = _mirrors(folder, LABEL_FOLDERS)
    usual = [mirror for mirror, name in mirrors if name.lower() in IMAGE_FOLDERS]
    usual += [child for child in folders_in(folder) if child.name.lower() in IMAGE_FOLDERS]
    siblings = [f for f in folders_in(above(folder)) if role(f.name) == role(folder.name)]
    for places, list_files in (
        ([folder], files_in),
        (usual, files_in),
        ([above(folder)], files_in),
        (siblings + [mirror for mirror, name in mirrors if not role(name)], files_in),
        (usual, walk),
    ):
        found = {place: by_stem(list_files(place)) for place in places}
        matches = {place: len(stems & images.keys()) for place, images in found.items()}
        best = [place for place, count in matches.items() if 0 < count == max(matches.values())]
        if len({place.resolve() for place in best}) > 1:
            raise InputError(
                f"{folder}: its labels fit the images in each of {some(best)}; "
                "put them beside their images, or call the right folder `images`"
            )
        if best:
            return found[best[0]]
    return {}


def _mirrors(folder: Path, names: Sequence[str]) -> list[tuple[Path, str]]:
    """`folder` with its last part that is one of `names` swapped for each folder beside that."""
    for start in (folder, in_full(folder)):  # as written if that will do, for shorter messages
        for place in (start, *start.parents):
            if place.name.lower() in names:
                rest = start.relative_to(place)
                return [(beside / rest, beside.name) for beside in folders_in(place.parent)]
    return []
