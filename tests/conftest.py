import os

import numpy as np
import pytest
import torch
from scenes import SHAPES, shapes_picture, write_set

# Triton reads this when it is first imported, which any test that loads torchvision may do.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPPNET_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """A folder with train.json, test.json and their images."""
    folder, rng = tmp_path_factory.mktemp("shapes"), np.random.default_rng(0)
    for name, count in ("train", 6), ("test", 6):
        write_set(folder / f"{name}.json", [shapes_picture(rng) for _ in range(count)], SHAPES)
    return folder


@pytest.fixture(scope="session")
def trained(shapes):
    import sppnet

    return sppnet.train(shapes / "train.json")


@pytest.fixture(scope="session")
def model_file(trained, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "shapes.safetensors"
    trained.save(path)
    return path
