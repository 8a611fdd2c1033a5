"""AP against training time, for each preset and for YOLO.

    python benchmarks/detection.py DATA --out FOLDER [--presets ...] [--tasks ...] [--seeds ...]

DATA holds bccd/, raccoon/ and vhr10/, each with COCO files. Runs are added to FOLDER/runs.jsonl,
and the table and the plot cover all of them. The preset `yolo` is the live peer.
"""

import argparse
import contextlib
import io
import json
import os
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

import running
from detection_report import plot, table
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import sppnet
from sppnet.data import read_labels
from sppnet.data.writers import write_coco_results
from sppnet.metrics import ap_interval


@dataclass(frozen=True)
class Task:
    labels: str
    # A recorded run of YOLOv5n from COCO weights, scored by its own validator.
    peer_ap: float
    peer_seconds: float
    peer_size: int


TASKS = {
    "bccd": Task("bccd/train.json", 0.610, 569, 416),
    "raccoon": Task("raccoon/train.json", 0.642, 368, 416),
    "vhr10": Task("vhr10/train.json", 0.497, 1128, 640),
    "bccd-10": Task("bccd/train10.json", 0.375, 223, 416),
    "raccoon-10": Task("raccoon/train10.json", 0.311, 163, 416),
}


def scored(test: Path, results: Path) -> dict:
    if not json.loads(results.read_text()):  # pycocotools cannot load an empty list
        return {"ap": 0.0, "ap50": 0.0}
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(test)
        scorer = COCOeval(truth, truth.loadRes(str(results)), "bbox")
        scorer.evaluate(), scorer.accumulate(), scorer.summarize()
    return {"ap": scorer.stats[0], "ap50": scorer.stats[1]}


def ours(data: Path, scratch: Path, preset: str, seed: int, method: str, keep: Path) -> dict:
    path, options = scratch / "model", ("--preset", preset, "--seed", str(seed))
    run = running.train(data, path, *options)
    model, truth = sppnet.load(path), read_labels(data.with_name("test.json"), purpose="eval")
    model.save(keep)
    found = model.predict([image.path for image in truth.images], 0)
    with (scratch / "results.json").open("w") as stream:
        ids = dict(zip(truth.classes, truth.class_ids, strict=True))
        write_coco_results(stream, zip((i.id for i in truth.images), found, strict=True), ids)
    return {
        "method": method,
        "seconds": run.seconds,
        "gigabytes": run.gigabytes,
        "interval": ap_interval(truth, found),
        "summary": run.output,
    }


def live_peer(data: Path, scratch: Path, size: int, seconds: float, weights: Path | None) -> dict:
    test = data.with_name("test.json")
    run = running.run_peer("train", weights or "yolo11n.yaml", data, test, size, seconds, scratch)
    return {
        "method": f"YOLO11n from {weights.name if weights else 'scratch'}, live",
        "seconds": float(run.output.split()[-1]),
        "gigabytes": run.gigabytes,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--presets", nargs="*", default=["default", "accurate", "fast", "yolo"])
    parser.add_argument("--tasks", nargs="+", default=list(TASKS), choices=TASKS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--float32", action="store_true", help="ours without bfloat16")
    parser.add_argument("--yolo-weights", type=Path, help="the live peer's; else from scratch")
    parser.add_argument("--yolo-share", type=float, default=0.1, help="of the recorded time")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    os.environ["SPPNET_FLOAT32"] = str(int(args.float32))
    log = args.out / "runs.jsonl"

    for preset in args.presets:
        method = preset + "-float32" * args.float32
        for name in args.tasks:
            task, yardstick = TASKS[name], running.yardstick()
            data = args.data / task.labels
            peer_seconds = task.peer_seconds * yardstick / running.RECORDED_YARDSTICK
            for seed in [0] if preset == "yolo" else args.seeds:
                with tempfile.TemporaryDirectory(dir=args.out.resolve()) as folder:
                    scratch, kept = Path(folder), args.out / f"{name}-{method}.safetensors"
                    if preset == "yolo":
                        seconds = peer_seconds * args.yolo_share
                        row = live_peer(data, scratch, task.peer_size, seconds, args.yolo_weights)
                    else:
                        row = ours(data, scratch, preset, seed, method, kept)
                    row |= scored(data.with_name("test.json"), scratch / "results.json")
                row |= {"task": name, "seed": seed, "yardstick": yardstick}
                row |= {"peer_ap": task.peer_ap, "peer_seconds": task.peer_seconds}
                with log.open("a") as file:
                    print(json.dumps(row), file=file)

    runs = [json.loads(line) for line in log.read_text().splitlines()]
    # One timing of the yardstick is noisy, and a machine's speed drifts between methods.
    for method in dict.fromkeys(run["method"] for run in runs):
        own = [run for run in runs if run["method"] == method]
        yardstick = statistics.median({run["yardstick"] for run in own})
        print(f"ResNet-50 took {yardstick:.0f} ms beside {method}.")
        for run in own:
            run["peer_seconds"] *= yardstick / running.RECORDED_YARDSTICK
    print(table(runs))
    plot(runs, args.out / "ap-against-time.png")


if __name__ == "__main__":
    main()
