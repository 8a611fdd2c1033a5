"""The results of an unfinished run: a line of settings, then a line of JSON for each image.

Lines are only ever added, so a kill can tear only the last one. Numbers are kept in full, so that
the output is the same however often the run was stopped.
"""

import json
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from sppnet.batch.worker import Arrays
from sppnet.data.folders import in_full
from sppnet.data.wording import counted
from sppnet.errors import InputError

Stamp = list[int] | None  # a file's size and date

_OPENING = b'{"sppnet_unfinished_run": '
_VERSION = 1


def stamp_of(image: Path) -> Stamp:
    with suppress(OSError):
        state = image.stat()
        return [state.st_size, state.st_mtime_ns]
    return None


class Journal:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._lines: dict[str, tuple[int, Stamp]] = {}  # where each image's latest one starts

    def __len__(self) -> int:
        return len(self._lines)

    def holds(self, image: Path, stamp: Stamp) -> bool:
        """Whether it has a result for the file as it is now."""
        line = self._lines.get(_key(image))
        return line is not None and line[1] == stamp

    def __getitem__(self, image: Path) -> Arrays:
        self._file.seek(self._lines[_key(image)][0])
        return json.loads(self._file.readline())

    def add(self, image: Path, stamp: Stamp, arrays: Arrays) -> None:
        lists = {name: array.tolist() for name, array in arrays.items()}
        start = self._append({"image": _key(image), "stamp": stamp} | lists)
        self._lines[_key(image)] = start, stamp

    def _append(self, line: dict[str, Any]) -> int:
        start = self._file.seek(0, 2)
        self._file.write(json.dumps(line).encode() + b"\n")
        self._file.flush()
        return start

    def _read(self) -> tuple[bytes, int]:
        """Note each whole line. Returns the first, and where the last one ends."""
        self._file.seek(0)
        end = len(header := self._file.readline())
        for line in self._file:
            if line.endswith(b"\n"):
                # A power cut can leave zeros in the middle. Those images are done again.
                with suppress(ValueError, KeyError, TypeError):
                    entry = json.loads(line)
                    self._lines[entry["image"]] = end, entry["stamp"]
                end += len(line)
        return header, end

    def _objection(self, header: bytes, settings: dict[str, Any], images: Collection[Path]) -> str:
        try:
            before = json.loads(header)
        except ValueError:
            return "is damaged"
        if changed := next((key for key in settings if before.get(key) != settings[key]), None):
            return f"is from a run that differs in its {changed}; repeat that run's command"
        others = self._lines.keys() - set(map(_key, images))
        if len(others) == len(self) or any(Path(other).exists() for other in others):
            return f"has results for {counted(len(others), 'other image')}; give the same inputs"
        return ""


@contextmanager
def journal_at(
    path: Path, settings: dict[str, Any], images: Collection[Path], *, resume: bool, holder: Path
) -> Iterator[Journal]:
    """The file goes once the block has finished, or if it fails before there is any result.

    `holder` is what to remove in order to start again: the file, or the folder that it is in.
    """
    settings = {"sppnet_unfinished_run": True, "version": _VERSION} | settings
    path.parent.mkdir(parents=True, exist_ok=True)
    journal = None
    try:
        with path.open("a+b") as file:
            _lock(file, holder)
            journal = _taken_over(file, settings, images, resume, holder)
            yield journal
    except BaseException:
        if journal is not None and not len(journal):
            path.unlink(missing_ok=True)
        raise
    path.unlink(missing_ok=True)


def _taken_over(
    file: IO[bytes], settings: dict[str, Any], images: Collection[Path], resume: bool, holder: Path
) -> Journal:
    journal = Journal(file)
    header, end = journal._read()
    if not _OPENING.startswith(header[: len(_OPENING)]):
        raise InputError(f"{file.name}: exists, and may be your data; give another output")
    if not len(journal):
        file.truncate(0)
        journal._append(settings)
        return journal
    if not resume:
        done = counted(len(journal), "image")
        raise InputError(
            f"{holder}: holds {done} of an unfinished run; go on with --resume, or remove it"
        )
    if objection := journal._objection(header, settings, images):
        raise InputError(f"{holder}: {objection}, or remove it to start again")
    file.truncate(end)
    return journal


def _lock(file: IO[bytes], holder: Path) -> None:
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{holder}: is being written by another run") from None
        except OSError:
            pass  # some network disks have no locks


def _key(image: Path) -> str:
    return str(in_full(image))
