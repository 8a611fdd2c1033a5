"""Every command and its Python call, on a small input and on one ten times as large.

python benchmarks/breadth.py DATA DETECTOR [CASE...]

The inputs are the last images of VOC's val list, Caltech101's last classes and crops of a drone
photograph. DETECTOR is a default detector for VOC's classes.
"""

import shutil
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from threading import get_ident

import running
import torch
from torch.nn.modules import module

import sppnet
from sppnet.data import load_image, read_labels
from sppnet.data.checking import check_labels
from sppnet.report import Evaluation

NETWORK = "resnet18.a1_in1k"
SMALL = 4  # images


def write_inputs(data: Path, times: int) -> None:
    for folder in "photos", "boxes":
        Path(folder).mkdir()
    for image in read_labels(data / "voc2007", purpose="eval").images[-SMALL * times :]:
        for folder in "photos", "boxes":
            shutil.copy(image.path, folder)
        shutil.copy(data / f"voc2007/Annotations/{image.path.stem}.xml", "boxes")
    for folder in sorted((data / "caltech101/test").iterdir())[-2 * times :]:
        shutil.copytree(folder, f"classes/{folder.name}")
    side = round(700 * times**0.5)
    load_image(data / "large/DJI_0019.JPG").crop((0, 0, side, side)).save("scene.jpg")


def cases(detector: Path) -> dict[str, tuple[str, Callable[[], object]]]:
    """Each command line, and the call that does the same."""
    photos, train = sorted(Path("photos").iterdir()), partial(sppnet.train, cache=False)
    model, network = sppnet.load(detector), sppnet.load(NETWORK)
    inspector, index = sppnet.Inspector(network), sppnet.Index("called.index")
    for warmed in model, network:
        warmed.predict(photos[0])
    sppnet.embed(photos[0]), sppnet.propose(photos[0])
    return {
        "check": ("check boxes", lambda: check_labels(Path("boxes"), None)),
        "train": ("train boxes -o m.safetensors --no-cache", lambda: train("boxes")),
        "train-classes": ("train classes -o m.safetensors --no-cache", lambda: train("classes")),
        "predict": (f"predict {detector} photos", lambda: model.predict(photos)),
        "predict-classes": (f"predict {NETWORK} photos", lambda: network.predict(photos)),
        "eval": (
            f"eval {detector} boxes --report page.html",
            lambda: Evaluation.of(model, "boxes").save("page.html"),
        ),
        "propose": ("propose photos", lambda: sppnet.propose(photos)),
        "scan": (f"scan {NETWORK} scene.jpg", lambda: network.scan("scene.jpg")),
        "features": (f"features {NETWORK} photos", lambda: list(map(inspector.maps, photos))),
        "inspect": (f"inspect {NETWORK} photos", lambda: inspector.sheet(photos)),
        "index": ("index photos -o photos.index", lambda: index.update("photos")),
        "search": (f"search photos.index {photos[0]}", lambda: index.search(photos[0])),
        "embed": ("", lambda: list(map(sppnet.embed, photos))),
    }


@contextmanager
def network_clock() -> Iterator[Counter[int]]:
    """For each thread, the seconds of its outermost forward and backward passes."""
    spent, starts, backward = Counter(), defaultdict(list), torch.Tensor.backward

    def enter(*_: object) -> None:
        starts[get_ident()].append(time.perf_counter())

    def leave(*_: object) -> None:
        start = starts[get_ident()].pop()
        if not starts[get_ident()]:
            spent[get_ident()] += time.perf_counter() - start

    torch.Tensor.backward = lambda loss: (enter(), backward(loss), leave())
    with (
        module.register_module_forward_pre_hook(enter),
        module.register_module_forward_hook(leave, always_call=True),
    ):
        yield spent
    torch.Tensor.backward = backward


def measured(line: str, call: Callable[[], object]) -> tuple[str, str, str, str]:
    run = line and running.run([sys.executable, "-m", "sppnet", *line.split()])
    with network_clock() as inside:
        start = time.perf_counter()
        call()
        seconds = time.perf_counter() - start
    command = (f"{run.seconds:.1f}", f"{run.gigabytes:.1f}") if run else ("", "")
    outside = f"{1 - max(inside.values()) / seconds:.0%}" if inside else ""
    return *command, f"{seconds:.3f}", outside


def main(data: Path, detector: Path, wanted: list[str]) -> None:
    helped = min(running.run([sys.executable, "-m", "sppnet", "--help"]).seconds for _ in range(5))
    print(f"--help: {helped:.2f} s\n\n| | command, s | GB | call, s | outside the network |")
    rows: dict[str, list[tuple[str, ...]]] = {}
    for times in 1, 10:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write_inputs(data, times)
            for name, case in cases(detector).items():
                if name in wanted or not wanted:
                    rows.setdefault(name, []).append(measured(*case))
                    print(name, times, *rows[name][-1], file=sys.stderr, flush=True)
    for name, pair in rows.items():
        cells = (" / ".join(both) * all(both) for both in zip(*pair, strict=True))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), sys.argv[3:])
