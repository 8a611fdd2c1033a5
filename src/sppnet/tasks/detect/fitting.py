"""Fitting a detector's heads to stored maps, and judging them on held-back images."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from sppnet.data import Detections, LabelSet
from sppnet.features.store import MapStore
from sppnet.learn.loop import Rates, Trainer
from sppnet.learn.losses import detection_loss
from sppnet.metrics import best_threshold
from sppnet.tasks.detect.batches import Batches
from sppnet.tasks.detect.examples import Example
from sppnet.tasks.detect.model import PresetDetector
from sppnet.tasks.detect.summary import Estimate

_JUDGED_AT = 0.7  # the share of the run after which held-back images are scored, then learnt
_CALIBRATION_VIEWS = 48


def fit(
    model: PresetDetector,
    labels: LabelSet,
    learnt: Sequence[list[Example]],
    held: Sequence[list[Example]],
    store: MapStore,
    steps: int,
    seed: int,
    progress: bool,
) -> Estimate | None:
    """Train the heads and set the threshold. `learnt` and `held` list each image's views."""
    early, late = ([example for views in part for example in views] for part in (learnt, held))
    rng = np.random.default_rng(seed)
    batches = Batches(early, store, model.backbone, len(labels.classes), rng)
    sample = [
        store[early[place].shot] for place in rng.permutation(len(early))[:_CALIBRATION_VIEWS]
    ]
    model.heads.calibrate(sample, batches.typical_size)
    trainer = Trainer(model.heads, steps, Rates())
    model.heads = trainer.averaged

    with tqdm(desc="Training", total=steps, unit="step", leave=False, disable=not progress) as bar:

        def learn(examples: list[Example], until: float) -> None:
            stream = batches.of(examples)
            for _ in trainer.run(lambda heads: detection_loss(heads, *next(stream)), until):
                bar.update()

        estimate = None
        if held:
            learn(early, _JUDGED_AT)
            truth = replace(labels, images=tuple(views[0].image for views in held))
            results = [_candidates(model, views, store) for views in held]
            model.threshold, estimate = best_threshold(truth, results), Estimate.of(truth, results)
        learn(early + late, 1.0)
    return estimate


def _candidates(model: PresetDetector, views: list[Example], store: MapStore) -> Detections:
    shots = [example.shot for example in views[: len(model.looks)]]
    return model.from_maps(shots[0].path, [(shot.view, store[shot]) for shot in shots])
