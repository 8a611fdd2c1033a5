"""The lines of the per-class table, each with its curves."""

from dataclasses import dataclass

import numpy as np

from sppnet.metrics.tabulating import Row, Table
from sppnet.report.findings import Findings

_RANKED_BY = {
    "detection": "AP",
    "multi-label": "AP",
    "single-label": "top-1",
    "localisation": "top1 error",
}


@dataclass(frozen=True)
class Line:
    name: str
    figures: dict[str, str]
    size: int
    hits: int
    false_alarms: int
    curves: list[np.ndarray]

    @property
    def precision(self) -> float | None:
        reported = self.hits + self.false_alarms
        return self.hits / reported if reported else None

    @property
    def recall(self) -> float | None:
        return self.hits / self.size if self.size else None

    @property
    def paths(self) -> list[str]:
        """Each curve as the corners of an SVG line, in a square of 100 with y downwards."""
        paths = []
        for curve in self.curves:
            y = (100 - 100 * curve).round(1)
            steps = np.diff(y) != 0
            corners = np.flatnonzero(np.append(True, steps) | np.append(steps, True))
            paths.append(" ".join(f"{x},{y[x]:g}" for x in corners))
        return paths


def class_lines(table: Table, findings: Findings) -> list[Line]:
    """The scored classes, and then those that have nothing but false alarms."""
    others = {name: Row({}, 0) for name in findings.false_alarms if name not in table.rows}
    hits, false_alarms, curves = findings.hits, findings.false_alarms, findings.curves
    return [
        Line(name, *row, hits[name], false_alarms[name], curves.get(name, []))
        for name, row in (table.rows | others).items()
    ]


def total_line(table: Table, findings: Findings) -> Line:
    """Its curves are the means of the classes', as its AP is."""
    curves = list(np.mean(list(findings.curves.values()), axis=0))
    counts = findings.hits.total(), findings.false_alarms.total()
    return Line("All classes", *table.total, *counts, curves)


def weakest_first(lines: list[Line], findings: Findings) -> list[Line]:
    heading = _RANKED_BY[findings.kind]
    sign = -1 if "error" in heading else 1
    return sorted(
        lines,
        key=lambda x: (sign * float(x.figures[heading]), x.curves[0].mean()) if x.size else (2, 0),
    )
