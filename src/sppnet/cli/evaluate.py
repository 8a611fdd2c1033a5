"""`sppnet eval`"""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

import sppnet
from sppnet.cli import options

if TYPE_CHECKING:
    from sppnet.metrics import ClassScores, DetectionScores


@click.command("eval")
@options.model
@options.data
@options.scored_split
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON, not as a table.")
@options.device
def evaluate(model_path: Path, data: Path, split: str | None, as_json: bool, device: str) -> None:
    """Score a model on labelled images, by COCO average precision.

    DATA is a folder or a label file. The objects in an image that cannot be read count as
    missed, and the exit status is then 1.
    """
    from sppnet.cli.outputs import text_output
    from sppnet.data import read_labels

    labels = read_labels(data, split=split, purpose="eval")
    model = sppnet.load(model_path, device=device)
    scores = model.evaluate(labels, progress=sys.stderr.isatty())
    for note in scores.notes:
        click.echo(note, err=True)
    with text_output(None) as stream:
        report = json.dumps(asdict(scores), ensure_ascii=False) if as_json else _table(scores)
        print(report, file=stream)
    if labels.damaged:
        sys.exit(1)


def _table(scores: "DetectionScores") -> str:
    # Names come last, so that long or double-width ones don't push the figures out of line.
    def line(row: "ClassScores | DetectionScores", objects: int, name: str) -> str:
        return f"{row.ap:.3f}  {row.ap50:.3f}  {row.ap75:.3f}  {objects:>7,}  {name}"

    lines = [line(row, row.objects, name) for name, row in scores.per_class.items()]
    total = line(scores, sum(row.objects for row in scores.per_class.values()), "(all classes)")
    return "\n".join(["   AP   AP50   AP75  objects  class", *lines, total])
