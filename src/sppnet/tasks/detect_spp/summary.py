"""What a run of this recipe has to tell."""

from collections.abc import Sequence

import numpy as np

from sppnet.metrics.matching import overlaps_with
from sppnet.tasks.detect_spp.examples import POSITIVE, Example
from sppnet.tasks.detect_spp.model import SppDetector
from sppnet.tasks.holdout import Estimate
from sppnet.tasks.job import Job


def describe(
    job: Job,
    model: SppDetector,
    examples: Sequence[Example],
    estimate: Estimate | None,
    validation: Estimate | None,
) -> str:
    features = "tuned fc layers" if model.heads.fc else "pooled features"
    method = f"SVMs on {features}{', box regression' if model.regress else ''}"
    sizes = ", ".join(map(str, model.sizes))
    lines = [
        ("Model", f"spp recipe, {model.backbone.name}, short side {sizes}; {method}"),
        ("Proposals", _coverage(examples)),
        ("Training", f"{job.seconds:.0f} s"),
    ]
    if estimate:
        lines.append(("Estimate", f"{estimate} held back until the SVMs' last stretch"))
    else:
        lines.append(("Estimate", "too few images to hold any back, so AP is unknown"))
    where = "those" if estimate else "the training"
    lines.append(("Threshold", f"{model.threshold:.2f}, the best F1 on {where} images"))
    return job.summary(*lines, *([("Validation", str(validation))] if validation else []))


def _coverage(examples: Sequence[Example]) -> str:
    """No object is found that no proposal comes near, so this bounds the recall."""
    best = [overlaps_with(one.proposals, one.image).max(0, initial=0) for one in examples]
    counted = np.concatenate([~one.image.ignored for one in examples])
    covered = (np.concatenate(best)[counted] >= POSITIVE).mean()
    typical = sum(len(example.proposals) for example in examples) / len(examples)
    return f"{typical:,.0f} an image, which cover {covered:.0%} of the objects"
