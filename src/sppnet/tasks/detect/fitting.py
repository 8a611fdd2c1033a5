"""Fitting a detector's heads to stored maps, and judging them on held-back images."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from torch import Tensor
from tqdm import tqdm

from sppnet.data import Detections
from sppnet.features.patches import Patches
from sppnet.features.store import MapStore
from sppnet.learn.loop import Rates, Trainer
from sppnet.learn.losses import Targets, detection_loss
from sppnet.metrics import best_threshold
from sppnet.tasks.detect.batches import Batches
from sppnet.tasks.detect.examples import Example
from sppnet.tasks.detect.model import PresetDetector
from sppnet.tasks.holdout import Estimate
from sppnet.tasks.job import Job

Verdict = TypeVar("Verdict")

_JUDGED_AT = 0.7  # the share of the run after which held-back images are scored, then learnt
_CALIBRATION_VIEWS = 48


def fit_heads(
    job: Job,
    owner: Any,
    loss: Callable[[Any, Patches, Targets], Tensor],
    parts: tuple[list[Example], list[Example]],
    store: MapStore,
    steps: int,
    judge: Callable[[], Verdict],
) -> Verdict | None:
    """Train `owner.heads` on the first part, `judge` them if there is a second, then learn both."""
    (early, late), rng = parts, np.random.default_rng(job.seed)
    batches = Batches(early, store, owner.backbone, len(job.labels.classes), rng)
    sample = rng.permutation(len(early))[:_CALIBRATION_VIEWS]
    owner.heads.calibrate([store[early[place].shot] for place in sample], batches.typical_size)
    trainer = Trainer(owner.heads, steps, Rates())
    owner.heads = trainer.averaged

    with tqdm(None, "Training", steps, unit="step", leave=False, disable=not job.progress) as bar:

        def learn(examples: list[Example], until: float) -> None:
            stream = batches.of(examples)
            for _ in trainer.run(lambda heads: loss(heads, *next(stream)), until):
                bar.update()

        verdict = None
        if late:
            learn(early, _JUDGED_AT)
            verdict = judge()
        learn(early + late, 1.0)
    return verdict


def fit(
    job: Job,
    model: PresetDetector,
    learnt: Sequence[list[Example]],
    held: Sequence[list[Example]],
    store: MapStore,
    steps: int,
) -> Estimate | None:
    """Train the heads and set the threshold. `learnt` and `held` list each image's views."""

    def judge() -> Estimate:
        truth = replace(job.labels, images=tuple(views[0].image for views in held))
        results = [_candidates(model, views, store) for views in held]
        model.threshold = best_threshold(truth, results)
        return Estimate.of(truth, results)

    early, late = ([example for views in part for example in views] for part in (learnt, held))
    return fit_heads(job, model, detection_loss, (early, late), store, steps, judge)


def _candidates(model: PresetDetector, views: list[Example], store: MapStore) -> Detections:
    shots = [example.shot for example in views[: len(model.looks)]]
    return model.from_maps(shots[0].path, [(shot.view, store[shot]) for shot in shots])
