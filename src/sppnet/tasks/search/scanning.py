"""Comparing a query with every stored vector, as the vectors come off the disk."""

from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter
from pathlib import Path

import numpy as np
import torch

from sppnet.tasks.search.codes import best_region, encoded_queries
from sppnet.tasks.search.store import connected

_PICTURES_PER_READ = 512  # an update may write between two reads

Scored = tuple[float, int, int]  # a cosine, the picture's id, and the place of its best region


def scan(path: Path, queries: np.ndarray) -> list[Scored]:
    """Each picture's best region for either of two unit vectors, best first."""
    wanted = encoded_queries(queries)

    def scored(start: int) -> list[Scored]:
        found = []
        with connected(path) as database:
            database.execute("PRAGMA cache_size = 4")  # pages; a larger one spills the processor's
            database.execute("BEGIN")
            # One row, then blobs: threads that step through rows queue for the interpreter's lock.
            (ids,) = database.execute(
                "SELECT group_concat(id, ' ') FROM pictures WHERE id >= ? AND id < ?",
                (start, start + _PICTURES_PER_READ),
            ).fetchone()
            for picture in map(int, (ids or "").split()):
                with database.blobopen("vectors", "codes", picture, readonly=True) as blob:
                    score, region = best_region(np.frombuffer(blob.read(), np.int8), wanted)
                found.append((score, picture, region))
        return found

    with connected(path) as database:
        (last,) = database.execute("SELECT max(id) FROM pictures").fetchone()
    with ThreadPoolExecutor(torch.get_num_threads()) as threads:
        reads = threads.map(scored, range(0, (last or 0) + 1, _PICTURES_PER_READ))
        return sorted((one for found in reads for one in found), key=itemgetter(0), reverse=True)
