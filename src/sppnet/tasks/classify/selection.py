"""Choosing a probe's pyramid and penalty by leave-one-out cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sppnet.learn.calibration import Calibration, calibrate
from sppnet.learn.ridge import left_out
from sppnet.tasks.classify.descriptors import Descriptors
from sppnet.tasks.classify.targets import Targets

_PENALTIES = 0.1, 0.02, 0.5, 2.5  # the first serves where nothing can be validated
_GUESS = Calibration(slope=5.0, shift=-2.5, loss=np.inf)


@dataclass(frozen=True, eq=False)
class Choice:
    levels: tuple[int, ...]
    penalty: float
    calibration: Calibration
    places: np.ndarray  # the images that it was judged on
    scores: np.ndarray  # and theirs, each from a fit to the others


def choose(
    descriptors: Descriptors,
    targets: Targets,
    places: np.ndarray,
    pyramids: Sequence[tuple[int, ...]],
) -> Choice:
    """The choice whose calibrated cross-entropy is lowest."""
    wanted = targets.values[places]
    # Without its only image, a class cannot be told.
    fair = np.ones(len(places), bool) if targets.multi_label else wanted @ wanted.sum(0) > 1
    levels = sorted({level for pyramid in pyramids for level in pyramid})
    descriptors.pool(places, levels)
    if len(places) < 3 or not fair.any():
        return Choice(pyramids[0], _PENALTIES[0], _GUESS, places[:0], wanted[:0])
    grams = {}
    for level in levels:
        features = descriptors.features(places, level, descriptors.moments(places, level))
        grams[level] = features @ features.T / descriptors.length(level) ** 2
    choices = []
    for pyramid in pyramids:
        gram = np.mean([grams[level] for level in pyramid], axis=0)
        for penalty, scores in zip(_PENALTIES, left_out(gram, wanted, _PENALTIES), strict=True):
            calibration = calibrate(scores[fair], wanted[fair], targets.multi_label)
            choices.append(Choice(pyramid, penalty, calibration, places[fair], scores[fair]))
    return min(choices, key=lambda choice: choice.calibration.loss)
