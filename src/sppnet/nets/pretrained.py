"""A network as data: its timm architecture, input statistics and weights."""

import hashlib
from dataclasses import dataclass, field

import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from sppnet.errors import InputError

# The ResNet-50 inside DETR was trained for detection. It fits timm's architecture.
DETR = "facebook/detr-resnet-50"
_DETR_PREFIX = "model.backbone.conv_encoder.model."
_TRANSFORMERS = ("vision_transformer", "deit", "eva")


@dataclass(frozen=True, eq=False)
class Network:
    name: str
    architecture: str
    mean: tuple[float, ...]
    std: tuple[float, ...]
    weights: dict[str, Tensor] = field(repr=False)

    def build(self) -> nn.Module:
        """The module, which returns its last three feature maps. Nothing is downloaded."""
        if not timm.is_model(self.architecture):
            raise InputError(f"timm {timm.__version__} has no architecture {self.architecture!r}")
        with torch.device("meta"):  # random weights take longer to draw than real ones to load
            module = _create(self.architecture, pretrained=False)
        if _computed_buffers(module):  # only a real construction fills these
            module = _create(self.architecture, pretrained=False)
        weights = {
            name: weight.to(torch.float32, copy=True) for name, weight in self.weights.items()
        }
        module.load_state_dict(weights, assign=True)
        return module.eval().requires_grad_(False)

    def digest(self) -> str:
        digest = hashlib.sha256(repr((self.architecture, self.mean, self.std)).encode())
        for name in sorted(self.weights):
            digest.update(self.weights[name].flatten().view(torch.uint8).numpy().data)
        return digest.hexdigest()


def pretrained(name: str) -> Network:
    """Fetch a network by its timm name, from the Hugging Face hub or its local cache."""
    try:
        return _detr() if name == DETR else _from_timm(name)
    except OSError as error:
        raise InputError(
            f"backbone {name}: its weights could not be fetched; connect to huggingface.co, or "
            "name a folder with a timm model's config.json and model.safetensors as "
            "--backbone local-dir:FOLDER"
        ) from error
    except (RuntimeError, ValueError, TypeError, AssertionError) as error:
        raise InputError(f"backbone {name}: {str(error).splitlines()[0]}") from error


def _from_timm(name: str) -> Network:
    module = _create(name if ":" in name else name.removeprefix("timm/"), pretrained=True)
    config = module.pretrained_cfg
    statistics = tuple(config["mean"]), tuple(config["std"])
    return Network(name, config["architecture"], *statistics, _compact(module.state_dict()))


def _detr() -> Network:
    everything = load_file(hf_hub_download(DETR, "model.safetensors"))
    weights = {
        name.removeprefix(_DETR_PREFIX): weight
        for name, weight in everything.items()
        if name.startswith(_DETR_PREFIX)
    }
    return Network(DETR, "resnet50", IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD, _compact(weights))


def _create(name: str, *, pretrained: bool) -> nn.Module:
    architecture = timm.models.split_model_name_tag(name)[0]
    options = {}
    if timm.models.is_model_in_modules(architecture, _TRANSFORMERS):
        options = {"dynamic_img_size": True, "feature_cfg": {"norm": True}}
    return timm.create_model(
        name, pretrained, features_only=True, out_indices=(-3, -2, -1), **options
    )


def _computed_buffers(module: nn.Module) -> list[str]:
    stored = module.state_dict()
    return [name for name, _ in module.named_buffers() if name not in stored]


def _compact(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Matrices in bfloat16, which halves the model file; vectors need their precision."""
    return {
        name: (weight.bfloat16() if weight.dim() > 1 else weight.clone()).contiguous()
        for name, weight in weights.items()
        if not name.endswith("num_batches_tracked")
    }
