"""A whole network while it learns: its precision, its mode and its loss."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from sppnet.data import LabelledImage
from sppnet.learn.centred import Centred
from sppnet.metrics.classification import classes_of
from sppnet.nets import ConvNet, working_dtype
from sppnet.nets.allocator import keep_freed_memory
from sppnet.nets.backbone import normalised
from sppnet.tasks.classify.feed import Piece
from sppnet.tasks.classify.starting import output_layer

_FULL_DROPOUT_AT = 0.6  # a share of the run


class Pupil(nn.Module):
    def __init__(
        self,
        net: ConvNet,
        images: Sequence[LabelledImage],
        multi_label: bool,
        trained: bool,
        device: torch.device,
    ) -> None:
        super().__init__()
        keep_freed_memory()
        self.net = net.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.images, self.multi_label, self.trained = images, multi_label, trained
        self.device, self.dtype = device, working_dtype(device)
        self._output = output_layer(net)
        self._dropouts = {m: m.p for m in net.modules() if isinstance(m, nn.Dropout)}

    def train(self, mode: bool = True) -> Self:
        """Trained batch norms keep their statistics, which a few images would only disturb."""
        super().train(mode)
        for layer in self.modules():
            if self.trained and isinstance(layer, nn.BatchNorm2d):
                layer.eval()
        return self

    def forward(self, pixels: Tensor) -> Tensor:
        design = self.net.design
        pixels = normalised(pixels.to(self.device), design.mean, design.std, self.dtype)
        with torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16):
            return self.net(pixels).float()

    @torch.no_grad()
    def begin_output(self, sample: Iterable[Piece], rate: float | None) -> None:
        """Ready a new output layer, and for Adam at that `rate` if there is one."""
        layer, rows = self.net.get_submodule(self._output), []
        if layer.bias is None:
            return
        if self.multi_label:  # or its first steps would all go to learning that most are absent
            counts = torch.ones(self.net.design.classes)
            for image in self.images:
                counts[classes_of(image)[0]] += 1
            layer.bias.copy_((counts / (len(self.images) + 2)).logit())
        if rate and isinstance(layer, nn.Linear):
            with layer.register_forward_pre_hook(lambda _, given: rows.append(given[0])):
                for piece in sample:
                    self.train()(piece.pixels)
            self.net.set_submodule(self._output, Centred(layer, torch.cat(rows), rate))

    def finished(self) -> ConvNet:
        if isinstance(layer := self.net.get_submodule(self._output), Centred):
            self.net.set_submodule(self._output, layer.folded())
        self.net.zero_grad()
        return self.net.to(memory_format=torch.contiguous_format)

    def losses(self, pieces: Iterable[Piece], done: float) -> Iterator[Tensor]:
        """Dropout comes in gradually: at first its noise would swamp the signal."""
        for layer, full in self._dropouts.items():
            layer.p = full * min(1, done / _FULL_DROPOUT_AT)
        for piece in pieces:
            torch.manual_seed(piece.seed)
            yield self._faults(piece)[0]

    @torch.no_grad()
    def judged(self, pieces: Iterable[Piece]) -> Tensor:
        """The loss and the mistakes for each image."""
        self.eval()
        total = sum(map(self._faults, pieces), torch.zeros(2, device=self.device))
        self.train()
        return total

    def _faults(self, piece: Piece) -> Tensor:
        logits = self(piece.pixels)
        present, counted = torch.zeros(logits.shape), torch.ones(logits.shape)
        for row, place in enumerate(piece.places):
            sure, unsure = classes_of(self.images[place])
            present[row, sure], counted[row, unsure] = 1, 0
        present, counted = present.to(self.device), counted.to(self.device)
        if self.multi_label:
            each = functional.binary_cross_entropy_with_logits(logits, present, reduction="none")
            loss, wrong = (each * counted).sum(), (((logits > 0) != present) * counted).sum()
        else:
            loss = functional.cross_entropy(logits, present, reduction="sum")
            wrong = (logits.argmax(1) != present.argmax(1)).sum()
        return torch.stack([loss, wrong]) * piece.weight
