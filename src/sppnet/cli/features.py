"""`sppnet features`"""

import json
from pathlib import Path

import click

import sppnet
from sppnet.cli import options


@click.command()
@options.model
@click.argument("inputs", metavar="INPUT...", nargs=-1, type=options.PATH)
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    type=options.PATH,
    default="features",
    help="The folder for the arrays; or, for one image, a name that ends in .npy.",
)
@options.layer
@click.option("--size", metavar="PIXELS", type=click.IntRange(1), help="Resize to this short side.")
@click.option("--list", "listing", is_flag=True, help="Print the layers, and do nothing else.")
@options.device
def features(
    model_path: Path,
    inputs: tuple[Path, ...],
    output: Path,
    layer: str | None,
    size: int | None,
    listing: bool,
    device: str,
) -> None:
    """Write a layer's maps for each image, as a (channels, rows, columns) array in a .npy file.

    A line of JSON for each image names the file, and says where the cells lie in the image.
    """
    import numpy as np

    from sppnet.cli.inputs import exit_if_damaged
    from sppnet.data.destinations import check_output, mirrored_paths, text_output, writing
    from sppnet.data.inputs import Readable, image_paths
    from sppnet.files import replacing

    if listing:
        click.echo("channels  stride  layer")
        for name, one in sppnet.Inspector(sppnet.load(model_path, device)).layers.named.items():
            click.echo(f"{one.channels:>8}  {one.grid.stride:>6g}  {name} ({one.kind})")
        return
    if not inputs:
        raise click.UsageError("give at least one INPUT, or --list")
    paths = image_paths(inputs)
    single = len(paths) == 1 and output.suffix == ".npy"
    files = [output] if single else mirrored_paths(paths, output, ".npy")
    check_output(files[0], [model_path])
    inspector = sppnet.Inspector(sppnet.load(model_path, device))
    inspector.layers[layer]  # an unknown layer is not each image's fault
    images = Readable(paths)
    with text_output(None) as stream:
        for place, maps in images.each(lambda path: inspector.maps(path, layer, size)):
            with writing(files[place]), replacing(files[place]) as scratch, scratch.open("wb") as f:
                np.save(f, maps.values)
            line = {"image": str(paths[place]), "array": str(files[place])}
            grid = {"x": maps.x.round(2).tolist(), "y": maps.y.round(2).tolist()}
            print(json.dumps(line | grid, ensure_ascii=False), file=stream)
    exit_if_damaged(images.errors)
