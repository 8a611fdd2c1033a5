"""What the detection benchmarks share: timing a whole process, and the machine's yardstick."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import timm
import torch
from timing import milliseconds

RECORDED_YARDSTICK = 207  # ms, on the machine where the recorded peer ran

# A child inherits its parent's peak memory, so a small process stands between them.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print("", seconds, usage.ru_maxrss, file=sys.stderr)
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    gigabytes: float  # the most memory resident at once
    output: str


def run(command: list[str | Path], **environment: str) -> Run:
    launch = [sys.executable, "-c", _LAUNCHER, *command]
    done = subprocess.run(launch, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr[-2000:]}")
    seconds, kilobytes = map(float, done.stderr.split()[-2:])
    return Run(seconds, kilobytes * 1024 / 1e9, done.stdout)


def train(data: Path, model: Path, *options: str, **environment: str) -> Run:
    """`sppnet train`, with its map cache beside the model."""
    command = [sys.executable, "-m", "sppnet", "train", data, "-o", model, *options]
    return run(command, SPPNET_CACHE=str(model.parent), **environment)


def run_peer(*arguments: object) -> Run:
    """yolo_peer.py, in a process with no network."""
    script = Path(__file__).with_name("yolo_peer.py")
    command = ["unshare", "-n", "--map-root-user", sys.executable, script, *map(str, arguments)]
    return run(command, YOLO_OFFLINE="1")


def yardstick() -> float:
    """ResNet-50's milliseconds on a 480x640 image, in channels-last float32."""
    return float(run([sys.executable, __file__]).output)


if __name__ == "__main__":  # a process of its own, since sppnet tunes the memory allocator
    network = timm.create_model("resnet50").eval().to(memory_format=torch.channels_last)
    image = torch.randn(1, 3, 480, 640).contiguous(memory_format=torch.channels_last)
    with torch.inference_mode():
        print(milliseconds(lambda: network(image), seconds=3))
