"""Time for one image, from its file to its boxes, beside YOLO11n in PyTorch at 640 px.

python benchmarks/prediction.py TEST.json MODEL... [--yolo-weights FILE]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import running
import torch
from timing import milliseconds

import sppnet
from sppnet.data import read_labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("labels", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--yolo-weights", default="yolo11n.yaml", help="else random weights")
    args = parser.parse_args()
    images = [image.path for image in read_labels(args.labels, purpose="eval").images]

    as_shipped, peer = (
        float(running.run_peer("time", args.yolo_weights, threads, *images).output.split()[-1])
        for threads in (0, torch.get_num_threads())
    )
    print(
        f"YOLO11n, float32: {peer:.1f} ms on every core, {as_shipped:.1f} ms on its default threads"
    )
    for path in args.models:
        model = sppnet.load(path)
        ours = milliseconds(lambda model=model: model.predict(images), runs=2) / len(images)
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "sppnet", "predict", path, *images]
            whole = running.run([*command, "-o", Path(folder) / "found.jsonl"]).seconds
        print(
            f"{path.stem}, {model.backbone.dtype}: {ours:.1f} ms, "
            f"{ours / peer:.2f} and {ours / as_shipped:.2f} of those; "
            f"the whole command takes {whole:.1f} s for {len(images)} images"
        )


if __name__ == "__main__":
    main()
