"""`sppnet demo`"""

from pathlib import Path

import click

from sppnet.cli import options


@click.command()
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    type=options.PATH,
    default="demo-output",
    help="The folder for the pictures and the model.",
)
@options.device
def demo(output: Path, device: str) -> None:
    """Train a coin detector and try it, with no data set to download."""
    from sppnet.data.destinations import check_folder

    check_folder(output)
    from sppnet.tasks.demo import run_demo

    click.echo("Training on scenes made from the coins in the top half of a photograph.", err=True)
    outcome = run_demo(output, device=device, progress=True)
    found = outcome.found
    click.echo(f"In the bottom half, which has {outcome.coins} other coins, it found {len(found)}:")
    for label, score, box in zip(found.labels, found.scores, found.boxes, strict=True):
        click.echo(f"  {label} {score:.2f} at {box.round().astype(int).tolist()}")
    click.echo(f"AP50 {outcome.scores.ap50:.2f}, AP {outcome.scores.ap:.2f}")
    click.echo(f"Picture: {outcome.picture}\nModel:   {outcome.model}\nData:    {outcome.data}")
