"""The live peer: ultralytics' YOLO11n. It is AGPL, so only the benchmarks run it, as a process.

    yolo_peer.py train MODEL TRAIN.json TEST.json SIZE SECONDS FOLDER
    yolo_peer.py time MODEL THREADS IMAGE...

MODEL is a weights file, or yolo11n.yaml to start from scratch.
"""

import json
import sys
import time
from pathlib import Path

import torch
from ultralytics import YOLO

from sppnet.data import read_labels


def train(model, train_file, test_file, size, seconds, folder):
    """Train for about that long, and write COCO results on the test set to FOLDER/results.json."""
    folder, labels = Path(folder), read_labels(train_file)
    for kind in "images", "labels":
        (folder / kind).mkdir()
    for number, image in enumerate(labels.images):
        (folder / "images" / f"{number}{image.path.suffix}").symlink_to(image.path.resolve())
        shares = image.boxes / ([image.width, image.height] * 2)
        rows = [
            f"{label} {(x0 + x1) / 2} {(y0 + y1) / 2} {x1 - x0} {y1 - y0}\n"
            for label, (x0, y0, x1, y1) in zip(image.labels, shares, strict=True)
        ]
        (folder / "labels" / f"{number}.txt").write_text("".join(rows))
    # It insists on validating at the end; one image keeps that out of its time.
    (folder / "val.txt").write_text(str(min((folder / "images").iterdir())))
    names = dict(enumerate(labels.classes))
    (folder / "data.yaml").write_text(
        f"path: {folder}\ntrain: images\nval: val.txt\nnames: {names}"
    )

    peer, start = YOLO(model), time.perf_counter()
    threads = torch.get_num_threads()  # it would leave one core idle
    peer.add_callback("on_train_start", lambda _: torch.set_num_threads(threads))
    options = {"imgsz": int(size), "time": float(seconds) / 3600, "batch": 16, "device": "cpu"}
    options |= {"warmup_epochs": 0, "nbs": 16}  # so that a short run still takes many full steps
    peer.train(data=folder / "data.yaml", project=folder, plots=False, amp=False, **options)
    taken = time.perf_counter() - start

    peer, results = YOLO(peer.trainer.last), []
    for image in read_labels(test_file, purpose="eval").images:
        found = peer.predict(image.path, imgsz=int(size), conf=0.001, verbose=False)[0].boxes
        for x0, y0, x1, y1, score, label in found.data.tolist():
            ids = {"image_id": image.id, "category_id": labels.class_ids[int(label)]}
            results.append(ids | {"bbox": [x0, y0, x1 - x0, y1 - y0], "score": score})
    (folder / "results.json").write_text(json.dumps(results))
    return taken


def time_images(model, threads, *images):
    """Mean milliseconds for an image at 640 px, on a second pass. 0 threads leaves its choice."""
    peer = YOLO(model)
    for _ in range(2):
        start = time.perf_counter()
        for image in images:
            peer.predict(image, imgsz=640, verbose=False)
        torch.set_num_threads(int(threads) or torch.get_num_threads())
    return 1000 * (time.perf_counter() - start) / len(images)


if __name__ == "__main__":
    print({"train": train, "time": time_images}[sys.argv[1]](*sys.argv[2:]))
