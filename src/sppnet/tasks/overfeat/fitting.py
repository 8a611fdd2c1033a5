"""Fitting the sliding heads to stored maps, and judging them on held-back images."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sppnet.data import LabelSet
from sppnet.features.store import MapStore
from sppnet.learn.sliding_loss import sliding_loss
from sppnet.metrics import best_threshold
from sppnet.tasks.detect.examples import Example
from sppnet.tasks.detect.fitting import fit_heads
from sppnet.tasks.job import Job
from sppnet.tasks.overfeat.facet import Facet
from sppnet.tasks.overfeat.model import OverFeat


def fit(
    job: Job, model: Facet, examples: Sequence[Example], held: set[str], store: MapStore, steps: int
) -> tuple[LabelSet, list[Any]] | None:
    """Train the heads and set the threshold. Returns the held-back labels and its answers."""
    recogniser = model.recogniser
    early = [example for example in examples if example.shot.content not in held]
    late = [example for example in examples if example.shot.content in held]
    side = recogniser.classifier.optics.side / recogniser.heads.layout.stride
    loss, judge = partial(sliding_loss, side=side), partial(_judged, job, model, late, store)
    return fit_heads(job, recogniser, loss, (early, late), store, steps, judge)


def _judged(
    job: Job, model: Facet, examples: Sequence[Example], store: MapStore
) -> tuple[LabelSet, list[Any]]:
    recogniser = model.recogniser
    # Labels can only judge answers in their own classes.
    model = model.of(replace(recogniser, borrows=False))
    detector, objects, answers = OverFeat.of(recogniser), [], []
    shots = {(example.image, example.shot.view): example.shot for example in examples}
    truth = replace(job.labels, images=tuple(dict.fromkeys(image for image, _ in shots)))
    for image in truth.images:
        views = recogniser.views((image.width, image.height), model.scales)
        looks = [recogniser.look(view, store[shots[image, view]]) for view in views]
        objects.append(detector.answer(image.path, looks))
        answers.append(objects[-1] if model.task == "detect" else model.answer(image.path, looks))
    recogniser.taught = replace(recogniser.taught, threshold=best_threshold(truth, objects))
    return truth, answers
