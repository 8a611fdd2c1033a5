"""Writing detections as text. Each writer streams, so memory doesn't grow with the images."""

import csv
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO

import numpy as np

from sppnet.data.folders import in_full
from sppnet.data.formats.tables import as_text
from sppnet.data.labels import Id
from sppnet.data.results import Classification, Detections
from sppnet.data.text_files import head


def write_json_lines(
    stream: IO[str], results: Iterable[tuple[str | Path, Detections | Classification]]
) -> None:
    """One line for each (image name, result)."""
    for name, found in results:
        line: dict[str, object] = {"image": str(name)}
        line |= {"width": found.width, "height": found.height}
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


def write_csv(
    stream: IO[str], results: Iterable[tuple[Path, Detections | Classification]], file: Path | None
) -> None:
    """A row for each box or class found, and one with only the image where nothing was.

    Images are named as seen from `file`, which the stream becomes, or else in full.
    """
    folder = file.parent.resolve() if file and (file.is_file() or not file.exists()) else None
    table = csv.writer(stream, lineterminator="\n")
    for place, (path, found) in enumerate(results):
        boxed = isinstance(found, Detections)
        titles = ["label", "score", *(("xmin", "ymin", "xmax", "ymax") if boxed else ())]
        if place == 0:
            if folder and not all(map(str.isascii, found.classes)):
                stream.write("\ufeff")  # without which Excel would garble the names
            table.writerow(["image", *titles, "image_width", "image_height"])
        if isinstance(found, Detections):
            rows = [[as_text(label), s, *box] for label, s, box in _rows(found, found.boxes)]
        else:
            scores = found.scores.astype(float).round(6).tolist()
            rows = [[as_text(label), s] for label, s in zip(found.taken, scores, strict=False)]
        name = as_text(_seen_from(folder, path))
        for row in rows or [[""] * len(titles)]:
            table.writerow([name, *row, found.width, found.height])


def holds_results(file: Path) -> bool:
    """Whether a file is empty or holds JSON results, and so is safe to replace."""
    line = rb'\{"image": ".*?", "width": \d+, "height": \d+, "(detections|classes|boxes|score)": '
    return re.match(rb'\s*\Z|\[\s*(\]|\{"image_id": )|' + line, head(file)) is not None


def _seen_from(folder: Path | None, image: Path) -> str:
    if folder is None or folder.anchor != in_full(image).anchor:
        return str(in_full(image))
    name = os.path.relpath(image.parent.resolve() / image.name, folder)
    return f"./{name}" if name[0].isspace() else name  # as cells lose their outer spaces


def _rows(found: Detections, boxes: np.ndarray) -> Iterable[tuple[str, float, list[float]]]:
    scores = found.scores.astype(float).round(6)
    pixels = boxes.astype(float).round(2)
    return zip(found.labels.tolist(), scores.tolist(), pixels.tolist(), strict=True)
