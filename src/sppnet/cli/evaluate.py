"""`sppnet eval`"""

import json
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from sppnet.cli import options


@click.command("eval")
@click.argument("paths", metavar="[MODEL] DATA", nargs=-1, required=True, type=options.PATH)
@click.option(
    "--results",
    metavar="FILE",
    type=options.PATH,
    help="Score this file of detections, in place of a model.",
)
@options.scored_split
@click.option(
    "--metric",
    type=click.Choice(["coco", "voc07", "voc12"]),
    help="The kind of average precision.  [default: coco for detections, voc12 for classes]",
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON, not as a table.")
@options.prediction
def evaluate(
    paths: tuple[Path, ...],
    results: Path | None,
    split: str | None,
    metric: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Score a model, or a file of results, on labelled images.

    DATA is a folder or a label file. The objects in an image that cannot be read count as
    missed, and the exit status is then 1.
    """
    from sppnet.cli.outputs import text_output
    from sppnet.cli.tables import table
    from sppnet.data import read_labels

    if len(paths) != (1 if results else 2):
        raise click.UsageError("give MODEL and DATA, or DATA and --results FILE")
    if results and any(value for name, value in settings.items() if name != "device"):
        raise click.UsageError("--results takes none of the options of a model")
    labels = read_labels(paths[-1], split=split, purpose="eval")
    if results:
        from sppnet.data.stored_results import read_results
        from sppnet.metrics import detection_scores

        scores: Any = detection_scores(labels, read_results(results, labels), metric)
        scores = replace(scores, notes=labels.notes + scores.notes)
    else:
        model = options.configured(paths[0], **settings)
        scores = model.evaluate(labels, progress=sys.stderr.isatty(), metric=metric)
    for note in scores.notes:
        click.echo(note, err=True)
    with text_output(None) as stream:
        report = json.dumps(asdict(scores), ensure_ascii=False) if as_json else table(scores)
        print(report, file=stream)
    if labels.damaged:
        sys.exit(1)
