"""One SVM for each class, from one pass of hard-negative mining."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import batched_nms

from sppnet.learn.svm import fit_svm
from sppnet.tasks.detect_spp.examples import Example
from sppnet.tasks.detect_spp.model import SppDetector

# The released code's settings.
_POSITIVE_WEIGHT, _BIAS_FEATURE = 2.0, 10.0
_HARD, _EASY = -1.0001, -1.2  # margins above which a negative is added, and below which it goes
_REFIT_AFTER = 2000

_COST = 0.0003
_FEW_POSITIVES = 100  # fewer weigh as much as this many, or the cheapest SVM would reject them
_SAME_NEGATIVE = 0.7  # IoU
_NEVER = -100.0  # a margin


@dataclass
class _Pool:
    """A class's rows, in bfloat16. Those that `duals` doesn't reach came after the last fit."""

    features: list[Tensor] = field(default_factory=list)
    positive: list[bool] = field(default_factory=list)
    duals: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def add(self, features: Tensor, positive: bool) -> None:
        if len(features):
            self.features.append(features.to("cpu", torch.bfloat16))
            self.positive += [positive] * len(features)

    @property
    def new(self) -> int:
        return len(self.positive) - len(self.duals)

    def fit(self) -> tuple[Tensor, float]:
        stored, positive = torch.cat(self.features), np.array(self.positive)
        features = stored.float().numpy()
        weight = _POSITIVE_WEIGHT * max(1, _FEW_POSITIVES / positive.sum())
        costs, duals = _COST * np.where(positive, weight, 1), np.pad(self.duals, (0, self.new))
        svm = fit_svm(features, positive, costs, bias_feature=_BIAS_FEATURE, duals=duals)
        kept = positive | (features @ svm.weights + svm.bias >= _EASY)
        self.features, self.positive = [stored[kept]], positive[kept].tolist()
        self.duals = svm.duals[kept]
        return torch.from_numpy(svm.weights), svm.bias


class Miner:
    """Trains `model.heads.svms` in place. Add a class's objects before mining for it."""

    def __init__(self, model: SppDetector) -> None:
        self._model, self._svms = model, model.heads.svms
        self._pools = [_Pool() for _ in model.classes]
        self._svms.weight.zero_()
        self._svms.bias.fill_(_NEVER)  # a class with no objects is never mined, or found

    def add_objects(self, example: Example) -> None:
        rows, labels = example.objects
        if len(rows):
            pooled = self._model.pooled(example.windows, example.maps, rows)
            features = self._model.heads.features(pooled)
            for label in np.unique(labels):
                if not len(self._pools[label].duals):
                    self._svms.bias[label] = 0  # until the first fit, every negative is hard
                self._pools[label].add(features[labels == label], positive=True)

    def mine(self, example: Example) -> None:
        if not len(example.windows):
            return
        chunks = self._model.chunks(example.windows, example.maps)
        features = torch.cat([self._model.heads.features(pooled) for pooled in chunks])
        margins = self._svms(features).cpu()
        hard = (margins > _HARD) & example.negatives(len(self._pools))
        rows, labels = hard.nonzero(as_tuple=True)
        kept = batched_nms(example.windows.boxes[rows], margins[hard], labels, _SAME_NEGATIVE)
        rows, labels = rows[kept], labels[kept]
        for label in labels.unique().tolist():
            pool = self._pools[label]
            pool.add(features[rows[labels == label]], positive=False)
            if pool.new > _REFIT_AFTER or not len(pool.duals):
                self._fit(label)

    def fit(self) -> None:
        """Bring every SVM up to date."""
        for label, pool in enumerate(self._pools):
            if pool.new:
                self._fit(label)

    def _fit(self, label: int) -> None:
        self._svms.weight[label], self._svms.bias[label] = self._pools[label].fit()
