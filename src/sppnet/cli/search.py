"""`sppnet search`"""

import json
from contextlib import suppress
from pathlib import Path

import click

import sppnet
from sppnet.cli import options


def _corners(text: str) -> tuple[float, ...]:
    with suppress(ValueError):
        if len(corners := tuple(map(float, text.split(",")))) == 4:
            return corners
    raise click.BadParameter(f"{text} is not four numbers, x0,y0,x1,y1")


@click.command()
@click.argument("index_path", metavar="INDEX", type=options.PATH)
@click.argument("image", type=options.PATH)
@click.option(
    "--box", metavar="x0,y0,x1,y1", type=_corners, help="Search for this part of IMAGE, in pixels."
)
@click.option("-k", metavar="N", type=click.IntRange(1), default=10, help="How many to list.")
@options.output
@click.option(
    "--sheet", metavar="FILE", type=options.PATH, help="Draw the matches, in a .jpg or .png."
)
@options.font
@options.device
def search(
    index_path: Path,
    image: Path,
    box: tuple[float, ...] | None,
    k: int,
    output: Path | None,
    sheet: Path | None,
    font: Path | None,
    device: str,
) -> None:
    """Find the indexed images that show a picture, or a part of one.

    Each line of JSON has an image, its score and its matching region, best first.
    """
    from sppnet.data.destinations import check_output, text_output
    from sppnet.data.picture_files import check_picture, save_picture
    from sppnet.data.writers import holds_results
    from sppnet.tasks.search import draw_matches

    if output:
        check_output(output, [index_path, image], holds_results)
    if sheet:
        check_picture(sheet, [image, output], font)
    found = sppnet.Index(index_path, device).search(image, box, k)
    with text_output(output) as stream:
        for match in found:
            line = {"image": str(match.path), "width": match.width, "height": match.height}
            line |= {"score": round(match.score, 4), "box": [round(v, 1) for v in match.box]}
            stream.write(json.dumps(line, ensure_ascii=False) + "\n")
    if not found:
        click.echo(f"{index_path} holds no images.", err=True)
    elif lost := sum(not match.path.exists() for match in found):
        click.echo(f"{lost} of these files cannot be found; run `sppnet index` again.", err=True)
    if sheet:
        save_picture(draw_matches(image, found, box, font), sheet)
