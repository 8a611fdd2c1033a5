"""Small synthetic pictures with labels."""

import json

import numpy as np
from PIL import Image, ImageDraw

SHAPES = {"disc": 7, "square": 90}  # class names and their COCO ids


def write_set(path, pictures, classes):
    """Save (image, [(class name, box), ...]) pairs beside a COCO file; `classes` maps to ids."""
    images, annotations = [], []
    (path.parent / "images").mkdir(parents=True, exist_ok=True)
    for number, (picture, objects) in enumerate(pictures, start=1):
        name = f"images/{path.stem}-{number}.png"
        picture.save(path.parent / name, compress_level=1)
        images.append(
            {"id": number, "file_name": name, "width": picture.width, "height": picture.height}
        )
        for label, (x0, y0, x1, y1) in objects:
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": classes[label],
                    "bbox": [x0, y0, x1 - x0, y1 - y0],
                    "area": (x1 - x0) * (y1 - y0),
                    "iscrowd": 0,
                }
            )
    categories = [{"id": number, "name": name} for name, number in classes.items()]
    path.write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    return path


def noise(rng, width, height):
    return Image.fromarray(rng.integers(20, 70, (height, width, 3), dtype=np.uint8))


def shapes_picture(rng):
    """A disc in one half and a square in the other."""
    width, height = int(rng.integers(200, 240)), int(rng.integers(140, 170))
    picture, objects = noise(rng, width, height), []
    draw = ImageDraw.Draw(picture)
    for half, label in enumerate(rng.permutation(list(SHAPES)).tolist()):
        side = int(rng.integers(36, 70))
        x = half * width // 2 + int(rng.integers(width // 2 - side))
        y = int(rng.integers(height - side))
        paint = draw.ellipse if label == "disc" else draw.rectangle
        paint((x, y, x + side - 1, y + side - 1), tuple(rng.integers(130, 256, 3).tolist()))
        objects.append((label, (x, y, x + side, y + side)))
    return picture, objects
