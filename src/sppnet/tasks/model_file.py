"""The model file: tensors and a JSON description, in one safetensors file."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from sppnet.errors import InputError
from sppnet.files import replacing
from sppnet.nets import Backbone, ConvNet, Design, FrozenNet, Network
from sppnet.nets.pretrained import filled

FORMAT_VERSION = 1

Parts = Mapping[str, Mapping[str, Tensor]]  # such as "heads", each a state dict


def write_model(path: str | os.PathLike[str], description: dict[str, Any], parts: Parts) -> None:
    tensors = {
        f"{part}/{name}": tensor.cpu().contiguous()
        for part, state in parts.items()
        for name, tensor in state.items()
    }
    metadata = {"sppnet": json.dumps({"format_version": FORMAT_VERSION, **description})}
    with replacing(path) as scratch:
        scratch.write_bytes(save(tensors, metadata))


@contextmanager
def read_model(path: str | os.PathLike[str]) -> Iterator[tuple[dict[str, Any], Parts]]:
    """Yield the description and the parts; if the block cannot use them, the file is named."""
    if not Path(path).is_file():
        raise InputError(f"{path}: {'is a folder' if Path(path).is_dir() else 'no such file'}")
    try:
        with safe_open(path, "pt") as file:
            if "sppnet" not in (file.metadata() or {}):
                raise InputError("not an sppnet model")
            description = json.loads(file.metadata()["sppnet"])
            if (version := description["format_version"]) != FORMAT_VERSION:
                raise InputError(f"model format {version} needs a newer sppnet")
            parts: dict[str, dict[str, Tensor]] = {}
            for key in file.keys():  # noqa: SIM118
                part, name = key.split("/")
                # A copy, so that the model outlives changes to the file.
                parts.setdefault(part, {})[name] = file.get_tensor(key).clone()
        yield description, parts
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path}: damaged, or not an sppnet model ({cause})") from error


def frozen_fields(stored: dict[str, Any]) -> dict[str, Any]:
    """A dataclass's fields as JSON gave them back, with its lists as tuples again."""
    return {name: tuple(v) if isinstance(v, list) else v for name, v in stored.items()}


def stored_backbone(backbone: Backbone) -> tuple[dict[str, Any], Parts]:
    if isinstance(backbone, FrozenNet):
        return {"design": asdict(backbone.source.design)}, {"net": backbone.source.state_dict()}
    networks = backbone.networks
    described = [
        {"name": n.name, "architecture": n.architecture, "mean": n.mean, "std": n.std}
        for n in networks
    ]
    return {"networks": described}, {f"network{i}": n.weights for i, n in enumerate(networks)}


def restored_net(stored: dict[str, Any], parts: Parts) -> ConvNet:
    return filled(lambda: ConvNet(Design(**frozen_fields(stored["design"]))), parts["net"])


def restored_backbone(stored: dict[str, Any], parts: Parts, device: torch.device) -> Backbone:
    if "design" in stored:
        return FrozenNet(restored_net(stored, parts), device)
    networks = [
        Network(
            n["name"],
            n["architecture"],
            tuple(n["mean"]),
            tuple(n["std"]),
            {**parts[f"network{i}"]},
        )
        for i, n in enumerate(stored["networks"])
    ]
    return Backbone(networks, device)
