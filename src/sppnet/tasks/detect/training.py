"""Training the default detector: run the backbone once, then fit the heads on its maps."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
import torch
from tqdm import tqdm

from sppnet.data import Detections, LabelledImage, LabelSet, measure_value_range, read_labels
from sppnet.errors import InputError
from sppnet.features.cache import MapCache
from sppnet.features.extraction import Shot, extract, file_digest
from sppnet.features.patches import Layout
from sppnet.features.scale import choose_scale
from sppnet.features.store import MapStore
from sppnet.features.views import View
from sppnet.learn.heads import DetectionHeads
from sppnet.learn.loop import Trainer
from sppnet.learn.losses import detection_loss
from sppnet.metrics import ap_interval, best_threshold, coco_scores
from sppnet.nets import Backbone, checked_device, pretrained
from sppnet.tasks.detect.batches import Batches, Example
from sppnet.tasks.detect.holdout import held_back
from sppnet.tasks.detect.model import Data, Detector
from sppnet.tasks.detect.presets import PRESETS, Preset
from sppnet.tasks.detect.summary import Estimate, Summary

_GENERAL_THRESHOLD = 0.4
_JUDGED_AT = 0.7  # the share of the run after which held-back images are scored, then learnt
_VIEW_ZOOM = 0.25  # the most that an extra view is zoomed, as a logarithm
_TURNS = 2
_CALIBRATION_VIEWS = 48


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
    plan, device = PRESETS[preset], checked_device(device)
    labels = data if isinstance(data, LabelSet) else read_labels(data, split=split)
    if val is not None and not isinstance(val, LabelSet):
        val = read_labels(val, purpose="eval")
    objects = Counter(c for image in labels.images for c in image.labels[~image.ignored].tolist())
    if not objects:
        raise InputError(f"{labels.source}: has no objects to learn from")

    with (
        torch.random.fork_rng([device] if device.type == "cuda" else []),
        torch.enable_grad(),
        closing(MapStore()) as store,
    ):
        torch.manual_seed(seed)
        model = _untrained(labels, plan, backbone or plan.backbone, device)
        megapixels = (
            sum(math.prod(model.views((i.width, i.height))[0].canvas) for i in labels.images) / 1e6
        )
        views, steps = plan.views(megapixels), plan.steps(megapixels, len(objects))
        examples = [_examples(model, image, views) for image in labels.images]
        reused = _fill(store, model, examples, cache, progress)
        estimate = _fit(model, labels, examples, store, plan, steps, seed, progress)

    by_area = sorted(labels.images, key=lambda image: image.width * image.height)
    median = by_area[len(by_area) // 2]
    model.summary = Summary(
        format=labels.format,
        images=len(labels.images),
        objects={name: objects[place] for place, name in enumerate(labels.classes)},
        notes=labels.notes,
        preset=preset,
        backbone=model.backbone.name,
        working_size=model.views((median.width, median.height))[0].resized,
        views=views,
        steps=steps,
        maps_reused=reused,
        threshold=model.threshold,
        estimate=estimate,
        validation=_estimate(val, model.candidates(val, progress)) if val else None,
        seconds=time.perf_counter() - started,
    )
    return model


def _untrained(labels: LabelSet, plan: Preset, names: str, device: torch.device) -> Detector:
    backbone = Backbone([pretrained(name) for name in names.split("+")], device)
    heads = DetectionHeads(Layout(tuple(backbone.levels)), len(labels.classes), plan.heads)
    return Detector(
        labels.classes,
        labels.class_ids,
        _GENERAL_THRESHOLD,
        choose_scale(labels.images, plan.small_object, plan.least_side),
        plan.looks,
        measure_value_range(image.path for image in labels.images),
        backbone,
        heads.to(device),
    )


def _examples(model: Detector, image: LabelledImage, count: int) -> list[Example]:
    """The views that prediction takes, then random ones."""
    size, content = (image.width, image.height), file_digest(image.path)
    views = model.views(size)
    # Drawn from the content alone, so that any later run finds their maps in the cache.
    rng = np.random.default_rng(int(content, 16))
    for place in range(len(views), count):
        zoom = model.scale.zoom(size) * math.exp(rng.uniform(-_VIEW_ZOOM, _VIEW_ZOOM))
        views.append(
            View.of(
                size, zoom, model.backbone.multiple, place % _TURNS, (rng.random(), rng.random())
            )
        )
    return [
        Example(image, Shot(image.path, content, view), view.to_canvas(image.boxes))
        for view in views
    ]


def _fill(
    store: MapStore, model: Detector, examples: list[list[Example]], cache: bool, progress: bool
) -> int:
    """Put every view's maps in the store, and return how many came from the cache."""
    shots = [example.shot for views in examples for example in views]
    kept = MapCache() if cache else None
    found = extract(shots, model.backbone, model.value_range, kept)
    for shot, maps in tqdm(
        found, "Feature maps", len(shots), unit="view", leave=False, disable=not progress
    ):
        store[shot] = maps
    return kept.hits if kept else 0


def _fit(
    model: Detector,
    labels: LabelSet,
    examples: list[list[Example]],
    store: MapStore,
    plan: Preset,
    steps: int,
    seed: int,
    progress: bool,
) -> Estimate | None:
    """Train the model's heads and set its threshold."""
    held = held_back(labels.images, [views[0].shot.content for views in examples], seed)
    everything = [example for views in examples for example in views]
    first = [example for example in everything if example.shot.content not in held]
    rng = np.random.default_rng(seed % 2**64)
    batches = Batches(first, store, model.backbone, len(labels.classes), rng)
    sample = [
        store[first[place].shot] for place in rng.permutation(len(first))[:_CALIBRATION_VIEWS]
    ]
    model.heads.calibrate(sample, batches.typical_size)
    trainer = Trainer(model.heads, steps, plan.rates)
    model.heads = trainer.averaged

    with tqdm(desc="Training", total=steps, unit="step", leave=False, disable=not progress) as bar:

        def learn(some: list[Example], until: float) -> None:
            stream = batches.of(some)
            for _ in trainer.run(lambda heads: detection_loss(heads, *next(stream)), until):
                bar.update()

        estimate = None
        if held:
            learn(first, _JUDGED_AT)
            judged = [
                views[: len(model.looks)] for views in examples if views[0].shot.content in held
            ]
            truth = replace(labels, images=tuple(views[0].image for views in judged))
            results = [
                model.from_maps(
                    views[0].image.path,
                    [e.shot.view for e in views],
                    [store[e.shot] for e in views],
                )
                for views in judged
            ]
            model.threshold, estimate = best_threshold(truth, results), _estimate(truth, results)
        # The held-back images come twice, to catch up.
        learn(everything + [e for e in everything if e.shot.content in held], 1.0)
    return estimate


def _estimate(truth: LabelSet, results: Sequence[Detections]) -> Estimate:
    scores = coco_scores(truth, results)
    return Estimate(len(truth.images), scores.ap, *ap_interval(truth, results), scores.ap50)
