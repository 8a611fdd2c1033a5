"""Any task's scores as rows and columns, the same in a terminal and on a page."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

_HEADINGS = {"ap": "AP", "ap50": "AP50", "ap75": "AP75", "top1": "top-1", "top5": "top-5"}


class Row(NamedTuple):
    figures: dict[str, str]  # by heading
    size: int


@dataclass(frozen=True)
class Table:
    counted: str  # what the size of a class is a number of
    rows: dict[str, Row]
    total: Row

    @classmethod
    def of(cls, scores: Any) -> Self:
        """The rows are `scores.per_class`, whose last field is a count."""
        *names, counted = (field.name for field in fields(next(iter(scores.per_class.values()))))
        headings = {name: _HEADINGS.get(name, name.replace("_", " ")) for name in names}

        def figures(row: Any) -> dict[str, str]:
            return {heading: f"{getattr(row, name):.3f}" for name, heading in headings.items()}

        rows = {c: Row(figures(row), getattr(row, counted)) for c, row in scores.per_class.items()}
        return cls(counted, rows, Row(figures(scores), sum(row.size for row in rows.values())))


def confused_classes(confusion: Mapping[str, Mapping[str, int]]) -> list[str]:
    """The true classes, and then the others that they were taken for."""
    return list(dict.fromkeys([*confusion, *(name for row in confusion.values() for name in row)]))


def commonest_mistakes(confusion: Mapping[str, Mapping[str, int]]) -> list[tuple[int, str, str]]:
    """How often each class was taken for each other one, most often first."""
    mistakes = [
        (count, name, other)
        for name, row in confusion.items()
        for other, count in row.items()
        if other != name
    ]
    return sorted(mistakes, key=lambda mistake: -mistake[0])
