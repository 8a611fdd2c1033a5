"""A network as data: its timm architecture, input statistics and weights."""

import hashlib
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import timm
import torch
from timm.models._features import FeatureGetterNet
from torch import Tensor, nn

from sppnet.errors import InputError
from sppnet.nets.hub import fetching

Module = TypeVar("Module", bound=nn.Module)

USUAL_BACKBONE = "convnext_tiny.fb_in22k_ft_in1k"

# timm warns that a feature network leaves the classifier's weights unused, as it is meant to.
logging.getLogger("timm.models._builder").addFilter(
    lambda record: not record.getMessage().startswith("Unexpected keys")
)


@dataclass(frozen=True, eq=False)
class Network:
    name: str
    architecture: str
    mean: tuple[float, ...]
    std: tuple[float, ...]
    weights: dict[str, Tensor] = field(repr=False)

    def build(self) -> nn.Module:
        """The module, which returns three of its later feature maps. Nothing is downloaded."""
        create = partial(_create, known(self.architecture), _is_transformer(self.architecture))
        return filled(partial(create, pretrained=False), self.weights)

    def digest(self) -> str:
        digest = hashlib.sha256(repr((self.architecture, self.mean, self.std)).encode())
        for name in sorted(self.weights):
            digest.update(self.weights[name].contiguous().flatten().view(torch.uint8).numpy().data)
        return digest.hexdigest()


def known(architecture: str) -> str:
    """Given anything but one of its own names, timm would go to the hub or to a folder."""
    if ":" in architecture or not timm.is_model(architecture):
        raise InputError(f"timm {timm.__version__} has no architecture {architecture!r}")
    return architecture


def filled(create: Callable[[], Module], weights: Mapping[str, Tensor]) -> Module:
    """A frozen float32 module with a copy of these weights."""
    with torch.device("meta"):  # random weights take longer to draw than real ones to load
        module = create()
    if dict(module.named_buffers()).keys() - module.state_dict().keys():
        module = create()  # only a real construction fills the buffers that aren't stored
    copies = {name: weight.to(torch.float32, copy=True) for name, weight in weights.items()}
    module.load_state_dict(copies, assign=True)
    return module.eval().requires_grad_(False)


def pretrained(name: str) -> Network:
    """Fetch a network by its timm name, from the Hugging Face hub or its local cache."""
    with fetching(name) as source:
        module = _create(source, _is_transformer(source), pretrained=True)
        config = getattr(module, "model", module).pretrained_cfg
        if _is_transformer(config["architecture"]) != _is_transformer(source):  # as with a folder
            module = _create(source, True, pretrained=True)
    statistics = tuple(config["mean"]), tuple(config["std"])
    return Network(name, config["architecture"], *statistics, _compact(module.state_dict()))


def _is_transformer(name: str) -> bool:
    return timm.models.is_model_in_modules(name, ("vision_transformer", "deit", "eva"))


def _create(name: str, transformer: bool, *, pretrained: bool) -> Any:
    if not transformer:
        return timm.create_model(name, pretrained, features_only=True, out_indices=(-3, -2, -1))
    # A transformer's blocks all have one stride, and neighbours say much the same.
    whole = timm.create_model(name, pretrained, dynamic_img_size=True)
    return FeatureGetterNet(whole, (-9, -5, -1), norm=True)


def _compact(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Matrices in bfloat16, which halves the model file; vectors need their precision."""
    return {
        name: (weight.bfloat16() if weight.dim() > 1 else weight.clone()).contiguous()
        for name, weight in weights.items()
        if not name.endswith("num_batches_tracked")
    }
