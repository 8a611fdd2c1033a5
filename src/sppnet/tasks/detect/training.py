"""Training the default detector: run the backbone once, then fit the heads on its maps."""

import math
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace

import torch

from sppnet.data import LabelSet, measure_value_range
from sppnet.data.sources import counted
from sppnet.errors import InputError
from sppnet.features.extraction import file_digest
from sppnet.features.patches import Layout
from sppnet.features.scale import MOST_PIXELS, Scale, choose_scale
from sppnet.features.store import MapStore
from sppnet.features.views import View
from sppnet.learn.heads import DetectionHeads
from sppnet.nets import Backbone, checked_device, pretrained
from sppnet.tasks.detect.examples import examples_of, fill
from sppnet.tasks.detect.fitting import fit
from sppnet.tasks.detect.holdout import held_back
from sppnet.tasks.detect.model import Data, Detector, labelled
from sppnet.tasks.detect.presets import PRESETS, Preset
from sppnet.tasks.detect.summary import Estimate, Summary

_GENERAL_THRESHOLD = 0.5


def train(
    data: Data,
    *,
    task: str = "detect",
    preset: str = "default",
    backbone: str | None = None,
    split: str | None = None,
    val: Data | None = None,
    seed: int = 0,
    cache: bool = True,
    device: str | torch.device = "cpu",
    progress: bool = False,
) -> Detector:
    """Train a detector on a folder or label file in COCO, VOC or YOLO format.

    Args:
        preset: "fast" to predict quickly, "default", or "accurate".
        backbone: a timm name in place of the preset's, or several joined by "+".
        split: the part of `data` to learn from, if not its conventional training split.
        val: labelled images to score the finished model on; it never learns from them.
        cache: whether to keep feature maps on disk, which makes the next run quicker.
        progress: whether to show progress on standard error.
    """
    started = time.perf_counter()
    if task != "detect":
        raise InputError(f"task {task!r}: the only task is 'detect'")
    if preset not in PRESETS:
        raise InputError(f"preset {preset!r}: choose from {', '.join(PRESETS)}")
    if not 0 <= seed < 2**64:
        raise InputError(f"seed {seed}: must be from 0 to 2**64 - 1")
    plan, device = PRESETS[preset], checked_device(device)
    labels = labelled(data, split, "train")
    if val is not None:
        val = labelled(val, None, "val")
        labels = _without(labels, val)
    objects = Counter(c for image in labels.images for c in image.labels[~image.ignored].tolist())
    if not objects:
        raise InputError(" ".join((f"{labels.source}: no objects to learn from.", *labels.notes)))
    contents = [file_digest(image.path) for image in labels.images]
    held = held_back(labels.images, contents, seed)

    own_randomness = torch.random.fork_rng([device] if device.type == "cuda" else [])
    with (
        own_randomness,
        torch.inference_mode(False),
        torch.enable_grad(),
        closing(MapStore()) as store,
    ):
        torch.manual_seed(seed)
        model = _untrained(labels, frozenset(contents), plan, backbone, device)
        if val is not None:
            model.check_scorable(val)
        sizes = _working_sizes(labels, model.scale)
        megapixels = sum(map(math.prod, sizes)) / 1e6
        views = plan.views(megapixels, len(model.backbone.networks))
        steps = plan.steps(megapixels, len(objects))
        pairs = list(zip(labels.images, contents, strict=True))
        learnt = [examples_of(model, *pair, views) for pair in pairs if pair[1] not in held]
        judged_views = max(views, len(model.looks))
        judged = [examples_of(model, *pair, judged_views) for pair in pairs if pair[1] in held]
        examples = [example for some in learnt + judged for example in some]
        reused = fill(store, model, examples, cache, progress)
        estimate = fit(model, labels, learnt, judged, store, steps, seed, progress)

    model.summary = Summary(
        format=labels.format,
        images=len(labels.images),
        objects={name: objects[place] for place, name in enumerate(labels.classes)},
        notes=labels.notes + (val.notes if val else ()) + _scale_notes(model.scale),
        preset=preset,
        backbone=model.backbone.name,
        working_size=sizes[len(sizes) // 2],
        views=len(examples),
        views_reused=reused,
        steps=steps,
        threshold=model.threshold,
        estimate=estimate,
        validation=Estimate.of(val, model.candidates(val, progress)) if val else None,
        seconds=time.perf_counter() - started,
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


def _without(labels: LabelSet, val: LabelSet) -> LabelSet:
    reserved = {file_digest(image.path) for image in val.images}
    kept = tuple(image for image in labels.images if file_digest(image.path) not in reserved)
    if dropped := len(labels.images) - len(kept):
        note = f"Left out {counted(dropped, 'image')} that the validation set also holds."
        return replace(labels, images=kept, notes=(*labels.notes, note))
    return labels


def _untrained(
    labels: LabelSet,
    contents: frozenset[str],
    plan: Preset,
    names: str | None,
    device: torch.device,
) -> Detector:
    scale = choose_scale(labels.images, plan.small_object, plan.least_side)
    networks = [pretrained(name) for name in (names or plan.backbones(scale)).split("+")]
    backbone = Backbone(networks, device)
    heads = DetectionHeads(Layout(tuple(backbone.levels)), len(labels.classes), plan.heads)
    return Detector(
        classes=labels.classes,
        class_ids=labels.class_ids,
        threshold=_GENERAL_THRESHOLD,
        scale=scale,
        looks=plan.looks,
        value_range=measure_value_range(image.path for image in labels.images),
        learnt_from=contents,
        backbone=backbone,
        heads=heads.to(device),
    )
