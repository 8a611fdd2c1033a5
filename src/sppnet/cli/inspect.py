"""`sppnet inspect`"""

from pathlib import Path

import click

import sppnet
from sppnet.cli import options


@click.command()
@options.model
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=options.PATH)
@click.option(
    "-o",
    "--output",
    metavar="PICTURE",
    type=options.PATH,
    default="filters.png",
    help="The sheet to write.",
)
@options.layer
@click.option(
    "--filter",
    "filters",
    metavar="N",
    type=int,
    multiple=True,
    help="A filter to show. May be repeated.  [default: six that these images excite]",
)
@options.device
def inspect(
    model_path: Path,
    inputs: tuple[Path, ...],
    output: Path,
    layer: str | None,
    filters: tuple[int, ...],
    device: str,
) -> None:
    """Show what a network's filters respond to in your images.

    Each row has a filter's map over a picture, and the patches that excite it most.
    """
    from sppnet.cli.inputs import exit_if_damaged
    from sppnet.data.images import inspect_image
    from sppnet.data.inputs import Readable, image_paths
    from sppnet.data.picture_files import check_picture, is_drawn, save_picture

    check_picture(output, [model_path, *inputs])
    paths = image_paths(inputs)
    paths = [path for path in paths if not is_drawn(path)] or paths
    inspector = sppnet.Inspector(sppnet.load(model_path, device))
    images = Readable(paths)
    readable = (paths[place] for place, _ in images.each(inspect_image))
    save_picture(inspector.sheet(readable, layer, filters), output)
    click.echo(f"Wrote {output}.", err=True)
    exit_if_damaged(images.errors)
