"""`sppnet predict`"""

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sppnet.cli import options
from sppnet.errors import InputError

if TYPE_CHECKING:
    from sppnet import Detections
    from sppnet.tasks.model import Model


@click.command()
@options.model
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=options.PATH)
@click.option(
    "-o", "--output", metavar="OUT", type=options.PATH, help="Write here, not to standard output."
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "coco"]),
    default="jsonl",
    help="JSON Lines, one line an image, or COCO results.",
)
@click.option(
    "--threshold",
    metavar="T",
    type=click.FloatRange(0, 1),
    help="The lowest score to report.  [default: the model's own; COCO results, which are for "
    "scoring, hold every candidate]",
)
@click.option("--draw", metavar="DIR", type=options.PATH, help="Draw the boxes, into this folder.")
@options.scored_split
@options.prediction
def predict(
    model_path: Path,
    inputs: tuple[Path, ...],
    output: Path | None,
    form: str,
    threshold: float | None,
    draw: Path | None,
    split: str | None,
    **settings: Any,
) -> None:
    """Find the objects in images, or name their classes.

    INPUT is images, folders of images, or one labelled set. A damaged image is named, the other
    results are written, and the exit status is 1.
    """
    from sppnet.cli.inputs import image_paths, labelled_set
    from sppnet.cli.outputs import check_output, drawing_paths, text_output
    from sppnet.data.labels import image_ids
    from sppnet.data.writers import write_coco_results, write_json_lines

    labels = labelled_set(inputs, split, needs_ids=form == "coco")
    paths = [image.path for image in labels.images] if labels else image_paths(inputs)
    output = None if output == Path("-") else output
    if output:
        check_output(output, [model_path, *settings["others"], settings["proposals"], *inputs])
    drawings = drawing_paths(paths, draw) if draw else None
    model = options.configured(model_path, **settings)
    if form == "coco" and model.task == "classify":
        raise InputError("--format coco: holds boxes, which a classifier doesn't give")
    for note in labels.notes if labels else ():
        click.echo(note, err=True)

    run = _Run(model, paths, drawings, threshold, every=form == "coco")
    with text_output(output) as stream:
        if form == "jsonl":
            write_json_lines(stream, ((str(paths[i]), found) for i, found in run.results()))
        else:
            ids = [image.id for image in labels.images] if labels else image_ids(paths)
            owner = labels or model
            class_ids = dict(zip(owner.classes, owner.class_ids, strict=True))
            if unknown := [name for name in model.classes if name not in class_ids]:
                click.echo(f"Not in the labels, so not written: {', '.join(unknown)}.", err=True)
            write_coco_results(stream, ((ids[i], found) for i, found in run.results()), class_ids)
    click.echo(run.summary(), err=True)
    if run.failures or (labels and labels.damaged):
        sys.exit(1)


@dataclass
class _Run:
    """One pass over the images, which draws and counts as it goes."""

    model: "Model"
    paths: list[Path]
    drawings: list[Path] | None
    threshold: float | None
    every: bool  # whether results hold every candidate, unless a threshold is given
    counts: Counter[str] = field(default_factory=Counter)
    failures: int = 0

    def results(self) -> Iterator[tuple[int, "Detections"]]:
        """Each readable image's place in `paths`, and what was found in it."""
        from tqdm import tqdm

        from sppnet.cli.outputs import writing
        from sppnet.files import replacing

        for index, path in enumerate(tqdm(self.paths, unit="image", leave=False, disable=None)):
            try:
                found = self.model.predict(path, threshold=self.threshold or 0)
            except InputError as error:
                self.failures += 1
                if self.failures == len(self.paths):
                    raise  # with nothing to write, an earlier output stays as it is
                tqdm.write(f"Error: {error}", file=sys.stderr)
                continue
            confident = self.model.shortlist(found) if self.threshold is None else found
            self.counts.update(confident.counts())
            if self.drawings:
                with writing(self.drawings[index]), replacing(self.drawings[index]) as scratch:
                    confident.draw().save(scratch, "JPEG", quality=92, subsampling=0)
            yield index, found if self.every else confident

    def summary(self) -> str:
        from sppnet.data.sources import counted

        objects = counted(self.counts.total(), "object")
        images = counted(len(self.paths) - self.failures, "image")
        least = self.model.threshold if self.threshold is None else self.threshold
        lines = [f"Found {objects} in {images}, at a threshold of {least:.3g}."]
        counts = self.counts.most_common() if self.model.task != "detect" else self.counts.items()
        if self.model.task != "detect":
            lines, counts = [f"Classified {images}."], [pair for pair in counts if pair[1]]
        lines += [f"{count:>8,}  {name}" for name, count in counts]
        if self.failures:
            lines.append(f"Could not read {counted(self.failures, 'image')}.")
        return "\n".join(lines)
