"""`sppnet scan`"""

import json
from pathlib import Path

import click

import sppnet
from sppnet.cli import options

_LISTED = 5


@click.command()
@options.model
@click.argument("image", type=options.PATH)
@click.option(
    "-o",
    "--output",
    metavar="PICTURE",
    type=options.PATH,
    default="scan.png",
    help="The heat map, of the strongest class.",
)
@click.option(
    "--array",
    metavar="FILE",
    type=options.PATH,
    help="The scores and their grid.  [default: PICTURE's name, ending in .npz]",
)
@click.option(
    "--class", "classes", metavar="NAME", multiple=True, help="Only this class. May be repeated."
)
@click.option(
    "--window",
    metavar="PIXELS",
    type=float,
    help="The side of a classifier's window in the image.  [default: the network's own]",
)
@click.option("--fine", is_flag=True, help="Take a classifier's last subsampling at every offset.")
@options.font
@options.device
def scan(
    model_path: Path,
    image: Path,
    output: Path,
    array: Path | None,
    classes: tuple[str, ...],
    window: float | None,
    fine: bool,
    font: Path | None,
    device: str,
) -> None:
    """Score every window of an image, as a heat map and an array.

    It prints the best window of each of the five strongest classes, as JSON.
    """
    from sppnet.data.destinations import check_output, text_output, writing
    from sppnet.data.picture_files import check_picture, save_picture
    from sppnet.data.scans import check_array

    array = array or output.parent / f"{output.stem}.npz"
    check_picture(output, [image, model_path, array], font)
    check_output(array, [image, model_path])
    check_array(array)
    found = sppnet.load(model_path, device).scan(image, classes, window=window, fine=fine)
    names = found.strongest()[:_LISTED]
    with writing(array):
        found.save(array)
    save_picture(found.draw(names[0], font), output)
    best = [
        {"label": name, "score": round(score, 6), "box": box.round(2).tolist()}
        for name, (score, box) in zip(names, map(found.best, names), strict=True)
    ]
    line = {"image": str(image), "width": found.width, "height": found.height, "detections": best}
    with text_output(None) as stream:
        print(json.dumps(line, ensure_ascii=False), file=stream)
    rows, columns = found.scores.shape[1:]
    click.echo(f"Scored {columns:,} x {rows:,} windows. Wrote {output} and {array}.", err=True)
