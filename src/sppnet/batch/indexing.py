"""The network's share of `Index.update`, on a cluster."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from sppnet.batch.cluster import Arrays, Cluster
from sppnet.errors import InputError
from sppnet.tasks.search.embedding import Description, Embedder, describe_each
from sppnet.tasks.search.index import Describe
from sppnet.tasks.search.updating import Outcomes


def describer(cluster: Cluster | None) -> Describe:
    """For `Index.update(folder, describe=...)`: on `cluster`, or else here."""
    return partial(_describe_on, cluster) if cluster else describe_each


def _describe_on(cluster: Cluster, embedder: Embedder, paths: Sequence[Path]) -> Outcomes:
    with closing(cluster.each(partial(_rebuilt, embedder.packed()), paths)) as outcomes:
        for path, found in zip(paths, outcomes, strict=True):
            yield path, found if isinstance(found, InputError) else _description(found)


def _described(embedder: Embedder, path: Path) -> Arrays:
    return {name: np.asarray(value) for name, value in embedder.describe(path)._asdict().items()}


def _description(arrays: Arrays) -> Description:
    return Description(tuple(arrays["size"].tolist()), arrays["regions"], arrays["vectors"])


def _rebuilt(packed: bytes, device: str) -> Callable[[Path], Arrays]:
    return partial(_described, Embedder.unpacked(packed, device))
