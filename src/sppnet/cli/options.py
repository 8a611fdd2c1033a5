"""Arguments and options that several commands share."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path, readable=False)  # the library names what is wrong with one

model = click.argument("model_path", metavar="MODEL", type=PATH)
data = click.argument("data", type=PATH)
device = click.option("--device", default="cpu", help="Where the network runs, such as cuda.")
scored_split = click.option(
    "--split", metavar="NAME", help="The split of the labels to take.  [default: test, or else val]"
)
