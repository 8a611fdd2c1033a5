"""The work on one image, which is the same in a lane and on another machine."""

import io
import math
import os
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sppnet.batch.cluster import Arrays, Cluster
from sppnet.batch.packing import Packed
from sppnet.data import Classification, Detections
from sppnet.data.drawing import font_for
from sppnet.errors import InputError
from sppnet.tasks.lanes import side_by_side
from sppnet.tasks.model import Model, check_threshold

Found = Detections | Classification

_DRAWN_PIXELS = 2**26  # a larger image is drawn smaller, since a drawing is held whole
_JPEG_SIDE = 65_500


@dataclass(frozen=True)
class Predictor:
    model: Model[Any]
    threshold: float | None
    every: bool = False  # whether results hold every candidate, unless a threshold is given
    draws: bool = False
    font: Path | None = None

    def __post_init__(self) -> None:
        """Refuse now what would otherwise be taken for each image's fault."""
        check_threshold(self.threshold)
        if self.font:
            font_for([], 12, self.font)

    def __call__(self, path: Path) -> Arrays:
        """What `result` needs, and under "drawing" the bytes of a JPEG."""
        found = self.model.predict(path, threshold=self.threshold or 0)
        kept = found if self.every else self.confident(found)
        arrays = {"size": np.array([found.width, found.height])}
        arrays |= {"labels": kept.labels, "scores": kept.scores}
        if isinstance(kept, Detections):
            arrays["boxes"] = kept.boxes
        if self.draws:
            arrays["drawing"] = np.frombuffer(self._drawn(self.confident(found)), np.uint8)
        return arrays

    def confident(self, found: Found) -> Found:
        return self.model.shortlist(found) if self.threshold is None else found

    def result(self, path: Path, arrays: Arrays) -> Found:
        model: Any = self.model
        scores, labels = np.asarray(arrays["scores"], np.float32), np.asarray(arrays["labels"], str)
        width, height = map(int, arrays["size"])
        source = width, height, path, model.value_range
        if "boxes" not in arrays:
            return Classification(scores, labels, model.classes, model.multi_label, *source)
        boxes = np.asarray(arrays["boxes"], np.float32).reshape(-1, 4)
        return Detections(boxes, scores, labels, model.classes, *source)

    def each(
        self, paths: Sequence[Path], cluster: Cluster | None
    ) -> Generator[Arrays | InputError, None, None]:
        if cluster:
            own = self.threshold, self.every, self.draws, self.font and self.font.absolute()
            return cluster.each(partial(_rebuilt, Packed.of(self.model), own), paths)
        return side_by_side(self, paths)

    def _drawn(self, found: Found) -> bytes:
        longest, pixels = max(found.width, found.height), found.width * found.height
        side = min(_JPEG_SIDE, int(longest * math.sqrt(_DRAWN_PIXELS / pixels)))
        picture = found.draw(self.font, side=side if side < longest else None)
        picture.save(file := io.BytesIO(), "JPEG", quality=92, subsampling=0)
        return file.getvalue()


def predict_each(
    model: Model[Any],
    paths: Iterable[str | os.PathLike[str]],
    threshold: float | None = None,
    cluster: Cluster | None = None,
) -> Generator[tuple[Path, Found | InputError], None, None]:
    """Each image file with what `model.predict` gives for it, or why it cannot be read, in order.

    Only a few results are ever held. Close this to stop the work early.
    """
    predictor, files = Predictor(model, threshold), list(map(Path, paths))
    with closing(predictor.each(files, cluster)) as outcomes:
        for path, outcome in zip(files, outcomes, strict=True):
            failed = isinstance(outcome, InputError)
            yield path, outcome if failed else predictor.result(path, outcome)  # type: ignore


def _rebuilt(packed: Packed, own: tuple[Any, ...], device: str) -> Predictor:
    return Predictor(packed.opened(device), *own)
