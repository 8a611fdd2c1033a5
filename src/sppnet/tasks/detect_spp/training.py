"""Training SPP-net's detector: maps once, then the fc layers, the regression and the SVMs."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from sppnet.data import LabelSet
from sppnet.errors import InputError
from sppnet.features.cache import MapCache
from sppnet.features.store import MapStore
from sppnet.nets.allocator import releasing
from sppnet.nets.papers import PLANS
from sppnet.tasks.detect_spp.examples import Example
from sppnet.tasks.detect_spp.fitting import fit_regression, fit_scaling, tune_fc
from sppnet.tasks.detect_spp.heads import SppHeads
from sppnet.tasks.detect_spp.judging import USUAL_CALIBRATION, judge
from sppnet.tasks.detect_spp.mining import Miner
from sppnet.tasks.detect_spp.model import Proposals, SppDetector
from sppnet.tasks.detect_spp.preparing import examples_of, fill
from sppnet.tasks.detect_spp.summary import describe
from sppnet.tasks.detect_spp.trunk import Trunk
from sppnet.tasks.holdout import Estimate, held_back
from sppnet.tasks.job import Job
from sppnet.tasks.loading import whole_network

FIVE_SIZES = (480, 576, 688, 864, 1200)

_LEAST_STEPS, _STEPS_PER_ROOT = 60, 24


def train(
    job: Job,
    *,
    sizes: Sequence[int] = (688,),
    pooling: str = "max",
    tune: bool = True,
    regress: bool = True,
    steps: int | None = None,
    proposals: Proposals | None = None,
) -> SppDetector:
    """
    Args:
        sizes: the short sides at which maps are made; the paper's are 688, or `FIVE_SIZES`.
        pooling: what a bin holds: "max" as published, "avg", or "area" for an exact average.
        tune: whether to train fc layers; without them the SVMs take the pooled features.
        regress: whether to learn box regression.
        steps: of that tuning; by default they grow with the number of objects.
        proposals: a file of boxes for every image, or a function of an image's path, in place
            of Selective Search. It is not saved with the model.
    """
    if steps is not None and (steps < 1 or not tune):
        raise InputError(
            f"steps {steps}: must be 1 or more, and apply only when fc layers are tuned"
        )
    labels, rng = job.labels, np.random.default_rng(job.seed)
    model = _untrained(job, tune, regress, sizes=sizes, pooling=pooling, proposals=proposals)
    val = job.val and model.scorable(job.val)
    for image in val.images if val and proposals else ():
        model.propose(image.path)  # a file that lacks one is refused now, not after training
    held = held_back(labels.images, job.contents, job.seed)
    cache = MapCache() if job.cache else None
    steps = steps or _LEAST_STEPS + round(_STEPS_PER_ROOT * sum(labels.objects().values()) ** 0.5)

    with closing(MapStore()) as store:
        found = examples_of(model, labels.images, job.contents, store)
        examples = list(job.shown(found, "Proposals", len(labels.images)))
        shuffled = [examples[place] for place in rng.permutation(len(examples))]
        learnt = [example for example in shuffled if example.content not in held]
        judged = [example for example in shuffled if example.content in held]
        list(job.shown(releasing(fill(model, shuffled, cache, rng)), "Feature maps", len(examples)))
        if tune:
            list(job.shown(tune_fc(model, learnt, steps, rng), "Tuning", steps, "step"))
        fit_scaling(model, learnt, rng)
        if regress:
            fit_regression(model, learnt, rng)
        miner = Miner(model)
        _mine(job, miner, learnt)
        estimate = Estimate.of(*judge(model, labels, judged or learnt))
        _mine(job, miner, judged)

    validation = _validated(job, model, val, cache) if val else None
    model.summary = describe(job, model, examples, estimate if judged else None, validation)
    return model


def _untrained(job: Job, tune: bool, regress: bool, **settings: Any) -> SppDetector:
    if job.backbone and (job.backbone in PLANS or Path(job.backbone).is_file()):
        backbone = Trunk(whole_network(job.backbone, job.device).backbone)
    else:
        backbone = Trunk(job.fetched_backbone())
    channels = [level.channels for level in backbone.levels]
    heads = SppHeads(channels, len(job.labels.classes), tune, regress)
    return SppDetector(
        regress=regress,
        threshold=0.5,
        calibration=USUAL_CALIBRATION,
        backbone=backbone,
        heads=heads.to(job.device).eval().requires_grad_(False),
        **settings,
        **job.model_fields(),
    )


def _mine(job: Job, miner: Miner, examples: Sequence[Example]) -> None:
    for example in examples:
        miner.add_objects(example)
    for example in job.shown(releasing(examples), "Hard negatives", len(examples)):
        miner.mine(example)
    miner.fit()


def _validated(job: Job, model: SppDetector, val: LabelSet, cache: MapCache | None) -> Estimate:
    images = job.shown(releasing(val.images), "Evaluating", len(val.images))
    return Estimate.of(val, [model.cached_candidates(image.path, cache) for image in images])
