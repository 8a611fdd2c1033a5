"""Telling training, validation and test splits by name, and choosing the one to read."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from sppnet.data.folders import folders_in, in_full
from sppnet.data.sources import Source
from sppnet.data.wording import some
from sppnet.errors import InputError

Purpose = Literal["train", "val", "eval"]

HELD_OUT = ("val", "test")
_ROLES = {
    **dict.fromkeys(("train", "training", "trainset"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "valset", "eval", "evaluation"), "val"),
    **dict.fromkeys(("test", "testing", "testset", "holdout"), "test"),
    "trainval": "trainval",
}
_PREFERENCES = {
    "train": (("train", "trainval"), (None,)),
    "val": (("val",), (None,)),
    "eval": (("test",), ("val",), (None,)),
}
_WANTED = {"val": "validation split", "eval": "test or validation split, and no other was named"}


def role(name: str | None) -> str | None:
    """What a name such as `valid` or `instances_train2017` says that a split is for."""
    roles = {_ROLES.get(word) for word in _words(name or "")}
    if roles >= {"train", "val"}:
        roles.add("trainval")
    return next((kind for kind in ("test", "trainval", "val", "train") if kind in roles), None)


def split_of(folder: Path, root: Path) -> str | None:
    """The name of the split that a folder lies in, if any, when the user named `root`."""
    if folder.is_relative_to(root):
        for part in reversed(folder.relative_to(root).parts):
            if role(part):
                return part
    # Higher up, `test_set` is only a split if there is a `train_set` beside it.
    folder = in_full(root)
    for place in (folder, folder.parent):
        if role(place.name) and any(
            role(beside.name) == "train" and _words(beside.name) ^ _words(place.name) <= set(_ROLES)
            for beside in folders_in(place.parent)
        ):
            return place.name
    return None


def split_of_file(file: Path, named: Path) -> str | None:
    """The split that a file of labels holds, when the user `named` it or a folder above it."""
    top = named.parent if file == named else named
    return file.stem if role(file.stem) else split_of(file.parent, top)


def choose(path: Path, sources: Sequence[Source], split: str | None, purpose: Purpose) -> Source:
    """The source that `split` names, or else the conventional one for the purpose."""
    fitting = _conventional(path, sources, purpose) if split is None else _named(sources, split)
    if not fitting:
        wanted = f"split named {split!r}" if split else _WANTED[purpose]
        raise InputError(f"{path}: no {wanted}; it has {some(sources, 8)}")
    if purpose == "train" and role(fitting[0].split) in HELD_OUT:
        raise InputError(
            f"{path}: {fitting[0].split!r} is a test or validation split, which is never trained "
            "on; give the training split, or rename this one"
        )
    fitting = [s for s in fitting if s.format == fitting[0].format]
    plain = [s for s in fitting if is_plain(s.split)] or fitting
    if len(plain) > 1:
        raise InputError(f"{path}: can be read in several ways; name one of {some(plain, 8)}")
    return plain[0]


def has_test(sources: Sequence[Source]) -> bool:
    """With a test split to score on, `trainval` is for training; without, `val` is held out."""
    return any(role(source.split) == "test" for source in sources)


def _named(sources: Sequence[Source], split: str) -> list[Source]:
    synonyms = [s for s in sources if split.lower() in _ROLES and role(s.split) == role(split)]
    return [s for s in sources if s.split == split] or synonyms


def _conventional(path: Path, sources: Sequence[Source], purpose: Purpose) -> list[Source]:
    for roles in _PREFERENCES[purpose]:
        if fitting := [s for s in sources if role(s.split) in roles]:
            fitting = [s for s in fitting if s.format == fitting[0].format]
            best = "trainval" if has_test(sources) else "train"
            return [s for s in fitting if role(s.split) == best] or fitting
    return list(sources) if purpose == "train" or _names_one_split(path, sources) else []


def _names_one_split(path: Path, sources: Sequence[Source]) -> bool:
    """Whether the path itself says which split it is, as `train.json` and `train/images` do."""
    path = in_full(path)
    return all(source.split in (path.stem, path.name, path.parent.name) for source in sources)


def is_plain(split: str | None) -> bool:
    """`train` and COCO's `instances_train2017` are; `train10` and `old_train` aren't."""
    return split is not None and (split.lower() in _ROLES or split.startswith("instances_"))


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
