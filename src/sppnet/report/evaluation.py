"""Scores, kept with the labels and results that they come from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sppnet.data import Classification, LabelSet, read_labels
from sppnet.data.stored_results import read_results
from sppnet.errors import InputError
from sppnet.metrics import best_threshold, detection_scores
from sppnet.metrics.localization import LocalizationScores
from sppnet.report.boxes import detection_findings, localization_findings
from sppnet.report.classes import classification_findings
from sppnet.report.findings import Findings
from sppnet.report.page import write_page

if TYPE_CHECKING:
    from sppnet.tasks.model import Data, Model


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`Evaluation.of(model, "pets/").save("report.html")`"""

    scores: Any
    truth: LabelSet = field(repr=False)
    results: Sequence[Any] = field(repr=False)  # parallel to `truth.images`
    metric: str | None = None
    threshold: float | None = None  # None for the one with the best F1

    @classmethod
    def of(
        cls,
        model: "Model[Any]",
        data: "Data",
        *,
        split: str | None = None,
        metric: str | None = None,
        threshold: float | None = None,
        progress: bool = False,
    ) -> Self:
        """Run a model on labelled images. `threshold` takes the place of its own."""
        if threshold is None:
            threshold = model.threshold
        elif model.task != "detect" and not getattr(model, "multi_label", False):
            raise InputError("threshold: does not apply to a model that gives one best answer")
        return cls(*model.judge(_labels(data, split), progress, metric), metric, threshold)

    @classmethod
    def of_results(
        cls,
        file: str | os.PathLike[str],
        data: "Data",
        *,
        split: str | None = None,
        metric: str | None = None,
        threshold: float | None = None,
    ) -> Self:
        """Score a COCO or JSON Lines file of detections."""
        truth = _labels(data, split)
        results = read_results(file, truth)
        scores = detection_scores(truth, results, metric)
        scores = replace(scores, notes=truth.notes + scores.notes)
        return cls(scores, truth, results, metric, threshold)

    def findings(self) -> Findings:
        """What the page shows beside the scores."""
        truth, results, threshold = self.truth, self.results, self.threshold
        if isinstance(self.scores, LocalizationScores):
            return localization_findings(truth, results)
        if isinstance(results[0], Classification):
            least = 0.5 if threshold is None else threshold
            return classification_findings(truth, results, self.scores.confusion, least)
        least = best_threshold(truth, results) if threshold is None else threshold
        found = detection_findings(truth, results, self.metric, least)
        return replace(found, threshold_was_fitted=threshold is None)

    def save(self, path: str | os.PathLike[str], title: str = "Evaluation") -> None:
        """Write the page. It replaces nothing but an earlier report."""
        write_page(self, Path(path), title)


def _labels(data: "Data", split: str | None) -> LabelSet:
    return data if isinstance(data, LabelSet) else read_labels(data, split=split, purpose="eval")
