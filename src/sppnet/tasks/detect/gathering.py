"""Collecting the candidates of many tiles in bounded memory."""

from collections.abc import Iterable

import torch

from sppnet.geometry.suppression import Scored, joined

_MOST_CANDIDATES = 1_000_000


def gathered(found: Iterable[tuple[int, Scored]], looks: int, safe: float) -> list[Scored]:
    """Each look's candidates, from pairs of a look's place and some of its candidates.

    When there are too many the weaker half goes, but never one that scores `safe` or more.
    """
    kept: list[list[Scored]] = [[] for _ in range(looks)]
    floor, room = 0.0, _MOST_CANDIDATES
    for look, some in found:
        kept[look].append(some.rows(some.scores >= floor))
        room -= len(kept[look][-1].scores)
        if room < 0:
            scores = torch.cat([part.scores for parts in kept for part in parts])
            floor = min(safe, float(scores.median()))
            kept = [[part.rows(part.scores >= floor) for part in parts] for parts in kept]
            room = max(_MOST_CANDIDATES // 2, int((scores >= floor).sum()))
    return [joined(parts) for parts in kept]
