"""The files that describe a YOLO set: an Ultralytics YAML file, or a list of class names."""

import re
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

from sppnet.data.folders import above, files_in
from sppnet.data.formats.documents import read_yaml
from sppnet.data.limits import YAML_BYTES
from sppnet.data.locating import find_tail
from sppnet.data.sources import class_name
from sppnet.data.splits import role
from sppnet.data.text_files import head, read_lines
from sppnet.errors import InputError

_NAME_LISTS = ("classes.txt", "labels.txt", "_darknet.labels")
_LEVELS_SEARCHED = 4  # from data/labels/train up to the set's own folder


@dataclass(frozen=True)
class Config:
    path: Path
    names: dict[int, str]
    root: str = ""
    splits: dict[str, list[str]] = field(default_factory=dict)
    has_keypoints: bool = False
    notes: list[str] = field(default_factory=list)

    def entries(self, split: str) -> list[Path]:
        """The folders and list files that make up a split."""
        found = [self.locate(entry) for entry in self.splits[split]]
        if None in found:
            missing = self.splits[split][found.index(None)]
            raise InputError(f"{self.path}: its {split} images, {missing}, were not found")
        return [path for path in found if path]

    def locate(self, entry: str) -> Path | None:
        """Look beside the file, since `path:` is often a folder on someone else's computer."""
        folder = self.path.parent
        # Roboflow writes ../train/images for a folder that is beside the file.
        nearby = entry.removeprefix("../")
        roots = [root for root in (find_tail(self.root, folder), folder) if root]
        if Path(self.root).is_absolute():
            roots.sort(key=lambda root: not root.resolve().is_relative_to(folder.resolve()))
        roots += [above(folder) / "datasets" / self.root]  # where Ultralytics downloads sets
        places = [root / name.replace("\\", "/") for name in (nearby, entry) for root in roots]
        if found := next((place for place in places if place.exists()), None):
            return found
        # A shortened path must still name its split, or `images` would take in the test images.
        tail = find_tail(entry, folder)
        wanted = role(" ".join(PureWindowsPath(entry).parts[-2:]))
        return tail if tail and wanted in (None, role(" ".join(tail.parts[-2:]))) else None


def is_config(file: Path, *, named: bool = False) -> bool:
    if file.suffix.lower() not in (".yaml", ".yml"):
        return False
    return named or bool(re.search(rb"(^|[\r\n])[^\w\r\n]*names\W?\s*:", head(file, YAML_BYTES)))


def find_config(folder: Path, *others: Path) -> Config | None:
    """The nearest class names, for the label files in `folder`."""
    places = [folder]
    while len(places) < _LEVELS_SEARCHED:
        places.append(above(places[-1]))
    for files in map(files_in, (*places, *others)):
        for file in filter(is_config, files):
            return read_config(file)
        for file in files:
            if file.name.lower() in _NAME_LISTS or file.suffix == ".names":
                return Config(file, dict(enumerate(map(class_name, read_lines(file)))))
    return None


def read_config(file: Path) -> Config:
    document = read_yaml(file)
    names = _names(document, file)
    splits = {
        key: [str(entry) for entry in (value if isinstance(value, list) else [value])]
        for key, value in document.items()
        if re.fullmatch(r"[A-Za-z]+", key) and role(key) and value not in ("", "null", "~", [])
    }
    config = Config(file, names, str(document.get("path", "")), splits, "kpt_shape" in document)
    _drop_copies_of_train(config)
    if "test" in splits and not any(map(config.locate, splits["test"])):
        del splits["test"]  # Roboflow names one even when there is none
        config.notes.append(f"Passed over `test` in {file.name}, whose images aren't there.")
    return config


def _names(document: Any, file: Path) -> dict[int, str]:
    names = document.get("names") if isinstance(document, dict) else None
    if not isinstance(names, list | dict):
        raise InputError(f"{file}: `names` must list the classes, or map their numbers to them")
    try:
        numbered = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(index): class_name(name) for index, name in numbered}
    except ValueError as error:
        raise InputError(f"{file}: in `names`: {error}") from error


def _drop_copies_of_train(config: Config) -> None:
    """Ultralytics insists on `val`, so people repeat `train` there. That holds nothing out."""
    train = config.splits.get("train", [])
    for split in [s for s, entries in config.splits.items() if s != "train" and entries == train]:
        del config.splits[split]
        config.notes.append(f"Passed over `{split}` in {config.path.name}, which repeats `train`.")
        own = [entry.replace("train", split) for entry in train]
        if own != train and all(map(config.locate, own)):
            config.splits[split] = own
            config.notes.append(f"The {split} images are those in {', '.join(own)}.")
