"""Models as ONNX files that go from pixels to results, and run with no Python.

The layers are the model's own, traced by torch. What prediction does in NumPy, Numba and Pillow is
written again in ONNX Script, and calls the traced layers from loops so that each is stored once.
"""

from sppnet.deploy.exporting import export

__all__ = ["export"]
