"""The papers' networks and timm's, behind one interface."""

from sppnet.nets.backbone import Backbone, Level
from sppnet.nets.convnet import ConvNet, Design, network
from sppnet.nets.dense import FullyConvolutional
from sppnet.nets.devices import checked_device, working_dtype
from sppnet.nets.frozen import FrozenNet
from sppnet.nets.pretrained import Network, pretrained

__all__ = [
    "Backbone",
    "ConvNet",
    "Design",
    "FrozenNet",
    "FullyConvolutional",
    "Level",
    "Network",
    "checked_device",
    "network",
    "pretrained",
    "working_dtype",
]
