"""Opening a model of any kind."""

import os
from pathlib import Path
from typing import Any

import timm
import torch

from sppnet.errors import InputError
from sppnet.nets import checked_device, network
from sppnet.nets.overfeat_weights import holds_raw_weights, read_raw_weights
from sppnet.nets.papers import PLANS
from sppnet.tasks.classify.whole import NetClassifier
from sppnet.tasks.model import Model
from sppnet.tasks.model_file import read_model
from sppnet.tasks.recipes import model_class


def load(path: str | os.PathLike[str], device: str | torch.device = "cpu") -> Model[Any]:
    """Open a saved model, OverFeat's raw weights, or a timm ImageNet classifier by its name.

    Only a name is ever downloaded, and nothing is unpickled.
    """
    device, name = checked_device(device), Path(path).as_posix()
    if _names_a_network(name):
        return NetClassifier.for_imagenet(name, network(name, pretrained=True), device)
    if holds_raw_weights(Path(path)):
        return NetClassifier.for_imagenet(name, read_raw_weights(Path(path)), device)
    with read_model(path) as (stored, parts):
        return model_class(stored["task"], stored.get("recipe")).restore(
            stored,
            parts,
            device,
            classes=tuple(stored["classes"]),
            class_ids=tuple(stored["class_ids"]),
            threshold=stored["threshold"],
            value_range=stored["value_range"] and tuple(stored["value_range"]),
            learnt_from=frozenset(stored["learnt_from"]),
        )


def whole_network(name: str, device: torch.device) -> NetClassifier:
    """A classifier whose maps a paper's detector can be built on."""
    if name in PLANS:
        raise InputError(
            f"backbone {name}: has no weights; train it to classify, and give that file"
        )
    loaded = load(name, device)
    if not isinstance(loaded, NetClassifier):
        raise InputError(f"backbone {name}: is not a classifier that is one whole network")
    return loaded


def _names_a_network(name: str) -> bool:
    if Path(name).exists() or name.endswith(".safetensors"):
        return False
    return name.startswith("local-dir:") or timm.is_model(name.removeprefix("timm/"))
