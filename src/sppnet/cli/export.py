"""`sppnet export`"""

from pathlib import Path
from typing import Any

import click

import sppnet
from sppnet.cli import options


@click.command()
@options.model
@click.option(
    "-o", "--output", metavar="FILE", type=options.PATH, default="model.onnx", help="The ONNX file."
)
@click.option(
    "--threshold",
    metavar="SCORE",
    type=click.FloatRange(0, 1),
    help="The least score reported; 0 gives every candidate.  [default: as for predict]",
)
@click.option("--views", type=click.Choice(options.VIEWS), help="What a classifier averages over.")
@click.option("--scales", metavar="N", type=int, help="How many scales the dense views look at.")
@click.option("--zoom", metavar="X", type=float, help="A detector's one zoom for every image.")
def export(model_path: Path, output: Path, threshold: float | None, **settings: Any) -> None:
    """Write a classifier or a default detector as one ONNX graph, from pixels to results."""
    from sppnet.data.destinations import check_output, writing

    if output.suffix.lower() != ".onnx":  # which also keeps it off another model
        raise sppnet.InputError(f"{output}: give a name that ends in .onnx")
    check_output(output, [model_path])
    from sppnet import deploy

    model = options.configured(model_path, (), "cpu", **settings)
    try:
        with writing(output):
            deploy.export(model, output, threshold)
    except sppnet.InputError as error:
        raise sppnet.InputError(f"{model_path}: {error}") from error
    click.echo(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB).", err=True)
    if model.task == "detect" and not settings["zoom"]:
        advice = "It takes each image as one whole scene. For mosaics or crops, export with --zoom."
        click.echo(advice, err=True)
