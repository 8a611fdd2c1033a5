"""Arguments and options that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import sppnet

if TYPE_CHECKING:
    from sppnet.batch import Cluster
    from sppnet.tasks.model import Model

PATH = click.Path(path_type=Path, readable=False)  # the library names what is wrong with one
VIEWS = (
    *("centre", "warp", "whole", "whole+mirror", "ten-crop", "ten-crop+whole"),
    *("ten-maps", "six-scales", "dense", "dense-coarse"),
)

model = click.argument("model_path", metavar="MODEL", type=PATH)
data = click.argument("data", type=PATH)
inputs = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=PATH)
output = click.option(
    "-o",
    "--output",
    metavar="OUT",
    type=PATH,
    callback=lambda _context, _option, path: None if path == Path("-") else path,
    help="Write here, not to standard output.",
)
ray = click.option(
    "--ray", metavar="ADDRESS", help="Run on the Ray cluster at HOST:PORT, or on this one: auto."
)
device = click.option("--device", default="cpu", help="Where the network runs, such as cuda.")
scored_split = click.option(
    "--split", metavar="NAME", help="The split of the labels to take.  [default: test, or else val]"
)
font = click.option("--font", metavar="FILE", type=PATH, help="For drawing names in other scripts.")
layer = click.option(
    "--layer", metavar="NAME", help="As `features --list` names it.  [default: the last maps]"
)
_PREDICTION = (
    click.option(
        "--with",
        "others",
        metavar="MODEL",
        type=PATH,
        multiple=True,
        help="Another model to combine with the first. May be repeated.",
    ),
    click.option(
        "--task",
        type=click.Choice(["classify", "localize", "detect"]),
        help="What to ask of a model that can do several things.",
    ),
    click.option("--views", type=click.Choice(VIEWS), help="What a classifier averages over."),
    click.option(
        "--scales", metavar="N", type=int, help="How many scales OverFeat's methods look at."
    ),
    click.option(
        "--merge",
        type=click.Choice(["nms", "accumulate"]),
        help="How a detector makes one box of several.",
    ),
    click.option(
        "--proposals", metavar="FILE", type=PATH, help="Windows in place of Selective Search's."
    ),
    click.option(
        "--zoom",
        metavar="Z",
        type=float,
        help="Resize each image by this factor for our detector.  [default: chosen for each image]",
    ),
    device,
)


def prediction(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that `configured` takes."""
    for option in reversed(_PREDICTION):
        command = option(command)
    return command


def configured(path: Path, others: Sequence[Path], device: str, **settings: Any) -> "Model[Any]":
    """The model that the options of `prediction` describe."""
    task = given({"task": settings.pop("task", None)})  # which settles what they can be joined as
    first, *rest = (sppnet.load(one, device).using(**task) for one in (path, *others))
    return (first.combined_with(rest) if rest else first).using(**given(settings))


def placed(ray: str | None, device: str) -> "tuple[Cluster | None, str]":
    """The cluster, if any, and the device on this machine. With one, `device` is its workers'."""
    from sppnet.batch import Cluster

    return (None, device) if ray is None else (Cluster(ray, device), "cpu")


def given(settings: dict[str, Any]) -> dict[str, Any]:
    """Without the options that were left out, whose defaults are the library's."""
    return {name: value for name, value in settings.items() if value is not None}


def numbers_or_word(text: str) -> tuple[int, ...] | str:
    try:
        return text if text.isalpha() else tuple(map(int, text.split(",")))
    except ValueError as error:
        raise click.BadParameter(f"{text} is not whole numbers with commas between") from error
