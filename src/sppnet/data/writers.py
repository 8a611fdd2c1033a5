"""Writing detections as text. Each writer streams, so memory doesn't grow with the images."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO

import numpy as np

from sppnet.data.labels import Id
from sppnet.data.results import Classification, Detections
from sppnet.data.sources import head


def write_json_lines(
    stream: IO[str], results: Iterable[tuple[str, Detections | Classification]]
) -> None:
    """One line for each (image name, result)."""
    for name, found in results:
        line: dict[str, object] = {"image": name, "width": found.width, "height": found.height}
        if isinstance(found, Classification):
            pairs = zip(found.labels.tolist(), found.scores.tolist(), strict=True)
            line["classes"] = [{"label": label, "score": round(s, 6)} for label, s in pairs]
        else:
            line["detections"] = [
                {"label": label, "score": score, "box": box}
                for label, score, box in _rows(found, found.boxes)
            ]
        print(json.dumps(line, ensure_ascii=False), file=stream)


def write_coco_results(
    stream: IO[str], results: Iterable[tuple[Id, Detections]], class_ids: Mapping[str, Id]
) -> None:
    """The list that pycocotools scores, from (image id, detections).

    Classes that `class_ids` lacks are passed over: any id given to them could be another's.
    """
    separator = "\n"
    stream.write("[")
    for image_id, found in results:
        corners, ends = np.hsplit(found.boxes, 2)
        for label, score, box in _rows(found, np.hstack([corners, ends - corners])):
            if label in class_ids:
                ids = {"image_id": image_id, "category_id": class_ids[label]}
                row = json.dumps(ids | {"bbox": box, "score": score}, ensure_ascii=False)
                stream.write(separator + row)
                separator = ",\n"
    stream.write("\n]\n")


def holds_results(file: Path) -> bool:
    """Whether a file is empty or came from one of these writers, and so is safe to replace."""
    opening = rb'\s*\Z|\{"image": .*"(detections|classes|boxes)": |\[\s*(\]|\{"image_id": )'
    return re.match(opening, head(file)) is not None


def _rows(found: Detections, boxes: np.ndarray) -> Iterable[tuple[str, float, list[float]]]:
    scores = found.scores.astype(float).round(6)
    pixels = boxes.astype(float).round(2)
    return zip(found.labels.tolist(), scores.tolist(), pixels.tolist(), strict=True)
