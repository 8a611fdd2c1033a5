"""`sppnet train`"""

import os
import sys
from pathlib import Path
from typing import Any

import click

import sppnet
from sppnet.cli import options
from sppnet.cli.recipe_options import recipe_options
from sppnet.errors import InputError
from sppnet.tasks.recipes import RECIPES, TASKS


@click.command()
@options.data
@click.option(
    "-o", "--output", metavar="MODEL", type=options.PATH, required=True, help="The file to write."
)
@click.option(
    "--task",
    type=click.Choice(TASKS),
    help="What to learn.  [default: classify for class folders, detect for boxes]",
)
@click.option(
    "--preset",
    type=click.Choice(["fast", "default", "accurate"]),
    help="How our detector trades time for accuracy.  [default: default]",
)
@click.option("--recipe", type=click.Choice(RECIPES), help="A paper's method, in place of ours.")
@click.option("--backbone", metavar="NAME", help="The network to use in place of the usual one.")
@click.option("--split", metavar="NAME", help="The split to learn from.  [default: train]")
@click.option(
    "--val",
    metavar="DATA",
    type=options.PATH,
    help="Labelled images to score the finished model on.",
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="For all randomness.")
@click.option("--no-cache", is_flag=True, help="Neither reuse nor keep feature maps on disk.")
@options.device
@recipe_options
def train(
    data: Path, output: Path, split: str | None, val: Path | None, no_cache: bool, **settings: Any
) -> None:
    """Train a detector, a classifier or a localiser on labelled images.

    DATA is a label file, a folder that holds labels, or a folder with one folder of images for
    each class. Its test and validation splits are never learnt from. A damaged image is named
    and left out, the model is saved, and the exit status is 1.

    To classify by a --recipe is to train a whole network. That keeps its state in
    MODEL.checkpoint until the model is saved, and can run under torchrun.
    """
    from sppnet.data import read_labels
    from sppnet.data.destinations import check_output, writing

    backbone = settings["backbone"]
    check_output(output, [data, val, Path(backbone) if backbone else None], _holds_tensors)
    if output.exists() and not output.is_file():
        raise InputError(f"{output}: is not a regular file")
    labels = read_labels(data, split=split)
    held_back = read_labels(val, purpose="val") if val else None
    given = options.given(settings)
    under_torchrun = "TORCHELASTIC_RUN_ID" in os.environ
    if settings["recipe"] and (settings["task"] == "classify" or not labels.boxed):
        given["checkpoint"] = output.with_name(f"{output.name}.checkpoint")
    elif under_torchrun:
        raise InputError("torchrun: only applies to a classifier that is trained by a --recipe")
    model = sppnet.train(labels, val=held_back, cache=not no_cache, progress=True, **given)
    if under_torchrun and os.environ["RANK"] != "0":
        return
    with writing(output):
        model.save(output)
    if "checkpoint" in given:
        given["checkpoint"].unlink(missing_ok=True)
    click.echo(model.summary)
    click.echo(f"Saved the model to {click.format_filename(output)}")
    if labels.damaged or (held_back and held_back.damaged):
        sys.exit(1)


def _holds_tensors(file: Path) -> bool:
    """Whether it is empty, or is named or begins as a model: eight bytes of length, then JSON."""
    from sppnet.data.text_files import head

    start = head(file, 9)
    return file.suffix == ".safetensors" or not start or start[4:] == b"\0\0\0\0{"
