"""SPP-net's detector beside R-CNN, which warps each window and runs the network on each.

python benchmarks/rcnn.py VOC_FOLDER MODEL [--images 5]

MODEL is from `sppnet train --recipe spp`. Both sides use its backbone and heads, on the same
2,000 windows. The heads were not trained on warped windows, so R-CNN is timed and not scored.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from timing import milliseconds

import sppnet
from sppnet.data import image_size, load_image, read_labels
from sppnet.geometry.suppression import Scored, suppress
from sppnet.learn.box_regression import moved
from sppnet.tasks.detect_spp.model import SppDetector
from sppnet.tasks.detect_spp.training import FIVE_SIZES

WINDOWS, SIDE = 2000, 224
BATCH = 8  # the quickest on a CPU


def rcnn(model: SppDetector, path: Path, boxes: np.ndarray) -> tuple[float, float]:
    """Seconds for the features, which are warping and the backbone alone, and for everything."""
    start, heads_seconds, pooled = time.perf_counter(), 0.0, []
    picture = load_image(path)
    for batch in np.array_split(boxes, len(boxes) // BATCH):
        warped = [picture.resize((SIDE, SIDE), Image.Resampling.BILINEAR, tuple(b)) for b in batch]
        levels = model.backbone(torch.from_numpy(np.stack(warped)))
        paused = time.perf_counter()
        pooled.append(sppnet.pyramid_pool(model.narrowed(levels)).to(model.backbone.dtype))
        heads_seconds += time.perf_counter() - paused
    features_seconds = time.perf_counter() - start - heads_seconds
    features = model.heads.features(torch.cat(pooled))
    scores, labels = model.scores(model.heads.svms(features)).max(1)
    moves = model.heads.moves(features)[range(len(labels)), labels]
    suppress(Scored(moved(torch.from_numpy(boxes), moves), scores, labels), model.overlap)
    return features_seconds, time.perf_counter() - start


def spp(model: SppDetector, path: Path, boxes: np.ndarray) -> tuple[float, float]:
    """The same. Here the features include narrowing the maps, and pooling every window."""

    def features() -> None:
        windows = model.place(boxes, image_size(path))
        for _ in model.chunks(windows, model.maps(path, windows.views)):
            pass

    given = model.using(proposals=lambda _: boxes)
    calls = features, lambda: given.predict(path)
    return tuple(milliseconds(call, runs=3) / 1000 for call in calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("voc", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--images", type=int, default=5)
    args = parser.parse_args()
    model = sppnet.load(args.model)
    paths = (image.path for image in read_labels(args.voc, split="val", purpose="eval").images)
    proposed = ((path, sppnet.propose(path)[:WINDOWS]) for path in paths)
    enough = (pair for pair in proposed if len(pair[1]) == WINDOWS)
    cases = [next(enough) for _ in range(args.images)]
    rcnn(model, cases[0][0], cases[0][1][: 4 * BATCH])  # a warm-up

    methods = {
        "R-CNN": (rcnn, model),
        "SPP-net, one scale": (spp, model.using(sizes=[688])),
        "SPP-net, five scales": (spp, model.using(sizes=FIVE_SIZES)),
    }
    seconds, search = Counter(), 0.0
    for path, boxes in cases:
        search += milliseconds(lambda path=path: sppnet.propose(path)) / 1000 / len(cases)
        for name, (method, used) in methods.items():
            seconds[name] += np.array(method(used, path, boxes)) / len(cases)

    print(f"{model.backbone.name}, {model.backbone.dtype}, {torch.get_num_threads()} threads")
    print(f"Seconds an image. Selective Search takes {search:.3f}.\n")
    print("| | features | speed-up | detection | speed-up | with the search | speed-up |")
    print("|---|---|---|---|---|---|---|")
    rows = {name: (*own, own[1] + search) for name, own in seconds.items()}
    for name, row in rows.items():
        pairs = zip(row, rows["R-CNN"], strict=True)
        print(f"| {name} | {' | '.join(f'{own:.3f} | {base / own:.0f}x' for own, base in pairs)} |")


if __name__ == "__main__":
    main()
