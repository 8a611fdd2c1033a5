"""`train`: what all recipes check and prepare, and the choice among them."""

import inspect
import time
from dataclasses import replace
from typing import Any

import torch

from sppnet.data import LabelSet
from sppnet.data.wording import counted
from sppnet.errors import InputError
from sppnet.files import file_digest
from sppnet.nets import checked_device
from sppnet.tasks.job import Job
from sppnet.tasks.model import Data, Model, labelled
from sppnet.tasks.recipes import trainer


def train(
    data: Data,
    *,
    task: str | None = None,
    recipe: str | None = None,
    backbone: str | None = None,
    split: str | None = None,
    val: Data | None = None,
    seed: int = 0,
    cache: bool = True,
    device: str | torch.device = "cpu",
    progress: bool = False,
    **options: Any,
) -> Model[Any]:
    """Train a model on a folder or a label file.

    Args:
        task: "detect", "classify" or "localize". By default class folders are classified, and
            labels with boxes detected.
        recipe: "spp" or "overfeat" for a paper's method in place of ours.
        backbone: a timm name in place of the usual one.
        split: the part of `data` to learn from, if not its conventional training split.
        val: labelled images to score the finished model on; it never learns from them.
        cache: whether to keep feature maps on disk, which makes the next run quicker.
        progress: whether to show progress on standard error.
        options: those of the task and recipe, such as the default detector's `preset`.
    """
    started = time.perf_counter()
    if not 0 <= seed < 2**64:
        raise InputError(f"seed {seed}: must be from 0 to 2**64 - 1")
    device = checked_device(device)
    labels = labelled(data, split, "train")
    boxed = labels.boxed
    task = task or ("detect" if boxed else "classify")
    method = trainer(task, recipe)
    if task != "classify" and not boxed:
        raise InputError(f"{labels.source}: found class folders, but no boxes to {task}")
    for name in options.keys() - inspect.signature(method).parameters.keys():
        raise InputError(f"{name}: does not apply to task {task}, recipe {recipe or 'none'}")

    contents = [file_digest(image.path) for image in labels.images]
    if val is not None:
        val = labelled(val, None, "val")
        labels, contents = _without(labels, contents, val)
    if not any(labels.objects().values()):
        raise InputError(" ".join((f"{labels.source}: no objects to learn from.", *labels.notes)))
    job = Job(labels, tuple(contents), val, backbone, seed, cache, device, progress, started)
    own_randomness = torch.random.fork_rng([device] if device.type == "cuda" else [])
    with own_randomness, torch.inference_mode(False), torch.enable_grad():
        torch.manual_seed(seed)
        return method(job, **options)


def _without(labels: LabelSet, contents: list[str], val: LabelSet) -> tuple[LabelSet, list[str]]:
    reserved = {file_digest(image.path) for image in val.images}
    kept = [place for place, content in enumerate(contents) if content not in reserved]
    if dropped := len(contents) - len(kept):
        note = f"Left out {counted(dropped, 'image')} that the validation set also holds."
        images = tuple(labels.images[place] for place in kept)
        labels = replace(labels, images=images, notes=(*labels.notes, note))
    return labels, [contents[place] for place in kept]
