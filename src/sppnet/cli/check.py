"""`sppnet check`"""

import json
import sys
from pathlib import Path

import click

from sppnet.cli import options


@click.command()
@options.data
@click.option("--split", metavar="NAME", help="The one split to check.  [default: all in use]")
@click.option("--json", "as_json", is_flag=True, help="Print what was found as JSON.")
@click.option(
    "--sheet", metavar="FILE", type=options.PATH, help="Draw a sample, to this .png or .jpg."
)
@options.font
def check(
    data: Path, split: str | None, as_json: bool, sheet: Path | None, font: Path | None
) -> None:
    """Look over labelled images before training.

    DATA is a folder or a label file. Prints the counts, class balance and box sizes of each split,
    and every problem found. The exit status is 1 if an image or a split cannot be read.
    """
    from sppnet.data import check_report, check_sheet
    from sppnet.data.checking import check_labels
    from sppnet.data.destinations import text_output
    from sppnet.data.picture_files import check_picture, save_picture

    if sheet:
        check_picture(sheet, font=font)
    found = check_labels(data, split)
    with text_output(None) as stream:
        if as_json:
            print(json.dumps(check_report.figures(found), ensure_ascii=False), file=stream)
        else:
            print(*check_report.lines(found), sep="\n", file=stream)
    if sheet:
        save_picture(check_sheet.sheet(found, font), sheet)
        click.echo(f"Saved the sheet to {click.format_filename(sheet)}", err=True)
    if found.failed:
        sys.exit(1)
