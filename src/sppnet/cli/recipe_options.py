"""The options of `sppnet train` that only some recipes take. Each is None when left out."""

from collections.abc import Callable
from typing import Any

import click

from sppnet.cli import options


def _switch(flag: str, name: str, value: bool, help: str) -> Any:
    return click.option(flag, name, is_flag=True, flag_value=value, default=None, help=help)


_OPTIONS = (
    click.option(
        "--sizes",
        metavar="N,N...",
        type=options.numbers_or_word,
        help="The sizes of image to learn from. Whole networks also take random or whole.",
    ),
    click.option(
        "--levels",
        metavar="N,N...",
        type=options.numbers_or_word,
        help="The pyramid of a classifier, such as 6,3,2,1. Whole networks also take none.",
    ),
    click.option(
        "--classes",
        type=click.Choice(["labels", "backbone"]),
        help="OverFeat: whose classes to localise, such as an ImageNet backbone's.",
    ),
    click.option(
        "--regressor", type=click.Choice(["shared", "per-class"]), help="OverFeat: its last layer."
    ),
    click.option(
        "--pooling", type=click.Choice(["max", "avg", "area"]), help="SPP detection: of each bin."
    ),
    click.option("--steps", type=int, help="SPP detection: the steps that tune the fc layers."),
    _switch("--no-tune", "tune", False, "SPP detection: put the SVMs on the pooled features."),
    _switch("--no-regress", "regress", False, "SPP detection: leave out box regression."),
    click.option(
        "--proposals",
        metavar="FILE",
        type=options.PATH,
        help="SPP detection: windows in place of Selective Search's.",
    ),
    click.option("--width", type=float, help="Whole networks: the share of a paper's filters."),
    _switch("--scratch", "scratch", True, "Whole networks: start a timm one from random weights."),
    click.option("--epochs", type=int, help="Whole networks: the passes over the images."),
    click.option("--batch", type=int, help="Whole networks: the images in a step."),
    click.option("--rate", type=float, help="Whole networks: the learning rate before it falls."),
    _switch("--no-flip", "flip", False, "Whole networks: never mirror an image."),
    _switch("--no-hold-back", "hold_back", False, "Whole networks: learn from every image."),
    _switch("--resume", "resume", True, "Whole networks: go on from MODEL.checkpoint."),
)


def recipe_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
