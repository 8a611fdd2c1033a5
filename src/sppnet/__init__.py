"""Recognition on images of any size: run the network once, answer any window from its maps."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sppnet.data.results import Classification as Classification
    from sppnet.data.results import Detections as Detections
    from sppnet.errors import InputError as InputError
    from sppnet.pooling import SpatialPyramidPool as SpatialPyramidPool
    from sppnet.pooling import WindowPool as WindowPool
    from sppnet.pooling import pyramid_pool as pyramid_pool
    from sppnet.pooling import window_pool as window_pool
    from sppnet.proposals import propose as propose
    from sppnet.tasks.detector import Detector as Detector
    from sppnet.tasks.inspection import Inspector as Inspector
    from sppnet.tasks.loading import load as load
    from sppnet.tasks.search import Index as Index
    from sppnet.tasks.search import embed as embed
    from sppnet.tasks.training import train as train

# Loaded on first use, so that `sppnet --help` never waits for torch, nor pooling for timm.
_HOMES = {
    "Classification": "data.results",
    "Detections": "data.results",
    "Detector": "tasks.detector",
    "Index": "tasks.search",
    "InputError": "errors",
    "Inspector": "tasks.inspection",
    "SpatialPyramidPool": "pooling",
    "WindowPool": "pooling",
    "embed": "tasks.search",
    "load": "tasks.loading",
    "propose": "proposals",
    "pyramid_pool": "pooling",
    "train": "tasks.training",
    "window_pool": "pooling",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sppnet' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"sppnet.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
