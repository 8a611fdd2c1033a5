"""Spatial pyramid pooling of whole feature maps, and of windows on them."""

from sppnet.pooling.functional import pyramid_pool, window_pool
from sppnet.pooling.modules import SpatialPyramidPool, WindowPool

__all__ = ["SpatialPyramidPool", "WindowPool", "pyramid_pool", "window_pool"]
