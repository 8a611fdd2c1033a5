"""The confusion matrix, or as much of it as can be read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from sppnet.metrics.tabulating import commonest_mistakes, confused_classes
from sppnet.report.findings import Findings

_MOST_CLASSES = 24
_EXCERPT = 16
_LISTED = 20


class Cell(NamedTuple):
    number: int
    share: float  # of its row
    right: bool


@dataclass(frozen=True)
class Matrix:
    classes: list[str]  # the columns, before those of `extras`
    extras: list[str]
    rows: dict[str, list[Cell]]
    background: list[Cell]  # the row of boxes on no missed object
    left_out: int  # classes
    commonest: list[tuple[int, str, str]]

    @classmethod
    def of(cls, findings: Findings) -> Self:
        """With many classes, it holds those of the commonest mistakes."""
        confusion, boxed = findings.confusion, findings.kind in ("detection", "localisation")
        every = list(dict.fromkeys([*confused_classes(confusion), *findings.imagined]))
        classes, mistakes = every, commonest_mistakes(confusion)
        if len(every) > _MOST_CLASSES:
            confused = [name for _, *pair in mistakes for name in pair]
            erring = [name for name, _ in (findings.unseen + findings.imagined).most_common()]
            classes = list(dict.fromkeys([*confused, *erring, *every]))[:_EXCERPT]
        left_out = len(every) - len(classes)

        def cells(name: str | None, row: Mapping[str, int], *more: int) -> list[Cell]:
            numbers = [row.get(other, 0) for other in classes]
            numbers += [sum(row.values()) - sum(numbers)] * bool(left_out) + list(more) * boxed
            right = classes.index(name) if name is not None else -1
            total = max(1, sum(numbers))
            return [Cell(n, n / total, column == right) for column, n in enumerate(numbers)]

        return cls(
            classes,
            ["other classes"] * bool(left_out) + ["nothing"] * boxed,
            {c: cells(c, confusion[c], findings.unseen[c]) for c in classes if c in confusion},
            cells(None, findings.imagined, 0) if boxed else [],
            left_out,
            mistakes[:_LISTED] if left_out else [],
        )
