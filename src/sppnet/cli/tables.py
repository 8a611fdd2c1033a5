"""Scores as text."""

from typing import Any

_MOST_IN_MATRIX = 12  # classes; with more, it is wider than a terminal
_CONFUSIONS_LISTED = 10


def table(scores: Any) -> str:
    """A row for each class and one for them all, and then any confusions."""
    from sppnet.metrics.tabulating import Table

    scored = Table.of(scores)
    headings = list(scored.total.figures)

    # Names come last, so that long or double-width ones don't push the figures out of line.
    def line(cells: Any, count: str, name: str) -> str:
        padded = (cell.rjust(max(5, len(h))) for cell, h in zip(cells, headings, strict=True))
        return "  ".join([*padded, count.rjust(7), name])

    rows = [*scored.rows.items(), ("(all classes)", scored.total)]
    lines = [line(headings, scored.counted, "class")]
    lines += [line(row.figures.values(), f"{row.size:,}", name) for name, row in rows]
    return "\n".join(lines + _confusions(getattr(scores, "confusion", {})))


def _confusions(confusion: dict[str, dict[str, int]]) -> list[str]:
    from sppnet.metrics.tabulating import commonest_mistakes, confused_classes

    names = confused_classes(confusion)
    if 0 < len(names) <= _MOST_IN_MATRIX:
        heading = "".join(f"{number:>6}" for number in range(1, len(names) + 1))
        return ["", f"{heading}  taken for"] + [
            "".join(f"{confusion.get(name, {}).get(other, 0):>6}" for other in names)
            + f"  {number} {name}"
            for number, name in enumerate(names, 1)
        ]
    worst = commonest_mistakes(confusion)[:_CONFUSIONS_LISTED]
    lines = [f"{count:>6}  {name} taken for {other}" for count, name, other in worst]
    return ["", "Commonest mistakes:"] * bool(worst) + lines
