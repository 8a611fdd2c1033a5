"""Reading every split of a labelled set as training and scoring would, to see what is wrong."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sppnet.data.labels import LabelSet, Problem
from sppnet.data.reading import choice_notes, sources_of, without_held_out
from sppnet.data.repairs import repair
from sppnet.data.sources import Source
from sppnet.data.splits import HELD_OUT, choose, has_test, role
from sppnet.errors import InputError
from sppnet.files import file_digest

Place = tuple[str, Path]  # a split, and an image that it lists


@dataclass(frozen=True)
class Check:
    splits: dict[str, LabelSet]
    notes: list[str]
    errors: list[str]  # "file: cause" for each split that could not be read at all
    copies: list[list[Place]]  # each group is one picture, listed more than once

    @property
    def failed(self) -> bool:
        """Whether anything could not be read."""
        return bool(self.errors) or any(labels.damaged for labels in self.splits.values())

    def shared(self) -> list[list[Place]]:
        """The pictures that are in more than one split."""
        return [group for group in self.copies if len(dict(group)) > 1]

    def problems(self, split: str) -> list[Problem]:
        """Everything that was mended or looks wrong in a split, but for its damaged images."""
        labels = self.splits[split]
        found = [*labels.problems, *_class_problems(split, self.splits)]
        for group in self.copies:
            first, *others = [path for name, path in group if name == split] or [Path()]
            sentence = "Found {} with the same bytes as another"
            found += [Problem(sentence, "image", path, f"as {first}") for path in others]
        return found


def check_labels(path: Path, split: str | None = None) -> Check:
    """Check the split named, or else those that training, validation and testing would take."""
    sources = sources_of(path)
    errors: list[str] = []
    taken = [choose(path, sources, split, "eval")] if split else _usual(path, sources, errors)
    splits, places, notes = {}, [], choice_notes(path, taken, sources) if taken else []
    for source in taken:
        name = source.split or "unsplit"
        try:
            raw = source.read()
            places += [(name, image.path) for image in raw.images if not image.problem]
            if role(name) not in HELD_OUT:
                raw = without_held_out(raw, source, sources, named=split is not None)
            splits[name] = repair(raw, source, scoring=False)
        except InputError as error:
            errors.append(str(error))
            continue
        errors += [] if raw.images else [f"{source.path}: {name} has no images"]
        notes += raw.notes
    if not splits:
        raise InputError(errors[0])
    return Check(splits, list(dict.fromkeys(notes)), errors, _copies(places))


def _usual(path: Path, sources: Sequence[Source], errors: list[str]) -> list[Source]:
    taken = []
    if any(role(source.split) not in HELD_OUT for source in sources):
        try:
            taken.append(choose(path, sources, None, "train"))
        except InputError as error:
            errors.append(str(error))
    takes_val = has_test(sources) and any(role(source.split) == "trainval" for source in taken)
    held = [source for source in sources if role(source.split) in HELD_OUT]
    # Another format may split the same images in another way.
    held = [source for source in held if taken and source.format == taken[0].format] or held
    for kind in ("test",) if takes_val else HELD_OUT:
        if held_out := [source for source in held if role(source.split) == kind]:
            try:
                taken.append(choose(path, held_out, None, "eval"))
            except InputError as error:
                errors.append(str(error))
    return taken


def _copies(places: Iterable[Place]) -> list[list[Place]]:
    """Only files of equal length are read, and few are."""
    alike = _repeats(places, lambda path: path.stat().st_size)
    return [same for group in alike for same in _repeats(group, file_digest)]


def _repeats(places: Iterable[Place], key: Callable[[Path], object]) -> list[list[Place]]:
    groups: dict[object, list[Place]] = {}
    for place in places:
        with suppress(OSError):  # then it is among the damaged
            groups.setdefault(key(place[1]) or place, []).append(place)
    return [group for group in groups.values() if len(group) > 1]


def _class_problems(split: str, splits: dict[str, LabelSet]) -> Iterator[Problem]:
    labels = splits[split]
    training = next((found for name, found in splits.items() if role(name) not in HELD_OUT), None)
    learnt = training.objects() if training else None
    for name, count in labels.objects().items():
        if labels is training and not count:
            yield Problem("Found {} with nothing to learn from", "class", labels.source, name)
        elif learnt is not None and count and not learnt.get(name):
            yield Problem("Found {} that training never sees", "class", labels.source, name)
