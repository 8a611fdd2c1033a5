"""Recognition on images of any size: run the network once, answer any window from its maps."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sppnet.data.results import Detections
    from sppnet.errors import InputError
    from sppnet.pooling import SpatialPyramidPool, WindowPool, pyramid_pool, window_pool
    from sppnet.tasks.detector import Detector
    from sppnet.tasks.loading import load
    from sppnet.tasks.training import train

# Loaded on first use, so that `sppnet --help` never waits for torch, nor pooling for timm.
_HOMES = {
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

__all__ = [
    "Detections",
    "Detector",
    "InputError",
    "SpatialPyramidPool",
    "WindowPool",
    "load",
    "pyramid_pool",
    "train",
    "window_pool",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sppnet' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"sppnet.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
