"""Bringing an index up to date with its folder, in steps that each leave it whole."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sppnet.errors import InputError
from sppnet.files import file_digest
from sppnet.tasks.search.catalogue import Catalogue
from sppnet.tasks.search.embedding import Description
from sppnet.tasks.search.survey import Record, Stamp, Survey

# Whichever comes first: the most work that a kill loses, and the most pictures in memory.
_SECONDS_PER_STEP = 3.0
_PICTURES_PER_STEP = 128

Outcomes = Iterable[tuple[Path, Description | InputError]]


@dataclass
class Update:
    """What one update did, in files."""

    added: int = 0
    changed: int = 0
    moved: int = 0
    removed: int = 0
    unchanged: int = 0
    errors: list[str] = field(default_factory=list)  # "file: cause" for what could not be read

    def __str__(self) -> str:
        return ", ".join(f"{n:,} {name}" for name, n in vars(self).items() if name != "errors")

    def count(self, before: Record | None, after: Record) -> None:
        if before is None:
            self.added += 1
        elif before.digest != after.digest:
            self.changed += 1
        else:
            self.unchanged += 1


def rearrange(catalogue: Catalogue, found: Survey, done: Update) -> dict[str, Stamp]:
    """Make every change that needs no network, in one step. Returns the files that do need it."""
    fresh, known = dict(found.fresh), catalogue.known
    departed = Counter(known[name].digest for name in found.gone)
    with catalogue.step():
        for name in found.gone:
            catalogue.remove_file(name)
        for name, record in found.familiar.items():
            if not catalogue.holds(record.digest):  # another update has just dropped it
                fresh[name] = record.stamp
                continue
            catalogue.set_file(name, record)
            if name not in known and departed[record.digest]:
                departed[record.digest] -= 1
                done.moved += 1
            else:
                done.count(known.get(name), record)
    done.unchanged += found.unchanged
    done.removed += departed.total()
    done.errors += found.unreachable
    return fresh


def add(
    catalogue: Catalogue, stamps: Mapping[str, Stamp], outcomes: Outcomes, done: Update
) -> None:
    """Store outcomes as they come. `stamps` are from before the files were decoded."""
    waiting: list[tuple[str, Record, Description | InputError]] = []

    def store() -> None:
        ready, waiting[:] = waiting[:], []
        with catalogue.step():
            for name, record, outcome in ready:
                if isinstance(outcome, InputError):
                    catalogue.remove_file(name)  # its vectors are of what it used to show
                    done.errors.append(str(outcome))
                else:
                    catalogue.add_picture(record.digest, outcome)
                    catalogue.set_file(name, record)
                    done.count(catalogue.known.get(name), record)

    due = time.monotonic() + _SECONDS_PER_STEP
    try:
        for path, outcome in outcomes:
            name = path.relative_to(catalogue.folder).as_posix()
            try:
                record = Record(file_digest(path), Stamp.of(path))
            except OSError as error:  # it may come back, so what is known of it stays
                done.errors.append(f"{path}: {error.strerror}")
                continue
            if record.stamp != stamps[name]:
                done.errors.append(f"{path}: changed during the update; run it again")
                continue
            waiting.append((name, record, outcome))
            if len(waiting) >= _PICTURES_PER_STEP or time.monotonic() >= due:
                store()
                due = time.monotonic() + _SECONDS_PER_STEP
    finally:
        if waiting:
            store()
