"""Each scheme of views on ImageNet validation images, and a dense scan against crops.

python benchmarks/views.py DATA [errors] [times] [scan]
"""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from timing import milliseconds

import sppnet
from sppnet.data import image_size, load_image, read_labels
from sppnet.features.extraction import render
from sppnet.features.schemes import SCHEMES
from sppnet.nets import FullyConvolutional, network
from sppnet.nets.papers import PLANS, Conv, Plan, Pool

NETWORK, PARTNER = "mobilenetv3_large_100.ra_in1k", "resnet18.a1_in1k"
TIMED = NETWORK, PARTNER, "resnet50.a1_in1k", "convnext_tiny.fb_in22k_ft_in1k"
BATCHES = 4, 8, 25  # crops are run in whichever is quickest


def schemes():
    model = sppnet.load(NETWORK)
    for views in "centre", "whole", "ten-crop", "ten-crop+whole", "ten-maps", "six-scales":
        yield views, model.using(views=views)
    for scales in 1, 6:
        for views in "dense-coarse", "dense":
            yield f"{views}, {scales}", model.using(views=views, scales=scales)
    one, partner = (m.using(views="dense-coarse", scales=1) for m in (model, sppnet.load(PARTNER)))
    yield "partner, dense-coarse, 1", partner
    yield "both, dense-coarse, 1", one.combined_with([partner])


def errors(data: Path) -> None:
    sets = [
        read_labels(data / f"imagenet-val/{name}.csv", purpose="eval")
        for name in ("original", "squashed")
    ]
    print("| views | original: top-1, top-5 error | squashed |")
    for name, model in schemes():
        figures = [f"{1 - s.top1:.1%}, {1 - s.top5:.1%}" for s in map(model.evaluate, sets)]
        print(f"| {name} | {' | '.join(figures)} |", flush=True)


def on_crops(model, crops: torch.Tensor, batch: int) -> torch.Tensor:
    """The same frozen network, in the same precision, on (N, H, W, 3) bytes."""
    net = model.backbone.net
    logits = [net.head(model.backbone(some)[0].mean((2, 3))) for some in crops.split(batch)]
    return torch.cat(logits).float().softmax(1)


def quickest_batch(model) -> int:
    crops = torch.zeros(25, 224, 224, 3, dtype=torch.uint8)
    return min(BATCHES, key=lambda size: milliseconds(lambda: on_crops(model, crops, size), runs=2))


def six_scales_as_crops(model, batch: int, path: Path) -> torch.Tensor:
    sights = SCHEMES["six-scales"](model.optics, image_size(path))
    views = list(dict.fromkeys(sight.view for sight in sights))
    pixels = dict(zip(views, render(path, views, None), strict=True))
    crops = {}
    for sight in sights:
        for x0, y0, x1, y1 in sight.windows.astype(int):
            crops.setdefault((x1 - x0, y1 - y0), []).append(pixels[sight.view][y0:y1, x0:x1])
    found = [on_crops(model, torch.from_numpy(np.stack(alike)), batch) for alike in crops.values()]
    return torch.cat(found).mean(0)


def times(data: Path) -> None:
    paths = sorted((data / "imagenet-val/original").iterdir())[:5]

    def each(call) -> float:
        for path in paths:  # the first pass at a new shape prepares its kernels
            call(path)
        started = time.perf_counter()
        for path in paths:
            call(path)
        return 1000 * (time.perf_counter() - started) / len(paths)

    for name, model in schemes():
        print(f"| {name} | {each(model.predict):.0f} ms |", flush=True)
    for name in TIMED:
        model = sppnet.load(name).using(views="six-scales")
        as_crops = partial(six_scales_as_crops, model, quickest_batch(model))
        maps, crops = each(model.predict), each(as_crops)
        print(f"{name}: 96 + 2 views {maps:.0f} ms, as crops {crops:.0f} ms: {maps / crops:.2f}")


def windows(pixels: torch.Tensor) -> torch.Tensor:
    """The 224-pixel windows of (H, W, 3) pixels, 32 apart, as rows of (N, 224, 224, 3)."""
    return pixels.unfold(0, 224, 32).unfold(1, 224, 32).permute(0, 1, 3, 4, 2)


def scan(data: Path) -> None:
    pixels = np.array(load_image(data / "large/DJI_0019.JPG").crop((1500, 600, 2500, 1600)))
    rows = windows(torch.from_numpy(pixels))

    def cropped(model, batch: int) -> list[torch.Tensor]:
        return [on_crops(model, row.contiguous(), batch) for row in rows]

    for name in TIMED:
        model = sppnet.load(name)
        ours = milliseconds(partial(model.scan, pixels), seconds=1.5, runs=3)
        crops = milliseconds(partial(cropped, model, quickest_batch(model)))
        print(f"| {name} | {ours:.0f} ms | {crops:.0f} ms | {crops / ours:.1f}x |", flush=True)

    layers = Conv(8, 4, 4), Conv(16, 3), Pool(2, 2), Conv(16, 4), Pool(2, 2)
    PLANS["unpadded"] = Plan(layers, hidden=(64, 64))
    net = network("unpadded", 10).eval().requires_grad_(False)
    given = torch.from_numpy(pixels) - 128.0
    dense = FullyConvolutional(net)(given.permute(2, 0, 1)[None])[0].permute(1, 2, 0)
    crops = torch.stack([net(row.permute(0, 3, 1, 2)) for row in windows(given)])
    gap = (dense - crops).abs().max() / crops.std((0, 1)).mean()
    print(f"without padding, logits differ by at most {gap:.1e} of their spread over windows")


if __name__ == "__main__":
    parts = {"errors": errors, "times": times, "scan": scan}
    with torch.no_grad():
        for part in sys.argv[2:] or parts:
            parts[part](Path(sys.argv[1]))
