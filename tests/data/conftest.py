import json

import pytest
from PIL import Image


class Files:
    """Builds small data sets in a folder. Boxes are half-open pixels, in 100x80 pictures."""

    def __init__(self, root):
        self.root = root

    def path(self, name):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def text(self, name, text):
        self.path(name).write_bytes(text.encode())
        return self.path(name)

    def images(self, *names, size=(100, 80)):
        for name in names:
            Image.effect_noise(size, 40).convert("RGB").save(self.path(name))

    def voc(self, name, objects=(("cat", (10, 20, 50, 60)),), size=(100, 80), extra=""):
        xml = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>" if size else ""
        for label, (x0, y0, x1, y1), *inner in objects:
            box = f"<xmin>{x0 + 1}</xmin><ymin>{y0 + 1}</ymin><xmax>{x1}</xmax><ymax>{y1}</ymax>"
            xml += f"<object>{''.join(inner)}<name>{label}</name><bndbox>{box}</bndbox></object>"
        return self.text(name, f"<annotation>{extra}{xml}</annotation>")

    def yolo(self, name, objects=((0, (10, 20, 50, 60)),)):
        rows = [
            f"{index} {(x0 + x1) / 200} {(y0 + y1) / 160} {(x1 - x0) / 100} {(y1 - y0) / 80}\n"
            for index, (x0, y0, x1, y1) in objects
        ]
        return self.text(name, "".join(rows))

    def coco(self, name, images, classes=("cat",), size=(100, 80)):
        """`images` maps file names to objects; a list of names gives each one cat."""
        if not isinstance(images, dict):
            images = {file: [("cat", (10, 20, 50, 60))] for file in images}
        document = {
            "images": [
                {"id": i, "file_name": file, "width": size[0], "height": size[1]}
                for i, file in enumerate(images, 1)
            ],
            "annotations": [
                {"image_id": i, "category_id": classes.index(label) + 1, "bbox": _xywh(*box)}
                for i, objects in enumerate(images.values(), 1)
                for label, box in objects
            ],
            "categories": [{"id": i, "name": label} for i, label in enumerate(classes, 1)],
        }
        return self.text(name, json.dumps(document))


def _xywh(x0, y0, x1, y1):
    return [x0, y0, x1 - x0, y1 - y0]


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path / "set")


@pytest.fixture
def contents(files):
    """A label set as {image path within the folder: [(class, box), ...]}."""

    def contents(labels):
        return {
            image.path.resolve().relative_to(files.root.resolve()).as_posix(): [
                (labels.classes[label], tuple(box.astype(float).round(3).tolist()))
                for label, box in zip(image.labels, image.boxes, strict=True)
            ]
            for image in labels.images
        }

    return contents
