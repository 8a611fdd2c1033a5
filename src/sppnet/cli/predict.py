"""`sppnet predict`"""

from pathlib import Path
from typing import Any

import click

from sppnet.cli import options


@click.command()
@options.model
@options.inputs
@options.output
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "coco", "csv", "voc", "yolo"]),
    default="jsonl",
    help="JSON Lines, COCO results or a table; or, in a new folder OUT, a labelled set.",
)
@click.option(
    "--threshold",
    metavar="T",
    type=click.FloatRange(0, 1),
    help="The lowest score to report.  [default: the model's own; COCO results, which are for "
    "scoring, hold every candidate]",
)
@click.option("--draw", metavar="DIR", type=options.PATH, help="Draw each result, in this folder.")
@options.font
@click.option("--resume", is_flag=True, help="Go on from a run into OUT that was stopped.")
@options.ray
@options.scored_split
@options.prediction
def predict(
    model_path: Path,
    inputs: tuple[Path, ...],
    output: Path | None,
    form: str,
    threshold: float | None,
    draw: Path | None,
    font: Path | None,
    resume: bool,
    ray: str | None,
    split: str | None,
    device: str,
    **settings: Any,
) -> None:
    """Find the objects in images, or name their classes.

    INPUT is images, folders of images, or one labelled set. A damaged image is named, the other
    results are written, and the exit status is 1.
    """
    from sppnet.cli.inputs import exit_if_damaged, labelled_set

    if font and not draw:
        raise click.UsageError("--font changes only the pictures of --draw")
    labels = labelled_set(inputs, split, needs_ids=form == "coco")

    from sppnet.batch import predict_all

    cluster, device = options.placed(ray, device)
    summary = predict_all(
        options.configured(model_path, device=device, **settings),
        labels or inputs,
        output,
        format=form,
        threshold=threshold,
        draw=draw,
        font=font,
        resume=resume,
        cluster=cluster,
        progress=True,
        spare=[model_path, *settings["others"], settings["proposals"], *inputs],
    )
    click.echo(summary, err=True)
    exit_if_damaged(summary.errors, labels)
