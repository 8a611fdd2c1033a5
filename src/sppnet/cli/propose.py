"""`sppnet propose`"""

from contextlib import closing
from pathlib import Path

import click

from sppnet.cli import options


@click.command()
@options.inputs
@click.option(
    "--mode",
    type=click.Choice(["single", "fast", "quality"]),
    default="fast",
    help="How many ways to group each image: 1, 20 or 80.",
)
@click.option(
    "--most",
    metavar="N",
    type=click.IntRange(1),
    help="Keep each image's first N boxes.  [default: all]",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="For the order of the boxes.")
@options.output
@options.scored_split
def propose(
    inputs: tuple[Path, ...],
    mode: str,
    most: int | None,
    seed: int,
    output: Path | None,
    split: str | None,
) -> None:
    """List boxes that may hold objects, by Selective Search.

    INPUT is images, folders of images, or one labelled set. Each image gets a line of JSON, with
    its best boxes first. A damaged image is named and left out, and the exit status is 1.
    """
    from sppnet.cli.inputs import exit_if_damaged, labelled_set
    from sppnet.data import image_size
    from sppnet.data.destinations import check_output, text_output
    from sppnet.data.inputs import Readable, image_paths
    from sppnet.data.wording import counted
    from sppnet.data.writers import holds_results
    from sppnet.proposals.search import propose_each
    from sppnet.proposals.stored import proposals_line

    labels = labelled_set(inputs, split, needs_ids=False)
    paths = [image.path for image in labels.images] if labels else image_paths(inputs)
    if output:
        check_output(output, [*inputs, *paths], holds_results)
    for note in labels.notes if labels else ():
        click.echo(note, err=True)

    boxes, images = 0, Readable(paths)
    with text_output(output) as stream, closing(propose_each(paths, mode, seed=seed)) as outcomes:
        for place, found in images.among(outcomes):
            path, kept = paths[place], found[:most]
            boxes += len(kept)
            print(proposals_line(str(path), image_size(path), kept), file=stream)
    read = counted(len(paths) - len(images.errors), "image")
    click.echo(f"Proposed {counted(boxes, 'box')} in {read}.", err=True)
    if images.errors:
        click.echo(f"Could not read {counted(len(images.errors), 'image')}.", err=True)
    exit_if_damaged(images.errors, labels)
