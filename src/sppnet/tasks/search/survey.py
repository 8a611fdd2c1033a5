"""How a folder differs from what an index remembers of it. Nothing here writes."""

import os
import stat
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from sppnet.files import file_digest

_SAMPLE = 32  # files that are read to tell whether a folder is the indexed one, moved


class Stamp(NamedTuple):
    """While this stays the same, a file is not read again."""

    bytes: int
    modified: int
    touched: int  # changes even when a tool puts the time of modification back

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "not an ordinary file")
        return cls(status.st_size, _signed(status.st_mtime_ns), _signed(status.st_ctime_ns))


class Record(NamedTuple):
    digest: str
    stamp: Stamp


@dataclass
class Survey:
    """The files by their names below the folder."""

    unchanged: int = 0
    familiar: dict[str, Record] = field(default_factory=dict)  # the index has their contents
    fresh: dict[str, Stamp] = field(default_factory=dict)  # these need the network
    gone: list[str] = field(default_factory=list)
    unreachable: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by error


def survey(folder: Path, names: list[str], known: Mapping[str, Record], progress: bool) -> Survey:
    found = Survey()
    sizes = {record.stamp.bytes for record in known.values()}
    digests = {record.digest for record in known.values()}
    for name in tqdm(names, "Checking", unit="file", leave=False, disable=not progress, delay=1):
        try:
            stamp = Stamp.of(folder / name)
            if name in known and known[name].stamp == stamp:
                found.unchanged += 1
            elif stamp.bytes in sizes and (digest := file_digest(folder / name)) in digests:
                found.familiar[name] = Record(digest, stamp)
            else:
                found.fresh[name] = stamp
        except OSError as error:
            found.unreachable[f"{folder / name}: {error.strerror}"].append(name)
    for name in sorted(known.keys() - names):
        if obstacle := _obstacle(folder / name):
            message = f"{obstacle}: cannot be opened, so its images stay in the index as they were"
            found.unreachable[message].append(name)
        else:
            found.gone.append(name)
    return found


def holds_most(folder: Path, names: list[str], known: Mapping[str, Record]) -> bool:
    """Whether at least half of the known files are in the folder, at any depth."""
    namesakes = defaultdict(list)
    for name in names:
        namesakes[Path(name).name].append(folder / name)
    sample = list(known.items())[:: -(-len(known) // _SAMPLE)]
    held = sum(
        any(_has_contents(path, record) for path in namesakes[Path(name).name])
        for name, record in sample
    )
    return 2 * held >= len(sample)


def _has_contents(path: Path, record: Record) -> bool:
    try:
        return Stamp.of(path).bytes == record.stamp.bytes and file_digest(path) == record.digest
    except OSError:
        return False


def _obstacle(path: Path) -> Path | None:
    """What hides a file that may well exist: a closed folder, or a link to an absent disk."""
    nearest = next(place for place in path.parents if os.path.lexists(place))
    is_file = os.path.isfile(nearest)  # noqa: PTH113 - pathlib's raises without permission
    return None if is_file or os.access(nearest, os.R_OK | os.X_OK) else nearest


def _signed(nanoseconds: int) -> int:
    """Wrapped to SQLite's integers, which a date from a broken clock may exceed."""
    return (nanoseconds + 2**63) % 2**64 - 2**63
