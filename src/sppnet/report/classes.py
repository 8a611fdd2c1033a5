"""The findings of classifiers."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from sppnet.data import Classification, LabelSet
from sppnet.data.wording import some
from sppnet.metrics.classification import classes_of
from sppnet.metrics.curves import precision_curve
from sppnet.metrics.matching import FALSE_ALARM, HIT, IGNORED
from sppnet.report.findings import Findings, Gallery, Mistake, short_of, worst

_UNSCORED = -1.0  # stands for the probability of a class that the model doesn't know


def classification_findings(
    truth: LabelSet,
    results: Sequence[Classification],
    confusion: Mapping[str, Mapping[str, int]],
    threshold: float,
) -> Findings:
    answers = _Answers(truth, results)
    curves = {name: [answers.curve(name)] for name in confusion}
    if results[0].multi_label:
        hits, false_alarms, galleries = answers.at(threshold)
        return Findings("multi-label", threshold, curves, hits, false_alarms, confusion, galleries)
    hits = Counter({name: row.get(name, 0) for name, row in confusion.items()})
    false_alarms, galleries = answers.likeliest()
    return Findings("single-label", 0, curves, hits, false_alarms, confusion, galleries)


class _Answers:
    """For each image and class, its probability and what it would be to report it."""

    def __init__(self, truth: LabelSet, results: Sequence[Classification]) -> None:
        self.truth, self.results = truth, results
        self.places = {name: place for place, name in enumerate(truth.classes)}
        shape = len(results), len(self.places)
        self.scores = np.full(shape, _UNSCORED, results[0].scores.dtype)
        self.outcomes = np.full(shape, FALSE_ALARM, np.int8)
        for row, (image, found) in enumerate(zip(truth.images, results, strict=True)):
            places = np.array([self.places.get(name, -1) for name in found.labels.tolist()], int)
            self.scores[row, places[places >= 0]] = found.scores[places >= 0]
            sure, unsure = classes_of(image)
            self.outcomes[row, sure], self.outcomes[row, unsure] = HIT, IGNORED

    def curve(self, name: str) -> np.ndarray:
        place = self.places[name]
        scores, outcomes = self.scores[:, place], self.outcomes[:, place]
        order = np.argsort(-scores, kind="stable")[: (scores != _UNSCORED).sum()]
        images = int((outcomes == HIT).sum()) + self.truth.lost.get(name, 0)
        return precision_curve(outcomes[order], images)

    def at(self, threshold: float) -> tuple[Counter[str], Counter[str], dict[str, Gallery]]:
        """The hits, false alarms and galleries of reporting every class that is likely enough."""
        classes, scores, reported = self.truth.classes, self.scores, self.scores >= threshold
        hits, missed, false = (
            np.argwhere((self.outcomes == outcome) & side).tolist()
            for outcome, side in ((HIT, reported), (HIT, ~reported), (FALSE_ALARM, reported))
        )
        misses = [
            Mistake(i, classes[c], _scored(scores[i, c]))
            for i, c in worst([(scores[i, c], i, c) for i, c in missed])
        ]
        alarms = [
            Mistake(i, f"{classes[c]} {scores[i, c]:.2f}", f"labelled {self._labels(i)}")
            for i, c in worst([(-scores[i, c], i, c) for i, c in false])
        ]
        return (
            Counter(classes[c] for _, c in hits),
            Counter(classes[c] for _, c in false),
            {"misses": Gallery(len(missed), misses), "false alarms": Gallery(len(false), alarms)},
        )

    def likeliest(self) -> tuple[Counter[str], dict[str, Gallery]]:
        """The false alarms and the gallery of reporting one class for each image."""
        false_alarms, wrong = Counter[str](), []
        for row, (found, outcomes) in enumerate(zip(self.results, self.outcomes, strict=True)):
            said, sure = str(found.labels[0]), np.flatnonzero(outcomes == HIT)
            outcome = outcomes[self.places[said]] if said in self.places else FALSE_ALARM
            if len(sure) and outcome == FALSE_ALARM:
                false_alarms[said] += 1
                best = sure[self.scores[row, sure].argmax()]
                wrong.append((max(self.scores[row, best], 0) - found.scores[0], row, best))
        shown = []
        for row, place in worst(wrong):
            found = self.results[row]
            cause = f"taken for {found.labels[0]}, {found.scores[0]:.2f}"
            own = _scored(self.scores[row, place])
            shown.append(Mistake(row, self.truth.classes[place], f"{own}\n{cause}"))
        return false_alarms, {"mistakes": Gallery(len(wrong), shown)}

    def _labels(self, row: int) -> str:
        labels = self.truth.images[row].labels
        return some(self.truth.classes[label] for label in labels) or "with no class"


def _scored(score: float) -> str:
    return "not one of the model's classes" if score == _UNSCORED else f"scored {short_of(score)}"
