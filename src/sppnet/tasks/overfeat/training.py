"""Training OverFeat's heads. Both tasks train the same network, which can then do all three."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import TypeVar

from sppnet.data import Detections, LabelSet
from sppnet.data.wording import counted
from sppnet.errors import InputError
from sppnet.features.patches import Layout
from sppnet.features.scale import choose_scale
from sppnet.features.store import MapStore
from sppnet.learn.sliding import SlidingHeads, SlidingShape
from sppnet.metrics.localization import localization_scores
from sppnet.nets.pretrained import USUAL_BACKBONE
from sppnet.nets.tapped import tapped
from sppnet.tasks.classify.targets import Targets
from sppnet.tasks.detect.examples import fill
from sppnet.tasks.holdout import Estimate, held_back
from sppnet.tasks.job import Job
from sppnet.tasks.loading import whole_network
from sppnet.tasks.overfeat.examples import examples_of, megapixels
from sppnet.tasks.overfeat.facet import Facet
from sppnet.tasks.overfeat.fitting import fit
from sppnet.tasks.overfeat.model import Localizer, OverFeat
from sppnet.tasks.overfeat.recogniser import Naming, Recogniser

Kind = TypeVar("Kind", bound=Facet)

_CLASSES, _REGRESSORS = ("labels", "backbone"), ("shared", "per-class")
_GENERAL_THRESHOLD = 0.4
_LEAST_STEPS, _EFFORT = 100, 100


def train_localizer(job: Job, *, classes: str = "labels", regressor: str = "shared") -> Localizer:
    """A box regressor and a window classifier on the maps of a frozen classification network.

    Args:
        classes: classify and localise in the classes of the "labels", or in those that the
            "backbone" knows, such as ImageNet's. Detection is always in those of the labels.
        regressor: one that is "shared" by all classes, or one with a last layer "per-class".
    """
    return _train(Localizer, job, classes, regressor)


def train_detector(job: Job, *, classes: str = "labels", regressor: str = "shared") -> OverFeat:
    """The same as `train_localizer`, but the model detects unless it is asked otherwise."""
    return _train(OverFeat, job, classes, regressor)


def _train(kind: type[Kind], job: Job, classes: str, regressor: str) -> Kind:
    recogniser = _untrained(job, classes, regressor)
    val = job.val and _judge_of(kind.of(recogniser), job.val).scorable(job.val)
    held = held_back(job.labels.images, job.contents, job.seed)
    examples = examples_of(job, recogniser, held)
    taught = sum(map(bool, job.labels.objects().values()))
    steps = _LEAST_STEPS + round(_EFFORT * (megapixels(job, recogniser) * taught) ** (1 / 3))
    with closing(MapStore()) as store:
        fill(store, recogniser.backbone, examples, job)
        judged = fit(job, kind.of(recogniser), examples, held, store, steps)

    model, known = kind.of(recogniser), counted(len(recogniser.naming.classes), "class")
    method = f"{regressor} regressor; classifies and localises in the {known} of the {classes}"
    estimate = "too few images to hold any back, so accuracy is unknown"
    reason = "the best F1 of detection on those images" if judged else "a general default"
    lines = [
        ("Model", f"overfeat recipe, {recogniser.backbone.name}, {method}"),
        ("Training", f"{counted(len(examples), 'view')}, {steps:,} steps, {job.seconds:.0f} s"),
        ("Estimate", f"{_figures(model, *judged)} held back at first" if judged else estimate),
        ("Threshold", f"{recogniser.taught.threshold:.2f}, {reason}"),
    ]
    if job.val and val:
        _, truth, results = _judge_of(model, job.val).judge(val, job.progress)
        lines.append(("Validation", _figures(model, truth, results)))
    model.summary = job.summary(*lines)
    return model


def _untrained(job: Job, classes: str, regressor: str) -> Recogniser:
    for name, given, known in ("classes", classes, _CLASSES), ("regressor", regressor, _REGRESSORS):
        if given not in known:
            raise InputError(f"{name} {given!r}: choose from {', '.join(known)}")
    borrows, per_class, labels = classes == "backbone", regressor == "per-class", job.labels
    if borrows and per_class:
        raise InputError("regressor per-class: the labels have no boxes for the backbone's classes")
    loaded = whole_network(job.backbone or USUAL_BACKBONE, job.device)
    learnt_from = loaded.learnt_from | set(job.contents)
    classifier = replace(loaded, value_range=job.value_range, learnt_from=learnt_from)
    backbone = tapped(classifier.backbone)
    shape, multi_label = SlidingShape(len(labels.classes), per_class), Targets.of(job).multi_label
    heads = SlidingHeads(Layout(tuple(backbone.levels)), shape)
    taught = Naming(labels.classes, labels.class_ids, _GENERAL_THRESHOLD, multi_label)
    # A borrowed classifier knows objects at the paper's scales, whatever these labels are like.
    scale = None if borrows else choose_scale(labels.images, classifier.optics.stride, 1)
    return Recogniser(classifier, backbone, heads.to(job.device), taught, borrows, scale)


def _judge_of(model: Facet, val: LabelSet) -> Facet:
    """The model, answering in the labels' classes if those are what `val` has."""
    if set(val.classes) <= set(model.recogniser.taught.classes):
        return model.of(replace(model.recogniser, borrows=False))
    return model


def _figures(model: Facet, truth: LabelSet, results: Sequence[Detections]) -> str:
    if model.task == "detect":
        return str(Estimate.of(truth, results))
    scores, images = localization_scores(truth, results), counted(len(results), "image")
    return f"top-1 error {scores.top1_error:.1%}, top-5 {scores.top5_error:.1%}, on {images}"
