"""Pretrained networks behind one interface."""

from sppnet.nets.backbone import Backbone, Level
from sppnet.nets.devices import checked_device, working_dtype
from sppnet.nets.pretrained import Network, pretrained

__all__ = ["Backbone", "Level", "Network", "checked_device", "pretrained", "working_dtype"]
