"""Scores as text."""

from dataclasses import fields
from typing import Any

_HEADINGS = {"ap": "AP", "ap50": "AP50", "ap75": "AP75", "top1": "top-1", "top5": "top-5"}
_MOST_IN_MATRIX = 12  # classes; with more, it is wider than a terminal
_CONFUSIONS_LISTED = 10


def table(scores: Any) -> str:
    """A row for each class, whose last field is a count, and a row for them all."""
    rows = scores.per_class
    *figures, counted = (field.name for field in fields(next(iter(rows.values()))))
    headings = [_HEADINGS.get(name, name.replace("_", " ")).rjust(5) for name in figures]

    # Names come last, so that long or double-width ones don't push the figures out of line.
    def line(row: Any, count: int, name: str) -> str:
        values = (getattr(row, figure) for figure in figures)
        cells = [f"{value:{len(title)}.3f}" for value, title in zip(values, headings, strict=True)]
        return "  ".join([*cells, f"{count:>7,}", name])

    counts = {name: getattr(row, counted) for name, row in rows.items()}
    lines = ["  ".join([*headings, counted.rjust(7), "class"])]
    lines += [line(row, counts[name], name) for name, row in rows.items()]
    lines.append(line(scores, sum(counts.values()), "(all classes)"))
    return "\n".join(lines + _confusions(getattr(scores, "confusion", {})))


def _confusions(confusion: dict[str, dict[str, int]]) -> list[str]:
    names = list(dict.fromkeys([*confusion, *(name for row in confusion.values() for name in row)]))
    if 0 < len(names) <= _MOST_IN_MATRIX:
        heading = "".join(f"{number:>6}" for number in range(1, len(names) + 1))
        return ["", f"{heading}  taken for"] + [
            "".join(f"{confusion.get(name, {}).get(other, 0):>6}" for other in names)
            + f"  {number} {name}"
            for number, name in enumerate(names, 1)
        ]
    mistakes = [
        (count, f"{name} taken for {other}")
        for name, row in confusion.items()
        for other, count in row.items()
        if other != name
    ]
    worst = sorted(mistakes, key=lambda mistake: -mistake[0])[:_CONFUSIONS_LISTED]
    return ["", "Commonest mistakes:"] * bool(worst) + [f"{n:>6}  {text}" for n, text in worst]
