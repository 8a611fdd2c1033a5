"""Region search: how often it is right, and how a query's time compares with reading the vectors.

python benchmarks/search.py ukbench FOLDER
python benchmarks/search.py crops VOC_FOLDER [--split val]
python benchmarks/search.py speed IMAGE [--vectors 1000000]
python benchmarks/search.py commands FOLDER
"""

import argparse
import math
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import running
import torch
from PIL import Image
from timing import milliseconds

import sppnet
from sppnet.data import find_images, load_image, read_labels
from sppnet.geometry.boxes import iou

SHARES = {"any share": (0, 2), "under 3%": (0, 0.03), "3-25%": (0.03, 0.25), "over 25%": (0.25, 2)}


def ukbench(args: argparse.Namespace, scratch: Path) -> None:
    """Each four consecutive files show one object."""
    objects = {path: place // 4 for place, path in enumerate(find_images(args.data.resolve()))}
    index = sppnet.Index(scratch / "index")
    index.update(args.data)
    right = [
        sum(objects[match.path] == shown for match in index.search(path, k=4))
        for path, shown in objects.items()
    ]
    print(f"{np.mean(right):.3f} of the top 4 are right, over {len(right)} queries")


def crops(args: argparse.Namespace, scratch: Path) -> None:
    """One object from each scene, cut out and resized by a factor from a half to two."""
    scenes = read_labels(args.data, split=args.split, purpose="eval").images
    (scratch / "scenes").mkdir()
    for place, scene in enumerate(scenes):
        (scratch / "scenes" / f"{place}.jpg").symlink_to(scene.path.resolve())
    index = sppnet.Index(scratch / "index")
    index.update(scratch / "scenes")
    wholes = np.concatenate(sppnet.embed([scene.path for scene in scenes]))

    rng, rows, overlaps = np.random.default_rng(0), [], []
    for place, scene in enumerate(scenes):
        if not len(boxes := scene.boxes[~scene.ignored]):
            continue
        box, zoom = rng.choice(boxes), 2 ** rng.uniform(-1, 1)
        crop = load_image(scene.path).crop(tuple(box.round()))
        size = [max(1, round(side * zoom)) for side in crop.size]
        query = crop.resize(size, Image.Resampling.BICUBIC)
        matches = index.search(query)
        found = [int(match.path.stem) for match in matches]
        if found[0] == place:
            overlaps.append(iou(torch.tensor(matches[0].box), torch.tensor(box)).item())
        # The baseline gets both of the search's query vectors. The first is `embed`'s.
        cosines = index.embedder.query(query) @ wholes.T
        misses = found[0], cosines.max(0).argmax(), cosines[0].argmax()
        share = math.prod(crop.size) / (scene.width * scene.height)
        rows.append([share, place not in found, *(first != place for first in misses)])

    table = np.array(rows)
    for name, (low, high) in SHARES.items():
        part = table[(low <= table[:, 0]) & (table[:, 0] < high), 1:]
        top10, regions, whole, plain = part.mean(0)
        print(
            f"{name} of the scene, {len(part)} queries: regions miss {regions:.1%} "
            f"({top10:.1%} in the top 10), whole images {whole:.1%} ({plain:.1%} by embed alone)"
        )
    print(f"ratio {table[:, 2].sum() / table[:, 3:].sum(0).min():.2f}, to the better baseline")
    print(f"a right match's box has a median IoU of {np.median(overlaps):.2f} with the object")


def speed(args: argparse.Namespace, scratch: Path) -> None:
    """An index whose pictures are one real description over and over: the time is the same."""
    folder, index = scratch / "files", sppnet.Index(scratch / "index")
    folder.mkdir()
    (folder / args.data.name).symlink_to(args.data.resolve())
    index.update(folder)
    real = index.embedder.describe(args.data)
    for number in range(math.ceil(args.vectors / len(real.vectors)) - 1):
        (folder / f"{number}.png").write_text(str(number))
    index.update(folder, describe=lambda _, paths: ((path, real) for path in paths))
    vectors = len(index) * len(real.vectors)
    plain = scratch / "vectors"
    with plain.open("wb") as file:
        for _ in range(len(index)):
            file.write(real.vectors.astype(np.int8))

    buffer = bytearray(2**20)

    def stream() -> None:
        with plain.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass

    calls = {
        "search": lambda: sppnet.Index(index.path).search(args.data),
        "its network alone": lambda: index.embedder.query(args.data),
        "numpy.fromfile": lambda: np.fromfile(plain, np.int8),
        "read into one buffer": stream,
    }
    rounds = [[milliseconds(call, runs=3) for call in calls.values()] for _ in range(3)]
    times = [statistics.median(column) for column in zip(*rounds, strict=True)]
    print(
        f"{vectors:,} vectors, {plain.stat().st_size / 1e9:.2f} GB in an index of "
        f"{index.path.stat().st_size / 1e9:.2f} GB, {torch.get_num_threads()} threads"
    )
    for name, taken in zip(calls, times, strict=True):
        print(f"{name}: {taken:.0f} ms; a search takes {times[0] / taken:.2f} times as long")


def commands(args: argparse.Namespace, scratch: Path) -> None:
    """Whole processes, start-up included."""
    images, index = find_images(args.data), scratch / "index"
    for name, words in (
        (f"index {len(images):,} images", ["index", args.data, "-o", index]),
        ("index again", ["index", args.data, "-o", index]),
        ("search", ["search", index, images[0]]),
    ):
        done = running.run([sys.executable, "-m", "sppnet", *words])
        print(f"{name}: {done.seconds:.1f} s, {done.gigabytes:.2f} GB of memory")
    print(f"the index takes {index.stat().st_size / 1e6:.0f} MB")


def main() -> None:
    parts = {part.__name__: part for part in (ukbench, crops, speed, commands)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="val")
    parser.add_argument("--vectors", type=int, default=1_000_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parts[args.part](args, Path(scratch).resolve())


if __name__ == "__main__":
    main()
