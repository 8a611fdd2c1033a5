"""Training examples: which scales are taken of each labelled image."""

import math

import numpy as np

from sppnet.data import LabelledImage
from sppnet.features.extraction import Shot
from sppnet.tasks.detect.examples import Example
from sppnet.tasks.job import Job
from sppnet.tasks.overfeat.recogniser import ALL_SCALES, SCALES, Recogniser

_VIEW_BUDGET = 50  # megapixels for the backbone, spent on more views while the set is small
_LEAST_VIEWS = 2


def megapixels(job: Job, recogniser: Recogniser) -> float:
    """Of the whole set, at one typical scale."""
    views = (recogniser.views((image.width, image.height), SCALES) for image in job.labels.images)
    return sum(math.prod(view.canvas) for some in views for view in some) / SCALES / 1e6


def examples_of(job: Job, recogniser: Recogniser, held: set[str]) -> list[Example]:
    """Held-back images have at least the views that prediction takes."""
    count = max(_LEAST_VIEWS, round(_VIEW_BUDGET / megapixels(job, recogniser)))
    return [
        example
        for image, content in zip(job.labels.images, job.contents, strict=True)
        for example in _all(recogniser, image, content)[: max(count, SCALES * (content in held))]
    ]


def _all(recogniser: Recogniser, image: LabelledImage, content: str) -> list[Example]:
    """Prediction's views, small and large in turn, and then the others."""
    # Drawn from the content alone, so that any later run finds their maps in the cache.
    rng, size = np.random.default_rng(int(content, 16)), (image.width, image.height)
    usual, every = recogniser.views(size, SCALES), recogniser.views(size, ALL_SCALES, True)
    turns = rng.permuted(np.arange(SCALES).reshape(2, -1), axis=1).T.ravel()
    views = [usual[place] for place in turns] + [every[p] for p in rng.permutation(len(every))]
    return [
        Example(
            image,
            Shot(image.path, content, view),
            view.to_canvas(image.boxes),
            image.labels,
            image.ignored,
        )
        for view in dict.fromkeys(views)
    ]
