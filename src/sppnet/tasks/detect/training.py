"""Training the default detector: run the backbone once, then fit the heads on its maps."""

import math
from contextlib import closing

from sppnet.data import LabelSet
from sppnet.errors import InputError
from sppnet.features.patches import Layout
from sppnet.features.scale import MOST_PIXELS, Scale, choose_scale
from sppnet.features.store import MapStore
from sppnet.features.views import View
from sppnet.learn.heads import DetectionHeads
from sppnet.nets import Backbone, pretrained
from sppnet.tasks.detect.examples import examples_of, fill
from sppnet.tasks.detect.fitting import fit
from sppnet.tasks.detect.holdout import held_back
from sppnet.tasks.detect.model import PresetDetector
from sppnet.tasks.detect.presets import PRESETS, Preset
from sppnet.tasks.detect.summary import Estimate, Summary
from sppnet.tasks.job import Job

_GENERAL_THRESHOLD = 0.5


def train(job: Job, *, preset: str = "default") -> PresetDetector:
    """`preset` is "fast" to predict quickly, "default", or "accurate"."""
    if preset not in PRESETS:
        raise InputError(f"preset {preset!r}: choose from {', '.join(PRESETS)}")
    plan, labels, objects = PRESETS[preset], job.labels, job.labels.objects()
    held = held_back(labels.images, job.contents, job.seed)
    model = _untrained(job, plan)
    val = job.val and model.scorable(job.val)

    with closing(MapStore()) as store:
        sizes = _working_sizes(labels, model.scale)
        megapixels = sum(map(math.prod, sizes)) / 1e6
        views = plan.views(megapixels, len(model.backbone.networks))
        steps = plan.steps(megapixels, sum(map(bool, objects.values())))
        pairs = list(zip(labels.images, job.contents, strict=True))
        learnt = [examples_of(model, *pair, views) for pair in pairs if pair[1] not in held]
        judged_views = max(views, len(model.looks))
        judged = [examples_of(model, *pair, judged_views) for pair in pairs if pair[1] in held]
        examples = [example for some in learnt + judged for example in some]
        reused = fill(store, model, examples, job.cache, job.progress)
        estimate = fit(model, labels, learnt, judged, store, steps, job.seed, job.progress)

    model.summary = Summary(
        format=labels.format,
        images=len(labels.images),
        objects=objects,
        notes=labels.notes + (val.notes if val else ()) + _scale_notes(model.scale),
        preset=preset,
        backbone=model.backbone.name,
        working_size=sizes[len(sizes) // 2],
        views=len(examples),
        views_reused=reused,
        steps=steps,
        threshold=model.threshold,
        estimate=estimate,
        validation=Estimate.of(*model.judge(val, job.progress)[1:]) if val else None,
        seconds=job.seconds,
    )
    return model


def _working_sizes(labels: LabelSet, scale: Scale) -> list[tuple[int, int]]:
    """Smallest first."""
    sizes = [(image.width, image.height) for image in labels.images]
    return sorted((View.of(size, scale.zoom(size), 1).resized for size in sizes), key=math.prod)


def _scale_notes(scale: Scale) -> tuple[str, ...]:
    if scale.side**2 <= MOST_PIXELS:
        return ()
    return ("The objects are very small for such large images; cut the images into tiles.",)


def _untrained(job: Job, plan: Preset) -> PresetDetector:
    scale = choose_scale(job.labels.images, plan.small_object, plan.least_side)
    networks = [pretrained(name) for name in (job.backbone or plan.backbones(scale)).split("+")]
    backbone = Backbone(networks, job.device)
    heads = DetectionHeads(Layout(tuple(backbone.levels)), len(job.labels.classes), plan.heads)
    return PresetDetector(
        threshold=_GENERAL_THRESHOLD,
        scale=scale,
        looks=plan.looks,
        backbone=backbone,
        heads=heads.to(job.device),
        **job.model_fields(),
    )
