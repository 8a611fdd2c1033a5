"""Choosing a model's graph, and writing it."""

import json
import os
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from sppnet.errors import InputError
from sppnet.files import replacing
from sppnet.tasks.classify.probe import ProbeClassifier
from sppnet.tasks.classify.whole import NetClassifier
from sppnet.tasks.detect.model import PresetDetector
from sppnet.tasks.model import Model, check_threshold

if TYPE_CHECKING:
    from onnxscript import ir


def export(model: Model[Any], path: str | os.PathLike[str], threshold: float | None = None) -> None:
    """Write one ONNX file that answers as `model.predict(image, threshold)` does.

    It takes `image`, upright (H, W, 3) RGB bytes of any size. It gives `scores` and `labels`, best
    first, after a detector's `boxes`. The metadata's `classes` name the labels. A detector's graph
    has no tiles, and never reads an image as a mosaic of scenes.
    """
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise InputError("exporting needs the onnx extra: pip install 'sppnet[onnx]'")
    check_threshold(threshold)
    from onnxscript import ir

    graph = _graph_of(model, threshold)
    described: dict[str, Any] = {"classes": model.classes, "class_ids": model.class_ids}
    if model.value_range:
        described["value_range"] = model.value_range
    graph.metadata_props.update({name: json.dumps(value) for name, value in described.items()})
    graph.metadata_props["task"] = model.task
    with replacing(path) as scratch:
        scratch.write_bytes(ir.to_proto(graph).SerializeToString())


def _graph_of(model: Model[Any], threshold: float | None) -> "ir.Model":
    from sppnet.deploy import classifier, detector

    if isinstance(model, PresetDetector):
        return detector.graph_of(model, threshold)
    if isinstance(model, ProbeClassifier | NetClassifier):
        return classifier.graph_of(model, threshold)
    raise InputError(
        "this kind of model cannot be exported: only a single classifier or default detector can"
    )
