import copy

import pytest
import torch
from safetensors.torch import load, save
from torch import nn

from sppnet.learn.centred import Centred
from sppnet.learn.descent import Descent
from sppnet.learn.loop import Rates, Trainer


def small():
    torch.manual_seed(0)
    layers = nn.Conv2d(2, 4, 2), nn.ReLU(), nn.Conv2d(4, 4, 2), nn.Flatten(), nn.Linear(4, 3)
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def loss_at(step, model, rows=slice(None)):
    inputs = torch.randn(6, 2, 3, 3, generator=torch.Generator().manual_seed(step))
    return (model(inputs[rows]) - 1).square().sum() / 6


def taught(trainer, until=1.0):
    list(trainer.run(lambda model: loss_at(trainer.taken, model), until))
    return trainer.averaged.state_dict()


@pytest.mark.parametrize(
    "method",
    [Rates(), Descent(0.1, 0.9, 5e-4, 0.1, (0.7,)), Descent(0.01, 0, 0.1, 0.5, (), adaptive=True)],
)
def test_a_restored_run_ends_with_the_same_bits(method):
    stopped, restored = Trainer(small(), 30, method), Trainer(small(), 30, method)
    taught(stopped, 0.4)
    restored.restore(load(save({k: v.contiguous() for k, v in stopped.state().items()})))
    assert restored.taken == 12
    expected = taught(Trainer(small(), 30, method))
    torch.testing.assert_close(taught(restored), expected, rtol=0, atol=0)


def test_descent_is_momentum_with_centred_gradients_and_falls():
    trainer = Trainer(small(), 10, Descent(0.05, 0.6, 0.01, 0.5, (0.3, 0.8)))
    model = small()
    weights, speeds = list(model.parameters()), [0] * 6
    for step, rate in enumerate([0.05] * 3 + [0.025] * 5 + [0.0125] * 2):
        gradients = list(torch.autograd.grad(loss_at(step, model), weights))
        gradients[2] -= gradients[2].mean((1, 2, 3), keepdim=True)
        gradients[4] -= gradients[4].mean(1, keepdim=True)
        norm = torch.cat([gradient.flatten() for gradient in gradients]).norm()
        for place, weight in enumerate(weights):
            pull = gradients[place] * min(1, 5 / norm) + 0.01 * weight.data
            speeds[place] = 0.6 * speeds[place] + pull
            weight.data -= rate * speeds[place]
    torch.testing.assert_close(taught(trainer), model.state_dict())


def test_a_loss_in_terms_is_their_sum():
    trainer = Trainer(small(), 5, Descent(0.1, 0.9, 0, 1, ()))
    parts = slice(0, 2), slice(2, 6)
    list(trainer.run(lambda model: (loss_at(trainer.taken, model, rows) for rows in parts)))
    whole = Trainer(small(), 5, trainer.method)
    torch.testing.assert_close(trainer.model.state_dict(), taught(whole))
    torch.testing.assert_close(trainer.loss, whole.loss)


@pytest.mark.parametrize(
    ("losses", "mistakes", "falls"),
    [
        (range(10, 0, -1), [1] * 10, [0.75, 0.9]),  # always better
        ([1] * 10, range(10, 0, -1), [0.75, 0.9]),  # either error will do
        ([1] * 10, [1] * 10, [0.5, 0.7]),  # never before half way
        ([9, 8, 7, 6, 7, 7, 5, 4, 3, 2], [1] * 10, [0.6, 0.9]),
    ],
)
def test_plateaus_bring_the_falls_forward(losses, mistakes, falls):
    judged = list(zip([epoch / 10 for epoch in range(1, 11)], losses, mistakes, strict=True))
    descent = Descent(1, 0, 0, 0.1, (0.75, 0.9), on_plateaus=True, judged=judged)
    assert descent.fallen() == falls
    assert [descent.pace(done) for done in (0.4, *falls)] == pytest.approx([1, 0.1, 0.01])
    assert Descent(1, 0, 0, 0.1, (0.75, 0.9), judged=judged).fallen() == [0.75, 0.9]


def test_a_centred_layer_folds_into_a_plain_one():
    torch.manual_seed(0)
    rows = torch.randn(9, 20) * 30 + 50
    centred = Centred(nn.Linear(20, 3), rows, rate=0.01)
    nn.init.normal_(centred.layer.weight)
    folded = copy.deepcopy(centred).folded()
    torch.testing.assert_close(folded(rows), centred(rows), atol=1e-4, rtol=1e-4)
