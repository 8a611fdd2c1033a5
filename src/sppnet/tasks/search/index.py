"""An index of one folder's images, searched by picture or by region."""

import hashlib
import os
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain, islice
from numbers import Integral
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from sppnet.data import find_images
from sppnet.errors import InputError
from sppnet.nets import checked_device
from sppnet.tasks.search import store
from sppnet.tasks.search.blocks import scan
from sppnet.tasks.search.catalogue import Catalogue
from sppnet.tasks.search.embedding import Embedder, default_embedder, describe_each, per_image
from sppnet.tasks.search.matches import matches
from sppnet.tasks.search.survey import holds_most, survey
from sppnet.tasks.search.updating import Outcomes, Update, add, rearrange

Describe = Callable[[Embedder, Sequence[Path]], Outcomes]


class Index:
    """The index in the file `path`, which the first `update` makes. Nothing is held open."""

    def __init__(self, path: str | os.PathLike[str], device: str | torch.device = "cpu") -> None:
        self.path = Path(path)
        self.device = checked_device(device)

    def __len__(self) -> int:
        """The number of images."""
        if not store.is_made(self.path):
            return 0
        with store.connected(self.path) as database:
            return database.execute("SELECT count(*) FROM files").fetchone()[0]

    @property
    def embedder(self) -> Embedder:
        """The network that the index holds."""
        if not store.is_made(self.path):
            raise InputError(f"{self.path}: no such index; `sppnet index` makes one")
        with store.connected(self.path) as database, store.interpreting(self.path):
            (digest,) = database.execute("SELECT digest FROM network").fetchone()
            return _stored_embedder(self.path, digest, self.device)

    def update(
        self,
        folder: str | os.PathLike[str],
        *,
        force: bool = False,
        progress: bool = False,
        describe: Describe = describe_each,
    ) -> Update:
        """Take in what was added, changed, moved or removed in a folder and below it.

        A folder that is empty, or is not the indexed one, is refused, and images that are out of
        reach are kept; `force` takes the folder as it is. `describe` does the network's work.
        """
        is_made = store.is_made(self.path)
        root = Path(folder).resolve()
        names = [path.relative_to(folder).as_posix() for path in find_images(folder)]
        if not os.access(root, os.R_OK | os.X_OK):
            raise InputError(f"{folder}: no permission to read it")
        if not names and not (force and is_made):
            kept = ", so the index stays as it is (--force empties it)" if is_made else ""
            raise InputError(f"{folder}: found no images{kept}")
        if not is_made:
            store.make(self.path, default_embedder(self.device).packed())
        done = Update()
        with store.connected(self.path) as database:
            catalogue = Catalogue(database, self.path, root)
            if not force:
                self._check_same_folder(catalogue, names)
            found = survey(root, names, catalogue.known, progress)
            if force:
                hidden = chain.from_iterable(found.unreachable.values())
                found.gone += catalogue.known.keys() & hidden
            if fresh := rearrange(catalogue, found, done):
                outcomes = describe(self.embedder, [root / name for name in fresh])
                shown = tqdm(
                    outcomes, "Indexing", len(fresh), False, unit="image", disable=not progress
                )
                add(catalogue, fresh, shown, done)
        return done

    def search(self, image: Any, box: Any = None, k: int = 10) -> list[Any]:
        """A `Match` for each of the `k` images with a region most like the query, best first.

        The query is a path, PIL image, array or tensor, or its `box`, x0, y0, x1, y1 in upright
        pixels. A list gives a list, and takes a list of boxes.
        """
        if not isinstance(k, Integral) or k < 1:
            raise InputError(f"k {k}: must be a whole number, at least 1")
        if isinstance(image, list | tuple):
            return [self.search(*pair, k) for pair in per_image(image, box)]
        queries = self.embedder.query(image, box)
        with store.connected(self.path) as database, store.interpreting(self.path):
            ranking = scan(self.path, queries)
            folders = store.stored_folders(database, self.path)
            return list(islice(matches(database, ranking, folders), k))

    def _check_same_folder(self, catalogue: Catalogue, names: list[str]) -> None:
        former, folder = catalogue.former_folder, catalogue.folder
        if not catalogue.known or former in (None, folder):
            return
        if former in folder.parents or not holds_most(folder, names, catalogue.known):
            raise InputError(
                f"{self.path}: is the index of {former}, not of {folder}; "
                "name another index, or replace what this one holds with --force"
            )


@lru_cache(maxsize=4)
def _stored_embedder(path: Path, digest: str, device: torch.device) -> Embedder:
    with store.connected(path) as database:
        (packed,) = database.execute("SELECT packed FROM network").fetchone()
    if hashlib.sha256(packed).hexdigest() != digest:
        raise ValueError("the network is not the one that was stored")
    return Embedder.unpacked(packed, device)
