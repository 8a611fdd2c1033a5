"""Training the default classifier."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
import torch

from sppnet.data.wording import counted
from sppnet.errors import InputError
from sppnet.features.schemes import Optics
from sppnet.features.store import MapStore
from sppnet.learn.linear import LinearHead
from sppnet.learn.ridge import fit_ridge
from sppnet.tasks.classify.descriptors import Descriptors
from sppnet.tasks.classify.probe import ProbeClassifier, widths
from sppnet.tasks.classify.selection import Choice, choose
from sppnet.tasks.classify.targets import Targets
from sppnet.tasks.job import Job
from sppnet.tasks.settings import whole_numbers

_SIZES = 160, 224, 320, 448
_PYRAMIDS = (4, 3, 2, 1), (6, 3, 2, 1), (2, 1), (1,)
_VIEWS = "whole", "centre", "warp"
_TO_CHOOSE_SIZE = 300  # images
_TO_CHOOSE_THE_REST = 1500


def train(
    job: Job,
    *,
    sizes: Sequence[int] = _SIZES,
    levels: Sequence[int] | None = None,
    views: str = "whole",
) -> ProbeClassifier:
    """A ridge regression on pyramid features, with its settings chosen by cross-validation.

    Args:
        sizes: the short sides to choose from.
        levels: a pyramid to use in place of the best of four.
        views: "whole" images, or squares: their "centre", or a "warp" of all of each.
    """
    sizes = sorted(whole_numbers("sizes", sizes, 32, 1024))
    pyramids = _PYRAMIDS if levels is None else (whole_numbers("levels", levels, 1, 16),)
    if views not in _VIEWS:
        raise InputError(f"views {views!r}: to train, choose from {', '.join(_VIEWS)}")
    targets = Targets.of(job)
    if not (targets.values[targets.places] != targets.values[0]).any():
        raise InputError(f"{job.labels.source}: every image has the same classes")
    backbone = job.fetched_backbone()
    stride = backbone.multiple

    with closing(MapStore()) as store:
        sides = dict.fromkeys(max(1, round(size / stride)) * stride for size in sizes)
        rivals = [Descriptors(job, backbone, Optics(s, stride, 1), views, store) for s in sides]
        descriptors = _best_size(rivals, targets, pyramids, job.seed)
        sample = targets.sample(_TO_CHOOSE_THE_REST, job.seed)
        choice = choose(descriptors, targets, sample, pyramids)
        head = _fit(descriptors, targets, choice)
    model = ProbeClassifier(
        backbone=backbone,
        optics=descriptors.optics,
        views=views,
        multi_label=targets.multi_label,
        levels=choice.levels,
        head=head.to(job.device),
        threshold=0.5,
        **job.model_fields(),
    )
    model.summary = _summary(job, model, choice)
    return model


def _best_size(
    rivals: Sequence[Descriptors], targets: Targets, pyramids: Sequence[tuple[int, ...]], seed: int
) -> Descriptors:
    """Go up the sizes for as long as that helps, since each costs twice the one before."""
    best, least = rivals[0], np.inf
    places = targets.sample(_TO_CHOOSE_SIZE, seed)
    for rival in rivals if len(rivals) > 1 else ():
        loss = choose(rival, targets, places, pyramids).calibration.loss
        if loss >= least:
            break
        best, least = rival, loss
    return best


def _fit(descriptors: Descriptors, targets: Targets, choice: Choice) -> LinearHead:
    places, levels, line = targets.places, choice.levels, choice.calibration
    descriptors.pool(places, levels)
    moments = {level: descriptors.moments(places, level) for level in levels}
    mean, spread = map(torch.cat, zip(*moments.values(), strict=True))
    # Every level has an equal say, however many bins it has, as in cross-validation.
    lengths = np.array([descriptors.length(level) for level in levels], np.float32)
    shares = 1 / lengths / len(levels) ** 0.5
    factors = np.repeat(shares, [level * level * mean.shape[1] for level in levels])

    def rows(some: np.ndarray) -> np.ndarray:
        parts = [descriptors.features(places[some], level, moments[level]) for level in levels]
        return np.hstack(parts) * factors

    weights, intercepts = fit_ridge(rows, targets.values[places], choice.penalty)
    weight = torch.tensor(weights.T * factors * line.slope).contiguous()
    bias = torch.tensor(intercepts * line.slope + line.shift)
    return LinearHead(
        widths(descriptors.backbone), weight=weight, bias=bias, mean=mean, spread=spread
    )


def _summary(job: Job, model: ProbeClassifier, choice: Choice) -> str:
    levels = ",".join(map(str, choice.levels))
    chosen = f"short side {model.optics.side}, levels {levels}, penalty {choice.penalty:g}"
    estimate = "too few images to cross-validate, so accuracy is unknown"
    if len(choice.places):
        truth = replace(job.labels, images=tuple(job.labels.images[p] for p in choice.places))
        logits = torch.tensor(choice.scores * choice.calibration.slope + choice.calibration.shift)
        rows = zip(truth.images, model.activated(logits).numpy(), strict=True)
        scores = model.score(truth, [model.ranked(image.path, row) for image, row in rows], None)
        estimate = f"{model.headline(scores)}, leaving out each of {counted(len(logits), 'image')}"
    lines = [("Model", f"{model.backbone.name}, {chosen}"), ("Training", f"{job.seconds:.0f} s")]
    lines.append(("Estimate", estimate))
    if job.val:
        lines.append(("Validation", model.headline(model.evaluate(job.val, progress=job.progress))))
    return job.summary(*lines)
