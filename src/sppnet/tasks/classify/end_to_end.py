"""Training a whole classification network as SPP-net's paper does, or as OverFeat's does."""

import copy
import hashlib
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from sppnet.data.wording import counted
from sppnet.errors import InputError
from sppnet.learn.team import Team, joined
from sppnet.metrics.classification import classes_of
from sppnet.nets.papers import PLANS
from sppnet.tasks.checkpoint import Checkpoint
from sppnet.tasks.classify import course as courses
from sppnet.tasks.classify.pupil import Pupil
from sppnet.tasks.classify.starting import Start
from sppnet.tasks.classify.targets import Targets
from sppnet.tasks.classify.teaching import feeding, sample_of, teach
from sppnet.tasks.classify.whole import NetClassifier
from sppnet.tasks.holdout import held_back
from sppnet.tasks.job import Job


def _train(
    paper: courses.Paper,
    job: Job,
    *,
    sizes: int | Sequence[int] | str | None = None,
    levels: Sequence[int] | str | None = None,
    width: float | None = None,
    scratch: bool = False,
    epochs: int | None = None,
    batch: int | None = None,
    rate: float | None = None,
    flip: bool = True,
    hold_back: bool = True,
    checkpoint: str | os.PathLike[str] | None = None,
    resume: bool = False,
) -> NetClassifier:
    """Train `job.backbone`: a paper's network, a timm name or an earlier model file.

    Args:
        sizes: the side of the crops; several, one for each epoch in turn; "random"; or "whole".
        levels: the pyramid, or "none" for the network's own fixed-size head.
        width: the share of a paper's filters and hidden units to keep.
        scratch: whether a timm network starts from random weights.
        batch: the images in a step, over all processes.
        rate: the learning rate before it falls.
        flip: whether a mirrored image is still of its class.
        hold_back: whether some images judge the network, and are not learnt.
        checkpoint: the file in which to keep the state of the run.
        resume: whether to go on from that file, if it is there.
    """
    path, classes = Checkpoint.checked_path(checkpoint, resume), job.labels.classes
    multi_label, data = _surveyed(job)
    pyramid = paper.levels if levels is None else courses.checked_levels(levels)
    start = Start.named(job.backbone or paper.network, len(classes), pyramid, width, scratch)
    sizes, side = courses.checked_sizes(sizes, start.design.side)
    design = replace(start.design, classes=len(classes), side=side)
    design = design if levels is None else replace(design, levels=pyramid)

    spared = held_back(job.labels.images, job.contents, job.seed) if hold_back else set()
    is_held = np.array([content in spared for content in job.contents])
    learnt, held = np.flatnonzero(~is_held), np.flatnonzero(is_held)
    epochs, batch = courses.checked_length(paper, start.trained, len(learnt), epochs, batch)
    course = courses.Course(sizes, side, epochs, batch, flip, job.seed)
    adaptive = start.trained or design.architecture not in PLANS
    descent = courses.checked_descent(paper, start.trained, adaptive, batch, rate)
    settings = asdict(course) | {"data": data, "recipe": paper.name, "backbone": start.identity}
    settings |= {"levels": design.levels, "width": design.width, "rate": descent.rate}
    settings |= {"hold_back": hold_back}

    net, knows_classes = start.adapted(design, classes)
    fields = job.model_fields()
    fields.update(threshold=0.5, multi_label=multi_label)
    fields["learnt_from"] |= start.learnt_from
    views = paper.views if flip else "whole"
    if job.val:  # useless labels are refused now, not after hours
        NetClassifier.of(copy.deepcopy(net), job.device, views, **fields).scorable(job.val)
    with joined(job.device) as team, feeding(job, course, net.stride, learnt, team) as feed:
        pupil = Pupil(net, job.labels.images, multi_label, start.trained, team.device)
        if not knows_classes:
            sample = feed.plain(sample_of(learnt), Team(device=team.device))
            pupil.begin_output(sample, descent.rate if adaptive else None)
        run = teach(pupil, feed, held, descent, Checkpoint(path, settings), job.progress)
    model = NetClassifier.of(pupil.finished(), team.device, views, **fields)
    if team.leads:
        model.summary = _summary(job, model, start, run, held)
    return model


train_spp = partial(_train, courses.SPP)
train_overfeat = partial(_train, courses.OVERFEAT)


def _surveyed(job: Job) -> tuple[bool, str]:
    """Whether an image may have any number of classes, and a digest of the images and labels."""
    answers = [tuple(tuple(c.tolist()) for c in classes_of(image)) for image in job.labels.images]
    if len({sure for sure, _ in answers}) == 1:
        raise InputError(f"{job.labels.source}: every image has the same classes")
    multi_label = Targets.of(job).multi_label
    identity = job.labels.classes, job.contents, answers, multi_label
    return multi_label, hashlib.sha256(repr(identity).encode()).hexdigest()


def _summary(job: Job, model: NetClassifier, start: Start, run: str, held: np.ndarray) -> str:
    design = model.backbone.source.design
    width = f" at width {design.width:g}" * (design.width != 1)
    origin = f"from {job.backbone}" if start.trained else "from scratch"
    levels = ",".join(map(str, design.levels or ["none"]))
    lines = [("Model", f"{design.architecture}{width}, {origin}, levels {levels}")]
    lines.append(("Training", f"{run}, {job.seconds:.0f} s"))
    estimate = "no images were held back, so accuracy is unknown"
    if len(held):
        truth = replace(job.labels, images=tuple(job.labels.images[place] for place in held))
        scores = model.headline(model.evaluate(truth, progress=job.progress))
        estimate = f"{scores}, on {counted(len(held), 'held-back image')}"
    lines.append(("Estimate", estimate))
    if job.val:
        lines.append(("Validation", model.headline(model.evaluate(job.val, progress=job.progress))))
    return job.summary(*lines)
