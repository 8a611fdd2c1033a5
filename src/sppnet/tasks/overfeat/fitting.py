"""Fitting the sliding heads to stored maps, and judging them on held-back images."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm import tqdm

from sppnet.data import LabelSet
from sppnet.features.store import MapStore
from sppnet.learn.loop import Rates, Trainer
from sppnet.learn.sliding_loss import sliding_loss
from sppnet.metrics import best_threshold
from sppnet.tasks.detect.batches import Batches
from sppnet.tasks.detect.examples import Example
from sppnet.tasks.job import Job
from sppnet.tasks.overfeat.facet import Facet
from sppnet.tasks.overfeat.model import OverFeat

_JUDGED_AT = 0.7  # the share of the run after which held-back images are scored, then learnt
_CALIBRATION_VIEWS = 48


def fit(
    job: Job, model: Facet, examples: Sequence[Example], held: set[str], store: MapStore, steps: int
) -> tuple[LabelSet, list[Any]] | None:
    """Train the heads and set the threshold. Returns the held-back labels and its answers."""
    recogniser, rng = model.recogniser, np.random.default_rng(job.seed)
    early = [example for example in examples if example.shot.content not in held]
    batches = Batches(early, store, recogniser.backbone, len(job.labels.classes), rng)
    sample = [store[early[p].shot] for p in rng.permutation(len(early))[:_CALIBRATION_VIEWS]]
    recogniser.heads.calibrate(sample, batches.typical_size)
    trainer = Trainer(recogniser.heads, steps, Rates())
    recogniser.heads = trainer.averaged
    side = recogniser.classifier.optics.side / recogniser.heads.layout.stride

    with tqdm(None, "Training", steps, unit="step", leave=False, disable=not job.progress) as bar:

        def learn(some: Sequence[Example], until: float) -> None:
            stream = batches.of(some)
            for _ in trainer.run(lambda heads: sliding_loss(heads, *next(stream), side), until):
                bar.update()

        judged = None
        if held:
            learn(early, _JUDGED_AT)
            judged = _judged(job, model, [e for e in examples if e.shot.content in held], store)
        learn(examples, 1.0)
    return judged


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
