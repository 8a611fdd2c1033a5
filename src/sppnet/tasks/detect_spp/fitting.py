"""The steps that learn from stored maps, other than the SVMs."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from sppnet.learn.box_regression import fit_moves
from sppnet.learn.layers import Output
from sppnet.learn.loop import Rates, Trainer
from sppnet.tasks.detect_spp.batches import batches
from sppnet.tasks.detect_spp.examples import Example
from sppnet.tasks.detect_spp.heads import FcLayers, precision_of
from sppnet.tasks.detect_spp.model import SppDetector

_RATES = Rates(matrices=0.04, rest=0.02, decay=0.05)
_MOVE_UNITS = (10.0, 10.0, 5.0, 5.0)  # they bring a typical move to about 1
_SAMPLED_BATCHES = 4
_REGRESSED_VALUES = 200_000_000  # at most, which only pooled features reach
_PENALTY = 4000.0  # the released code's


def tune_fc(
    model: SppDetector, examples: Sequence[Example], steps: int, rng: np.random.Generator
) -> Iterator[None]:
    """Train the fc layers under a softmax with a background class, yielding after each step.

    They also learn the move onto the object, or they would drop what the regression needs.
    """
    heads, stream, device = model.heads, batches(model, examples, rng), model.backbone.device
    assert heads.fc
    background, units = len(model.classes), torch.tensor(_MOVE_UNITS, device=device)
    output = Output(heads.width, background + 1 + 4, device=device)
    trainer = Trainer(nn.Sequential(heads.fc, output).requires_grad_(), steps, _RATES)

    def loss(network: nn.Module) -> Tensor:
        pooled, labels, moves = next(stream)
        with precision_of(pooled):
            logits, guesses = network(pooled).float().split([background + 1, 4], 1)
        on = labels != background
        misses = nn.functional.smooth_l1_loss(guesses[on], moves[on] * units, beta=0.5)
        return nn.functional.cross_entropy(logits, labels) + misses

    yield from trainer.run(loss)
    heads.fc = cast(FcLayers, trainer.averaged[0])


def fit_scaling(model: SppDetector, examples: Sequence[Example], rng: np.random.Generator) -> None:
    sample = islice(batches(model, examples, rng), _SAMPLED_BATCHES)
    model.heads.scaling.fit(torch.cat([model.heads.features(batch.pooled) for batch in sample]))


def fit_regression(
    model: SppDetector, examples: Sequence[Example], rng: np.random.Generator
) -> None:
    heads, classes = model.heads, range(len(model.classes))
    assert heads.regression
    objects = sum(len(example.objects[0]) for example in examples)
    per_object = _REGRESSED_VALUES / heads.width / objects
    blank = torch.zeros(
        0, heads.width + 1, device=model.backbone.device, dtype=model.backbone.dtype
    )
    features, targets = [[blank] for _ in classes], [[torch.zeros(0, 4)] for _ in classes]
    for example in examples:
        roles = example.roles
        chosen = rng.random(len(roles.owners)) < per_object * roles.positive_weights
        if chosen.any():
            pooled = model.pooled(example.windows, example.maps, roles.positives[chosen])
            with_one = nn.functional.pad(heads.features(pooled).to(blank), (0, 1), value=1)
            labels = example.image.labels[roles.owners[chosen]]
            for label in np.unique(labels):
                features[label].append(with_one[labels == label])
                targets[label].append(roles.moves[chosen][labels == label])
    joined = [torch.cat(features.pop(0)) for _ in classes]  # freeing the parts as it goes
    solved = fit_moves(joined, [torch.cat(own) for own in targets], _PENALTY)
    solved = solved.transpose(1, 2).flatten(0, 1)
    heads.regression.weight.copy_(solved[:, :-1])
    heads.regression.bias.copy_(solved[:, -1])
