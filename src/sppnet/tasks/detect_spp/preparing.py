"""Before any learning: each image's windows, and its narrowed maps in the store."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import torch
from torch import Tensor

from sppnet.data import LabelledImage
from sppnet.features.cache import MapCache
from sppnet.features.store import MapStore
from sppnet.features.views import View
from sppnet.tasks.detect_spp.examples import Example
from sppnet.tasks.detect_spp.model import SppDetector

_SAMPLED_IMAGES = 128
_SAMPLED_WINDOWS = 1024
_SAMPLE_MEMORY = 200_000_000


def examples_of(
    model: SppDetector, images: Sequence[LabelledImage], contents: Sequence[str], store: MapStore
) -> Iterator[Example]:
    def example(image: LabelledImage, content: str) -> Example:
        proposals = model.propose(image.path)
        boxes = np.vstack([image.boxes[~image.ignored], proposals])
        windows = model.place(boxes, (image.width, image.height))
        return Example(image, content, proposals, windows, store)

    threads = ThreadPoolExecutor(torch.get_num_threads())
    try:
        yield from threads.map(example, images, contents)
    finally:
        threads.shutdown(cancel_futures=True)


def fill(
    model: SppDetector,
    examples: Sequence[Example],
    cache: MapCache | None,
    rng: np.random.Generator,
) -> Iterator[None]:
    """Store every example's maps, yielding after each. The first few set the narrowing."""

    def levels(example: Example) -> Iterator[tuple[View, list[Tensor]]]:
        return model.levels(example.image.path, example.content, example.windows.views, cache)

    def keep(example: Example, view: View, maps: list[Tensor]) -> None:
        example.store[example.content, view] = [model.narrowed(maps).cpu()]

    examples = sorted(examples, key=lambda example: not len(example.roles.positives))
    sample, cells = examples[:_SAMPLED_IMAGES], []
    with closing(MapStore(_SAMPLE_MEMORY)) as waiting:
        for example in sample:
            rows = _typical_windows(example, _SAMPLED_WINDOWS // len(sample), rng)
            for view, maps in levels(example):
                waiting[example, view] = maps
                own = rows[example.windows.scales[rows] == example.windows.views.index(view)]
                cells.append(_cells_in(example.windows.cells[own], maps))
            yield
        model.heads.narrowing.fit(torch.cat(cells))
        for example in sample:
            for view in example.windows.views:
                keep(example, view, waiting[example, view])
    for example in examples[_SAMPLED_IMAGES:]:
        for view, maps in levels(example):
            keep(example, view, maps)
        yield


def _typical_windows(example: Example, count: int, rng: np.random.Generator) -> np.ndarray:
    """Mostly on objects, so that the narrowing keeps what tells them apart."""
    kinds = (example.roles.positives, 3), (np.arange(len(example.windows)), 1)
    drawn = [rng.choice(rows, count * share // 4 if len(rows) else 0) for rows, share in kinds]
    return np.concatenate(drawn)


def _cells_in(windows: np.ndarray, maps: list[Tensor]) -> Tensor:
    """(N, channels of all levels) from 4 x 4 points in windows that are on the finest level."""
    finest = max(level.shape[3] for level in maps)
    low, high = np.hsplit(windows, 2)
    shares = (np.indices((4, 4)).reshape(2, -1, 1).T + 0.5) / 4
    points = (low[:, None] + shares * (high - low)[:, None]).reshape(-1, 2)
    parts = []
    for level in maps:
        x, y = (points * level.shape[3] / finest).astype(int).T
        parts.append(level[0].permute(1, 2, 0)[y, x])
    return torch.cat(parts, 1).float()
