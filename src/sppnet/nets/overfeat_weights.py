"""The raw weight files that OverFeat's authors released."""

from pathlib import Path

import numpy as np
import torch
from torch.nn.utils import vector_to_parameters

from sppnet.nets.convnet import ConvNet, network

# The files have no header, so only their size in bytes tells them apart.
ARCHITECTURES = {583_683_488: "overfeat-fast", 578_625_952: "overfeat-accurate"}


def holds_raw_weights(path: Path) -> bool:
    return path.suffix != ".safetensors" and path.is_file() and path.stat().st_size in ARCHITECTURES


def read_raw_weights(path: Path) -> ConvNet:
    """A file holds float32 values: for each layer its (out, in, rows, columns) weights and then
    its biases, which is also the order of our parameters."""
    with torch.device("meta"):
        net = network(ARCHITECTURES[path.stat().st_size])
    values = torch.from_numpy(np.fromfile(path, "<f4"))
    vector_to_parameters(values, net.to_empty(device="cpu").parameters())
    return net
