"""Several classifiers, whose probabilities are averaged."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sppnet.data import ImageLike
from sppnet.errors import InputError
from sppnet.tasks.classify.classifier import Classifying
from sppnet.tasks.group import Group


@dataclass(eq=False, kw_only=True)
class Ensemble(Group, Classifying):
    @classmethod
    def of(cls, members: Sequence[Any], **own: Any) -> Self:
        ensemble = super().of(members, multi_label=members[0].multi_label)
        kinds = {(frozenset(member.classes), member.multi_label) for member in members}
        if len(kinds) > 1:
            raise InputError("classifiers can be combined only if they have the same classes")
        return ensemble

    def probabilities(self, image: ImageLike) -> np.ndarray:
        alphabetical = [m.probabilities(image)[np.argsort(m.classes)] for m in self.members]
        return np.mean(alphabetical, axis=0)[np.argsort(np.argsort(self.classes))]
