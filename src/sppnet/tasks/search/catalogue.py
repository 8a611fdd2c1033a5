"""The changes that can be made to an index's files and pictures."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sppnet.errors import InputError
from sppnet.tasks.search.blocks import put_codes
from sppnet.tasks.search.codes import encoded
from sppnet.tasks.search.embedding import Description
from sppnet.tasks.search.store import store_folder, stored_folders, transaction
from sppnet.tasks.search.survey import Record, Stamp


class Catalogue:
    """An index as one update of `folder` sees it."""

    def __init__(self, database: sqlite3.Connection, path: Path, folder: Path) -> None:
        self._database, self._path, self.folder = database, path, folder
        self._released: set[str] = set()  # the digests that have lost a file in this step
        self.former_folder = self._stored_folder()
        self.known = {
            os.fsdecode(name): Record(digest, Stamp(*stamp))
            for name, digest, *stamp in database.execute("SELECT * FROM files")
        }

    @contextmanager
    def step(self) -> Iterator[None]:
        """Changes that are made together or not at all, and leave no picture without a file."""
        with transaction(self._database):
            if self._stored_folder() not in (self.former_folder, self.folder):
                raise InputError(f"{self._path}: another update has given it another folder")
            store_folder(self._database, self._path, self.folder)
            yield
            for digest in self._released:
                self._drop_if_unused(digest)
        self._released.clear()
        self.former_folder = self.folder

    def holds(self, digest: str) -> bool:
        found = self._database.execute("SELECT 1 FROM pictures WHERE digest = ?", (digest,))
        return bool(found.fetchall())

    def add_picture(self, digest: str, description: Description) -> None:
        if self.holds(digest):
            return
        (size, regions, vectors), run = description, self._database.execute
        picture = run("INSERT INTO pictures VALUES (NULL, ?, ?, ?)", (digest, *size)).lastrowid
        assert picture is not None
        run("INSERT INTO regions VALUES (?, ?)", (picture, regions.astype("<f4").tobytes()))
        put_codes(self._database, picture, encoded(vectors))

    def set_file(self, name: str, record: Record) -> None:
        self.remove_file(name)
        row = os.fsencode(name), record.digest, *record.stamp
        self._database.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?)", row)

    def remove_file(self, name: str) -> None:
        key = (os.fsencode(name),)
        held = self._database.execute("SELECT digest FROM files WHERE name = ?", key)
        self._released.update(digest for (digest,) in held)
        self._database.execute("DELETE FROM files WHERE name = ?", key)

    def _drop_if_unused(self, digest: str) -> None:
        for (picture,) in self._database.execute(
            "SELECT id FROM pictures LEFT JOIN files USING (digest) "
            "WHERE digest = ? AND name IS NULL",
            (digest,),
        ).fetchall():
            for table in "pictures", "regions":
                self._database.execute(f"DELETE FROM {table} WHERE id = ?", (picture,))
            put_codes(self._database, picture, b"")

    def _stored_folder(self) -> Path | None:
        return next(iter(stored_folders(self._database, self._path)), None)
