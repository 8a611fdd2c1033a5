"""Training the default detector: run the backbone once, then fit the heads on its maps."""

import math
from contextlib import closing

from sppnet.data.wording import counted
from sppnet.errors import InputError
from sppnet.features.patches import Layout
from sppnet.features.scale import choose_scale
from sppnet.features.store import MapStore
from sppnet.learn.heads import DetectionHeads
from sppnet.tasks.detect.examples import examples_of, fill
from sppnet.tasks.detect.fitting import fit
from sppnet.tasks.detect.model import PresetDetector
from sppnet.tasks.detect.pieces import Piece, pieces_of
from sppnet.tasks.detect.presets import PRESETS, Preset
from sppnet.tasks.detect.summary import Summary
from sppnet.tasks.holdout import Estimate, held_back
from sppnet.tasks.job import Job

_GENERAL_THRESHOLD = 0.5


def train(job: Job, *, preset: str = "default") -> PresetDetector:
    """`preset` is "fast" to predict quickly, "default", or "accurate"."""
    if preset not in PRESETS:
        raise InputError(f"preset {preset!r}: choose from {', '.join(PRESETS)}")
    plan, labels, objects = PRESETS[preset], job.labels, job.labels.objects()
    model = _untrained(job, plan)
    pieces = pieces_of(labels.images, job.contents, model.scale)
    held = held_back([piece.image for piece in pieces], [piece.name for piece in pieces], job.seed)
    val = job.val and model.scorable(job.val)

    with closing(MapStore()) as store:
        sizes = sorted((piece.working_size(model.scale) for piece in pieces), key=math.prod)
        megapixels = sum(map(math.prod, sizes)) / 1e6
        views = plan.views(megapixels, len(model.backbone.networks))
        steps = plan.steps(megapixels, sum(map(bool, objects.values())))
        parts = [piece for piece in pieces if piece.region is not None]
        steps = max(steps, len(parts) // 2)  # so that none of a huge image's pieces goes unseen
        learnt = [examples_of(model, piece, views) for piece in pieces if piece.name not in held]
        looks = max(views, len(model.looks))
        judged = [examples_of(model, piece, looks) for piece in pieces if piece.name in held]
        examples = [example for some in learnt + judged for example in some]
        reused = fill(store, model.backbone, examples, job)
        estimate = fit(job, model, learnt, judged, store, steps)

    model.summary = Summary(
        format=labels.format,
        images=len(labels.images),
        objects=objects,
        notes=labels.notes + (val.notes if val else ()) + _piece_notes(parts),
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


def _piece_notes(parts: list[Piece]) -> tuple[str, ...]:
    if not parts:
        return ()
    images = counted(len({piece.content for piece in parts}), "large image")
    empty = sum(piece.image.ignored.all() for piece in parts)
    taken = f"Took {len(parts):,} pieces of {images}, {empty:,} of them background"
    return (f"{taken}; below, each counts as an image.",)


def _untrained(job: Job, plan: Preset) -> PresetDetector:
    scale = choose_scale(job.labels.images, plan.small_object, plan.least_side)
    backbone = job.fetched_backbone(plan.backbones(scale))
    heads = DetectionHeads(Layout(tuple(backbone.levels)), len(job.labels.classes), plan.heads)
    return PresetDetector(
        threshold=_GENERAL_THRESHOLD,
        scale=scale,
        looks=plan.looks,
        backbone=backbone,
        heads=heads.to(job.device),
        **job.model_fields(),
    )
