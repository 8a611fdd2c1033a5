"""Narrowed networks trained from scratch: SPP-net's comparison of heads and sizes, and OverFeat's.

python benchmarks/from_scratch.py CLASS_FOLDERS [--only RUN...] [--seed N]

CLASS_FOLDERS holds train/ and test/. No images are held back, so that all runs share one schedule.
"""

import argparse
import math
import time
from pathlib import Path

import sppnet
from sppnet.data import read_labels

SPP = {"recipe": "spp", "backbone": "zf5", "width": 0.125, "epochs": 24}
OVERFEAT = {"recipe": "overfeat", "backbone": "overfeat-fast", "width": 0.0625, "epochs": 18}
# Each run's options, and the paper's ImageNet top-1 error with ten crops, where it gives one.
RUNS = {
    "no-spp": (SPP | {"levels": "none"}, 35.99),
    "spp": (SPP, 34.98),
    "two-sizes": (SPP | {"sizes": (180, 224)}, 34.60),
    "random-sizes": (SPP | {"sizes": "random"}, None),
    "overfeat": (OVERFEAT, None),
}
VIEWS = {"spp": ("ten-crop", "whole"), "overfeat": ("ten-crop",)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    train, test = read_labels(args.data), read_labels(args.data, purpose="eval")

    for name in args.only:
        options, paper = RUNS[name]
        start = time.process_time()
        model = sppnet.train(train, task="classify", hold_back=False, seed=args.seed, **options)
        seconds = time.process_time() - start
        print(f"{name}: {seconds:.0f} processor seconds", flush=True)
        for views in VIEWS[options["recipe"]]:
            scores = model.using(views=views).evaluate(test)
            margin = 1.96 * math.sqrt(scores.top1 * (1 - scores.top1) / len(test.images))
            line = f"top-1 error {1 - scores.top1:.1%} ± {margin:.1%}, top-5 {1 - scores.top5:.1%}"
            beside = f"; the paper's top-1 on ImageNet: {paper}%"
            print(
                f"  {views:<9}{line}{beside if paper and views == 'ten-crop' else ''}", flush=True
            )


if __name__ == "__main__":
    main()
