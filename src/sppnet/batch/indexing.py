"""The network's share of `Index.update`, side by side or on a cluster."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from sppnet.batch.cluster import Arrays, Cluster
from sppnet.batch.lanes import side_by_side
from sppnet.errors import InputError
from sppnet.tasks.search.embedding import Description, Embedder
from sppnet.tasks.search.index import Describe
from sppnet.tasks.search.updating import Outcomes


def describer(cluster: Cluster | None = None) -> Describe:
    """For `Index.update(folder, describe=...)`: several images at once, here or on `cluster`."""

    def describe(embedder: Embedder, paths: Sequence[Path]) -> Outcomes:
        if cluster:
            outcomes = cluster.each(partial(_rebuilt, embedder.packed()), paths)
        else:
            outcomes = side_by_side(partial(_described, embedder), paths)
        with closing(outcomes):
            for path, found in zip(paths, outcomes, strict=True):
                yield path, found if isinstance(found, InputError) else _description(found)

    return describe


def _described(embedder: Embedder, path: Path) -> Arrays:
    found = embedder.describe(embedder.decode(path))
    return {name: np.asarray(value) for name, value in found._asdict().items()}


def _description(arrays: Arrays) -> Description:
    return Description(tuple(arrays["size"].tolist()), arrays["regions"], arrays["vectors"])


def _rebuilt(packed: bytes, device: str) -> Callable[[Path], Arrays]:
    return partial(_described, Embedder.unpacked(packed, device))
