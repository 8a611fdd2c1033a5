"""The network that an end-to-end run starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from sppnet.errors import InputError
from sppnet.files import file_digest
from sppnet.nets import ConvNet, Design, network
from sppnet.nets.papers import PLANS
from sppnet.tasks.classify.whole import NetClassifier
from sppnet.tasks.loading import load


@dataclass(frozen=True)
class Start:
    identity: str  # for the checkpoint: a file goes by its contents
    design: Design
    trained: bool
    weights: dict[str, Tensor]  # `adapted` takes them away, so that they are not held twice
    classes: tuple[str, ...] = ()  # that its output layer knows
    learnt_from: frozenset[str] = frozenset()

    @classmethod
    def named(
        cls,
        name: str,
        classes: int,
        levels: Sequence[int] | None,
        width: float | None,
        scratch: bool,
    ) -> "Start":
        """A paper's network, a timm one, or a model file, which has its own classes and levels."""
        if name in PLANS or not (Path(name).is_file() or name.endswith(".safetensors")):
            trained, width = not (scratch or name in PLANS), 1.0 if width is None else width
            with torch.device("meta" if name in PLANS else "cpu"):
                net = network(name, classes, levels=levels, width=width, pretrained=trained)
            return cls(f"{name} {trained}", net.design, trained, net.state_dict())
        if scratch or width is not None:
            raise InputError(f"{name}: a model file has its own weights and width")
        model = load(name)
        if not isinstance(model, NetClassifier):
            raise InputError(f"{name}: is not a classifier that was trained end to end")
        net, digest = model.backbone.source, file_digest(Path(name))
        return cls(digest, net.design, True, net.state_dict(), model.classes, model.learnt_from)

    def adapted(self, design: Design, classes: tuple[str, ...]) -> tuple[ConvNet, bool]:
        """A network of that design with every weight that still applies, and whether those
        include the output layer's."""
        net = _built(design)
        same_head = design.levels == self.design.levels
        known, output = same_head and set(classes) <= set(self.classes), f"{output_layer(net)}."
        kept = {}
        for name, weight in self.weights.items() if self.trained else ():
            if known and name.startswith(output):
                kept[name] = weight[[self.classes.index(one) for one in classes]]
            elif name.startswith("trunk.") or (same_head and not name.startswith(output)):
                kept[name] = weight
        net.load_state_dict(kept, strict=False)
        self.weights.clear()
        return net, known


def _built(design: Design) -> ConvNet:
    try:
        net = ConvNet(design)
    except RuntimeError as error:
        raise InputError(f"sizes {design.side}: too small for {design.architecture}") from error
    bins, *more = net.levels
    if not more and (net.cells < bins or net.cells % bins > 1):  # it could not slide over images
        fitting = design.side + -net.cells % bins * net.stride
        raise InputError(f"sizes {design.side}: does not divide into {bins} bins; {fitting} does")
    return net


def output_layer(net: ConvNet) -> str:
    """The name of the layer that gives the logits."""
    layers = net.head.named_modules(prefix="head")
    return [name for name, layer in layers if isinstance(layer, nn.Linear | nn.Conv2d)][-1]
