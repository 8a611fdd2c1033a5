"""The stored vectors, a few pictures to a block, and the pass that compares a query with them.

A block is where each picture's codes end, and then the codes. With one picture to a read, threads
would spend longer queuing for the interpreter's lock than reading.
"""

import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch

from sppnet.jit import kernel
from sppnet.tasks.search.codes import best_region, encoded_queries
from sppnet.tasks.search.store import connected

_SLOTS = 4  # pictures to a block, which then fits in a core's cache
_HEADER = 4 * _SLOTS  # bytes
_BLOCKS_PER_READ = 128  # an update may write between two reads

Scored = tuple[float, int, int]  # a cosine, the picture's id, and the place of its best region


def put_codes(database: sqlite3.Connection, picture: int, codes: bytes) -> None:
    """Store a picture's codes; none removes them."""
    number, slot = divmod(picture, _SLOTS)
    stored = database.execute("SELECT block FROM vectors WHERE id = ?", (number,)).fetchall()
    block = stored[0][0] if stored else bytes(_HEADER)
    edges = [_HEADER, *np.frombuffer(block, "<i4", _SLOTS)]
    parts = [block[start:end] for start, end in pairwise(edges)]
    parts[slot] = codes
    database.execute("DELETE FROM vectors WHERE id = ?", (number,))
    if any(parts):
        ends = (_HEADER + np.cumsum(list(map(len, parts)))).astype("<i4").tobytes()
        database.execute("INSERT INTO vectors VALUES (?, ?)", (number, b"".join([ends, *parts])))


def scan(path: Path, queries: np.ndarray) -> Iterator[Scored]:
    """Each picture's best region for either of two unit vectors, best first."""
    wanted = encoded_queries(queries)
    with connected(path) as database:
        (last,) = database.execute("SELECT max(id) FROM vectors").fetchone()
    scores = np.full(((last or 0) + 1, _SLOTS), np.nan)
    places = np.zeros(scores.shape, int)

    def score(start: int) -> None:
        stop = min(start + _BLOCKS_PER_READ, len(scores))
        with connected(path) as database:
            database.execute("PRAGMA cache_size = 4")  # pages; a larger one spills the processor's
            database.execute("BEGIN")
            (numbers,) = database.execute(
                f"SELECT group_concat(DISTINCT id / {_SLOTS}) FROM pictures "
                "WHERE id >= ? AND id < ?",
                (start * _SLOTS, stop * _SLOTS),
            ).fetchone()
            for number in map(int, numbers.split(",") if numbers else ()):
                with database.blobopen("vectors", "block", number, readonly=True) as blob:
                    block = np.frombuffer(blob.read(), np.int8)
                ends = np.frombuffer(block, "<i4", _SLOTS)
                _score_block(block, ends, wanted, scores[number], places[number])

    with ThreadPoolExecutor(torch.get_num_threads()) as threads:
        list(threads.map(score, range(0, len(scores), _BLOCKS_PER_READ)))
    order = np.argsort(-scores, None, "stable")[: np.isfinite(scores).sum()]
    return ((float(scores.flat[i]), int(i), int(places.flat[i])) for i in order)


@kernel
def _score_block(
    block: np.ndarray, ends: np.ndarray, queries: np.ndarray, scores: np.ndarray, places: np.ndarray
) -> None:
    start = _HEADER
    for slot in range(_SLOTS):
        if ends[slot] > start:
            scores[slot], places[slot] = best_region(block[start : ends[slot]], queries)
            start = ends[slot]
