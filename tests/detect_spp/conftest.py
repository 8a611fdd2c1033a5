import numpy as np
import pytest
import torch

import sppnet
from sppnet.data import image_size
from sppnet.nets import Network
from sppnet.tasks import job

SIZES = (128, 192)


def squares(image):
    """Far fewer boxes than Selective Search gives."""
    width, height = image_size(image)
    corners = np.mgrid[0:width:16, 0:height:16].reshape(2, -1).T
    boxes = np.vstack([np.hstack([corners, corners + side]) for side in (44, 62)])
    return boxes[(boxes[:, 2:] <= (width, height)).all(1)]


@pytest.fixture(scope="package")
def train():
    """Trains the recipe on a tiny network with random weights."""
    import timm

    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        name = "test_convnext"
        module = timm.create_model(name, features_only=True, out_indices=(-3, -2, -1))
    network = Network(name, name, (0.5,) * 3, (0.25,) * 3, module.state_dict())

    def train(data, **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(job, "pretrained", lambda _: network)
            usual = {"sizes": SIZES, "proposals": squares}
            return sppnet.train(data, recipe="spp", **(usual | options))

    return train


@pytest.fixture(scope="package")
def model(train, shapes):
    return train(shapes / "train.json", steps=12, val=shapes / "test.json")
