"""`sppnet eval`"""

import json
import sys
from dataclasses import asdict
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
@click.option(
    "--report",
    metavar="PAGE",
    type=options.PATH,
    help="Also write a web page with curves, confusions and pictures of the worst mistakes.",
)
@click.option(
    "--threshold",
    metavar="T",
    type=click.FloatRange(0, 1),
    help="The score at which the page counts misses and false alarms.  [default: the model's own; "
    "for --results, one with a high F1]",
)
@options.prediction
def evaluate(
    paths: tuple[Path, ...],
    results: Path | None,
    split: str | None,
    metric: str | None,
    as_json: bool,
    report: Path | None,
    threshold: float | None,
    **settings: Any,
) -> None:
    """Score a model, or a file of results, on labelled images.

    DATA is a folder or a label file. The objects in an image that cannot be read count as
    missed, and the exit status is then 1.
    """
    from sppnet.cli.tables import table
    from sppnet.data import read_labels
    from sppnet.data.destinations import text_output
    from sppnet.report import Evaluation, check_page

    if len(paths) != (1 if results else 2):
        raise click.UsageError("give MODEL and DATA, or DATA and --results FILE")
    if results and any(value for name, value in settings.items() if name != "device"):
        raise click.UsageError("--results takes none of the options of a model")
    if report:
        check_page(report)
    elif threshold is not None:
        raise click.UsageError("--threshold changes only the page of --report")
    labels = read_labels(paths[-1], split=split, purpose="eval")
    if results:
        judged = Evaluation.of_results(results, labels, metric=metric, threshold=threshold)
    else:
        model, progress = options.configured(paths[0], **settings), sys.stderr.isatty()
        judged = Evaluation.of(model, labels, metric=metric, threshold=threshold, progress=progress)
    scores = judged.scores
    for note in scores.notes:
        click.echo(note, err=True)
    with text_output(None) as stream:
        text = json.dumps(asdict(scores), ensure_ascii=False) if as_json else table(scores)
        print(text, file=stream)
    if report:
        scored = results or paths[0], *settings["others"]
        judged.save(report, " + ".join(path.name for path in scored))
        click.echo(f"Wrote {report}.", err=True)
    if labels.damaged:
        sys.exit(1)
