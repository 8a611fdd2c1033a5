"""`sppnet search`"""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

import sppnet
from sppnet.cli import options
from sppnet.errors import InputError

if TYPE_CHECKING:
    from PIL import Image

_SHEET_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG"}
_SHEET_MARK = "Drawn by sppnet search"  # tells a sheet, which may be replaced, from a photograph


def _corners(text: str) -> tuple[float, ...]:
    with suppress(ValueError):
        if len(corners := tuple(map(float, text.split(",")))) == 4:
            return corners
    raise ValueError(f"{text} is not four numbers, x0,y0,x1,y1")


@click.command()
@click.argument("index_path", metavar="INDEX", type=options.PATH)
@click.argument("image", type=options.PATH)
@click.option(
    "--box", metavar="x0,y0,x1,y1", type=_corners, help="Search for this part of IMAGE, in pixels."
)
@click.option("-k", metavar="N", type=click.IntRange(1), default=10, help="How many to list.")
@click.option(
    "-o", "--output", metavar="OUT", type=options.PATH, help="Write here, not to standard output."
)
@click.option(
    "--sheet", metavar="FILE", type=options.PATH, help="Draw the matches, in a .jpg or .png."
)
@options.device
def search(
    index_path: Path,
    image: Path,
    box: tuple[float, ...] | None,
    k: int,
    output: Path | None,
    sheet: Path | None,
    device: str,
) -> None:
    """Find the indexed images that show a picture, or a part of one.

    Each line of JSON has an image, its score and its matching region, best first.
    """
    from sppnet.data.destinations import check_output, text_output
    from sppnet.tasks.search import draw_matches

    output = None if output == Path("-") else output
    if output:
        check_output(output, [index_path, image])
    if sheet:
        _check_sheet(sheet, [image, output])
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
        _save_sheet(draw_matches(image, found, box), sheet)


def _check_sheet(path: Path, others: list[Path | None]) -> None:
    from PIL import Image

    from sppnet.data.destinations import check_folder, check_output

    if path.suffix.lower() not in _SHEET_FORMATS:
        raise InputError(f"{path}: a sheet's name must end in .jpg or .png")
    if any(other and other.resolve() == path.resolve() for other in others):
        raise InputError(f"{path}: is the query or the output; give the sheet another name")
    mark = None
    if path.is_file():
        with suppress(OSError, Image.DecompressionBombError), Image.open(path) as earlier:
            mark = earlier.info.get("comment")
    if mark in (_SHEET_MARK, _SHEET_MARK.encode()):
        check_folder(path.resolve().parent)
    else:
        check_output(path)


def _save_sheet(picture: "Image.Image", path: Path) -> None:
    from PIL.PngImagePlugin import PngInfo

    from sppnet.data.destinations import writing
    from sppnet.files import replacing

    notes = PngInfo()
    notes.add_text("comment", _SHEET_MARK)
    form = _SHEET_FORMATS[path.suffix.lower()]
    with writing(path), replacing(path.resolve()) as scratch:
        picture.save(scratch, form, quality=92, subsampling=0, comment=_SHEET_MARK, pnginfo=notes)
