"""Opening a model of any kind."""

import os
from typing import Any

import torch

from sppnet.nets import checked_device
from sppnet.tasks.model import Model
from sppnet.tasks.model_file import read_model
from sppnet.tasks.recipes import model_class


def load(path: str | os.PathLike[str], device: str | torch.device = "cpu") -> Model[Any]:
    """Open a saved model. Nothing is downloaded or unpickled."""
    device = checked_device(device)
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
