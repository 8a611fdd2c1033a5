"""The index file: one SQLite database, which gives atomic changes and locking."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from safetensors import SafetensorError

from sppnet.data.folders import IMAGE_SUFFIXES, LABEL_SUFFIXES
from sppnet.errors import InputError

FORMAT_VERSION = 1
_APPLICATION = int.from_bytes(b"SPPi")
_PATIENCE = 120  # seconds to wait for another process's change
_SMALLEST = 512  # bytes in a database; SQLite takes some smaller files for empty ones

# Paths are bytes, since a file's name need not be valid text. Files with equal contents share a
# picture. A picture never changes and its id is never reused, so a search needs no long lock.
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE network (digest TEXT NOT NULL, packed BLOB NOT NULL);
CREATE TABLE folder (absolute BLOB NOT NULL, from_index BLOB NOT NULL);
CREATE TABLE files (
    name BLOB PRIMARY KEY, digest TEXT NOT NULL,
    bytes INTEGER NOT NULL, modified INTEGER NOT NULL, touched INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX files_by_digest ON files (digest);
CREATE TABLE pictures (
    id INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT UNIQUE NOT NULL,
    width INTEGER NOT NULL, height INTEGER NOT NULL
);
CREATE TABLE regions (id INTEGER PRIMARY KEY, boxes BLOB NOT NULL);
CREATE TABLE vectors (id INTEGER PRIMARY KEY, block BLOB NOT NULL)
"""


def is_made(path: Path) -> bool:
    """Whether there is an index yet. Any other file is refused, unless it is blank."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; an index is one file")
    if path.suffix.lower() in IMAGE_SUFFIXES:
        raise InputError(f"{path}: is the name of an image, not of an index")
    if not path.exists():
        return False
    foreign = InputError(f"{path}: exists, and is not an sppnet index")
    if not path.is_file() or 0 < path.stat().st_size < _SMALLEST:
        raise foreign
    with connected(path) as database:
        application, version, tables = database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
    if not (application or version or tables) and path.suffix.lower() not in LABEL_SUFFIXES:
        return False  # as a run that was killed at its start leaves it
    if application != _APPLICATION:
        raise foreign
    if version != FORMAT_VERSION:
        raise InputError(f"{path}: index format {version} needs a newer sppnet")
    return True


def make(path: Path, packed: bytes) -> None:
    """Start an index that holds this network, unless another process has just done so."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with connected(path, "rwc") as database:
        database.execute("PRAGMA page_size = 65536")  # vectors are read with few system calls
        database.execute("PRAGMA auto_vacuum = FULL")  # the file shrinks when images go
        with transaction(database):
            if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                for statement in _SCHEMA.split(";"):
                    database.execute(statement)
                digest = hashlib.sha256(packed).hexdigest()
                database.execute("INSERT INTO network VALUES (?, ?)", (digest, packed))


@contextmanager
def connected(path: Path, mode: str = "rw") -> Iterator[sqlite3.Connection]:
    """Even readers ask to write, to undo a killed run's last step. A read-only file opens too."""
    address = f"{path.absolute().as_uri()}?mode={mode}"
    try:
        with closing(sqlite3.connect(address, _PATIENCE, isolation_level=None, uri=True)) as opened:
            yield opened
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_CORRUPT:
            raise _damaged(path) from error
        cause = "exists, and is not an sppnet index" if code == sqlite3.SQLITE_NOTADB else error
        raise InputError(f"{path}: {cause}") from error


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    with database:
        database.execute("BEGIN IMMEDIATE")
        yield


@contextmanager
def interpreting(path: Path) -> Iterator[None]:
    """Name the index if the block cannot use what it holds."""
    try:
        yield
    except InputError:
        raise
    except (SafetensorError, LookupError, TypeError, ValueError) as error:
        raise _damaged(path) from error


def stored_folders(database: sqlite3.Connection, path: Path) -> list[Path]:
    """Where the folder was, and where it would be had it moved along with the index."""
    return [
        Path(os.path.normpath(path.resolve().parent / os.fsdecode(place)))
        for place in database.execute("SELECT * FROM folder").fetchone() or ()
    ]


def store_folder(database: sqlite3.Connection, path: Path, folder: Path) -> None:
    same_drive = folder.drive == path.resolve().drive
    from_index = os.path.relpath(folder, path.resolve().parent) if same_drive else folder
    row = os.fsencode(folder), os.fsencode(Path(from_index).as_posix())
    if database.execute("SELECT * FROM folder").fetchone() != row:
        database.execute("DELETE FROM folder")
        database.execute("INSERT INTO folder VALUES (?, ?)", row)


def _damaged(path: Path) -> InputError:
    return InputError(f"{path}: the index is damaged; delete it and index the folder again")
