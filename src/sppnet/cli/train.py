"""`sppnet train`"""

from pathlib import Path

import click

import sppnet
from sppnet.cli import options
from sppnet.errors import InputError


@click.command()
@options.data
@click.option(
    "-o", "--output", metavar="MODEL", type=options.PATH, required=True, help="The file to write."
)
@click.option(
    "--task", type=click.Choice(["detect", "classify", "localize"]), help="What to learn."
)
@click.option("--recipe", type=click.Choice(["spp", "overfeat"]), help="A paper's method.")
@click.option(
    "--preset",
    type=click.Choice(["fast", "default", "accurate"]),
    help="How to trade time for accuracy.",
)
@click.option("--backbone", metavar="NAME", help="A timm model to use in place of the preset's.")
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
def train(
    data: Path,
    output: Path,
    task: str,
    recipe: str | None,
    preset: str | None,
    backbone: str | None,
    split: str | None,
    val: Path | None,
    seed: int,
    no_cache: bool,
    device: str,
) -> None:
    """Train a detector on labelled images.

    DATA is a folder or a label file in COCO, VOC or YOLO format. Its test and validation splits
    are never learnt from.
    """
    from sppnet.cli.outputs import check_output, writing
    from sppnet.data import read_labels

    check_output(output, [data, val, Path(backbone) if backbone else None])
    if output.exists() and not output.is_file():
        raise InputError(f"{output}: is not a regular file")
    labels = read_labels(data, split=split)
    held_back = read_labels(val, purpose="val") if val else None
    model = sppnet.train(
        labels,
        task=task,
        recipe=recipe,
        backbone=backbone,
        val=held_back,
        seed=seed,
        cache=not no_cache,
        device=device,
        progress=True,
        **({"preset": preset} if preset else {}),
    )
    with writing(output):
        model.save(output)
    click.echo(model.summary)
    click.echo(f"Saved the model to {click.format_filename(output)}")
