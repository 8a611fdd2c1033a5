"""The paper's ladder of detectors, trained on VOC's train list and scored on val by 11-point AP.

python benchmarks/spp_detection.py VOC_FOLDER WORK_FOLDER [--runs NAME...]

WORK_FOLDER keeps the proposals, the feature maps (28 GB) and each run's model
and results. Runs that it already holds are not repeated.
"""

import argparse
import json
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import running
import torch

import sppnet
from sppnet.data import Detections, LabelSet, read_labels
from sppnet.data.stored_results import read_results
from sppnet.data.writers import write_json_lines
from sppnet.features.cache import MapCache
from sppnet.files import replacing
from sppnet.geometry.suppression import Scored, suppress
from sppnet.metrics import detection_scores
from sppnet.nets.allocator import releasing
from sppnet.proposals.stored import proposals_line
from sppnet.tasks.detect_spp.model import PROPOSALS, SppDetector
from sppnet.tasks.detect_spp.training import FIVE_SIZES

ONE, FIVE = {"sizes": [688]}, {"sizes": FIVE_SIZES}
POOLED = {"tune": False, "regress": False}
# For each run: the options of training, and the paper's mAP without and with regression.
RUNS = {
    "tuned-688": (ONE, 54.5, 58.0),
    "pooled-688": (ONE | POOLED, 43.0, None),
    "tuned-five": (FIVE, 55.2, 59.2),
    "pooled-five": (FIVE | POOLED, 44.9, None),
    "resnet50-688": (ONE | {"backbone": "resnet50.a1_in1k"}, None, None),
    "default": (None, None, None),
}
PAIRS = {("tuned-five", "resnet50-688"): 60.9}


def write_proposals(voc: Path, path: Path) -> None:
    with replacing(path) as scratch, scratch.open("w") as file:
        for split, purpose in ("train", "train"), ("val", "eval"):
            for image in read_labels(voc, split=split, purpose=purpose).images:
                size, boxes = (image.width, image.height), sppnet.propose(image.path)[:PROPOSALS]
                print(proposals_line(str(image.path), size, boxes), file=file)


def train_and_predict(name: str, voc: Path, work: Path, val: LabelSet) -> None:
    """Prints the processor time of training."""
    options, start = RUNS[name][0], time.process_time()
    spp = options and {"recipe": "spp", "proposals": work / "proposals.jsonl", **options}
    model = sppnet.train(voc, split="train", **(spp or {}))
    print(model.summary, time.process_time() - start, sep="\n")
    model.save(work / f"{name}.safetensors")
    cache, variants = MapCache(), {name: model}
    if spp and model.regress:
        variants[f"{name}-unregressed"] = model.using(regress=False)
    for title, used in variants.items():
        results = [
            used.cached_candidates(image.path, cache) if spp else used.candidates(image.path)
            for image in releasing(val.images)
        ]
        with (work / f"{title}.jsonl").open("w") as file:
            write_json_lines(file, ((str(found.image), found) for found in results))


def union(a: Detections, b: Detections) -> Detections:
    """What `combined_with` gives, without running either model again."""
    names, labels = np.unique(np.append(a.labels, b.labels), return_inverse=True)
    columns = np.vstack([a.boxes, b.boxes]), np.append(a.scores, b.scores).astype("f4"), labels
    kept = suppress(Scored(*map(torch.from_numpy, columns)), SppDetector.overlap)
    boxes, scores, labels = (column.numpy() for column in kept)
    return replace(a, boxes=boxes, scores=scores, labels=names[labels])


def report(work: Path, val: LabelSet) -> None:
    def row(title: str, results: list[Detections], paper: float | None, cost: str = " | ") -> None:
        score = 100 * detection_scores(val, results, "voc07").ap50
        print(f"| {title} | {score:.1f} | {paper or ''} | {cost} |")

    print("| run | mAP | the paper's | core-seconds of training | GB |\n|---|---|---|---|---|")
    found = {}
    for name, (_, unregressed, regressed) in RUNS.items():
        if (work / f"{name}.json").exists():
            if (plain := work / f"{name}-unregressed.jsonl").exists():
                row(f"{name}, no regression", read_results(plain, val), unregressed)
            found[name] = read_results(work / f"{name}.jsonl", val)
            spent = json.loads((work / f"{name}.json").read_text())
            cost = "{seconds:.0f} | {gigabytes:.1f}".format(**spent)
            row(name, found[name], regressed or unregressed, cost)
    for pair, paper in PAIRS.items():
        if set(pair) <= found.keys():
            row(" with ".join(pair), list(map(union, *map(found.get, pair))), paper)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("voc", type=Path, help="a devkit folder with train and val lists")
    parser.add_argument("work", type=Path)
    parser.add_argument("--runs", nargs="*", choices=RUNS, default=list(RUNS))
    parser.add_argument("--child", help=argparse.SUPPRESS)  # so that each has its own peak memory
    args = parser.parse_args()
    val = read_labels(args.voc, split="val", purpose="eval")
    if args.child:
        return train_and_predict(args.child, args.voc, args.work, val)
    if not (args.work / "proposals.jsonl").exists():
        write_proposals(args.voc, args.work / "proposals.jsonl")
    for name in args.runs:
        if not (record := args.work / f"{name}.json").exists():
            command = [sys.executable, __file__, args.voc, args.work, "--child", name]
            run = running.run(command, SPPNET_CACHE=str(args.work / "cache"), SPPNET_CACHE_GB="40")
            summary, seconds = run.output.rsplit(maxsplit=1)
            print(summary, file=sys.stderr)
            record.write_text(json.dumps({"seconds": float(seconds), "gigabytes": run.gigabytes}))
    report(args.work, val)


if __name__ == "__main__":
    main()
