"""How training's time and memory grow with the data, and what the map cache saves.

python benchmarks/scaling.py VOC_FOLDER [--counts 80 250 800]
"""

import argparse
import tempfile
from pathlib import Path

import running

import sppnet
from sppnet.data import read_labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("voc", type=Path, help="a devkit folder with train and val lists")
    parser.add_argument("--counts", type=int, nargs="+", default=[80, 250, 800])
    args = parser.parse_args()
    names = [image.path.stem for image in read_labels(args.voc, split="train").images]

    print("| images | seconds | seconds an image | GB | seconds again | AP | AP50 |")
    print("|---|---|---|---|---|---|---|")
    for count in args.counts:
        with tempfile.TemporaryDirectory() as folder:
            data, model = Path(folder) / "voc", Path(folder) / "model"
            (data / "ImageSets/Main").mkdir(parents=True)
            (data / "ImageSets/Main/train.txt").write_text("\n".join(names[:count]))
            for part in "Annotations", "JPEGImages":
                (data / part).symlink_to((args.voc / part).resolve())
            cold, again = running.train(data, model), running.train(data, model)
            scores = sppnet.load(model).evaluate(args.voc, split="val")
        print(
            f"| {count} | {cold.seconds:.0f} | {cold.seconds / count:.2f} | {cold.gigabytes:.1f} "
            f"| {again.seconds:.0f} | {scores.ap:.3f} | {scores.ap50:.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
