"""`sppnet index`"""

import sys
from pathlib import Path

import click

import sppnet
from sppnet.cli import options


@click.command()
@click.argument("folder", type=options.PATH)
@click.option(
    "-o", "--output", metavar="INDEX", type=options.PATH, required=True, help="The index file."
)
@click.option(
    "--force",
    is_flag=True,
    help="Take FOLDER as it is, even if it is empty, partly out of reach, or not the indexed one.",
)
@options.ray
@options.device
def index(folder: Path, output: Path, force: bool, ray: str | None, device: str) -> None:
    """Index a folder of images, for `sppnet search`.

    Run it again to take in what was added, changed or removed, or to carry on after an
    interruption. A damaged image is named, the others are indexed, and the exit status is 1.
    """
    from sppnet.batch import describer
    from sppnet.cli.inputs import exit_if_damaged
    from sppnet.data.destinations import check_folder
    from sppnet.data.wording import counted

    check_folder(output.resolve().parent)
    cluster, device = options.placed(ray, device)
    stored = sppnet.Index(output, device)
    progress = sys.stderr.isatty()
    done = stored.update(folder, force=force, progress=progress, describe=describer(cluster))
    for error in done.errors:
        click.echo(f"Error: {error}", err=True)
    click.echo(f"{output} holds {counted(len(stored), 'image')}: {done}.", err=True)
    exit_if_damaged(done.errors)
