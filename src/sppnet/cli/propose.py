"""`sppnet propose`"""

import sys
from contextlib import closing
from pathlib import Path

import click

from sppnet.cli import options
from sppnet.errors import InputError


@click.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=options.PATH)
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
@click.option(
    "-o", "--output", metavar="OUT", type=options.PATH, help="Write here, not to standard output."
)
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
    from tqdm import tqdm

    from sppnet.cli.inputs import image_paths, labelled_set
    from sppnet.cli.outputs import check_output, text_output
    from sppnet.data import image_size
    from sppnet.data.sources import counted
    from sppnet.proposals.search import propose_each
    from sppnet.proposals.stored import proposals_line

    labels = labelled_set(inputs, split, needs_ids=False)
    paths = [image.path for image in labels.images] if labels else image_paths(inputs)
    output = None if output == Path("-") else output
    if output:
        check_output(output, [*inputs, *paths])
    for note in labels.notes if labels else ():
        click.echo(note, err=True)

    boxes = failures = 0
    with text_output(output) as stream, closing(propose_each(paths, mode, seed=seed)) as outcomes:
        progress = tqdm(paths, unit="image", leave=False, disable=None)
        for path, found in zip(progress, outcomes, strict=True):
            if isinstance(found, InputError):
                failures += 1
                if failures == len(paths):
                    raise found  # an earlier output is not replaced by an empty one
                tqdm.write(f"Error: {found}", file=sys.stderr)
            else:
                boxes += len(found[:most])
                print(proposals_line(str(path), image_size(path), found[:most]), file=stream)
    images = counted(len(paths) - failures, "image")
    click.echo(f"Proposed {counted(boxes, 'box')} in {images}.", err=True)
    if failures:
        click.echo(f"Could not read {counted(failures, 'image')}.", err=True)
    if failures or (labels and labels.damaged):
        sys.exit(1)
