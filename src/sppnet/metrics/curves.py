"""Precision against recall."""

import numpy as np

from sppnet.metrics.matching import HIT, IGNORED

RECALLS = np.linspace(0, 1, 101)


def precision_curve(outcomes: np.ndarray, objects: int) -> np.ndarray:
    """The best precision at each of `RECALLS` or beyond, from one class's outcomes, best first."""
    ranks = np.flatnonzero(outcomes[outcomes != IGNORED] == HIT) + 1
    hits = np.arange(1, len(ranks) + 1)
    best = np.maximum.accumulate(np.append(hits / ranks, 0)[::-1])[::-1]
    return best[(hits / objects).searchsorted(RECALLS)]
