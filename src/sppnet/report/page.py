"""Filling the template, and where the page may go."""

from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from sppnet.data.destinations import check_output, text_output
from sppnet.data.text_files import head
from sppnet.data.wording import counted
from sppnet.errors import InputError
from sppnet.metrics.tabulating import Table
from sppnet.report.lines import class_lines, total_line, weakest_first
from sppnet.report.matrix import Matrix
from sppnet.report.pictures import pictures_of

if TYPE_CHECKING:
    from sppnet.report.evaluation import Evaluation

_MARK = '<meta name="generator" content="sppnet report">'
_MOST_CHARTS = 11  # of classes, beside that of their mean
_LOWEST_CHARTS = 7  # shown when there are more


def check_page(path: Path) -> None:
    """Refuse, before any long work, a page that could not be written."""
    if find_spec("jinja2") is None:
        raise InputError("a report needs Jinja: pip install 'sppnet[report]'")
    check_output(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report is a web page; end its name with .html")
    if path.exists() and _MARK.encode() not in head(path, 200):
        raise InputError(f"{path}: exists, and is not a report; remove it or give another name")


def write_page(evaluation: "Evaluation", path: Path, title: str) -> None:
    check_page(path)
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("sppnet.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"counted": counted, "thousands": "{:,}".format}
    truth, table, findings = evaluation.truth, Table.of(evaluation.scores), evaluation.findings()
    lines = class_lines(table, findings)
    charted = [line for line in lines if line.curves]
    if many := len(charted) > _MOST_CHARTS:
        charted = sorted(charted, key=lambda line: line.curves[0].mean())[:_LOWEST_CHARTS]
        lines = weakest_first(lines, findings)
    shown = [mistake for gallery in findings.galleries.values() for mistake in gallery.worst]
    pictures = iter(pictures_of(shown, truth, evaluation.results[0].value_range))
    page = templates.get_template("page.html").render(
        mark=_MARK,
        title=title,
        source=truth.source.resolve().name,
        truth=truth,
        metric=evaluation.metric,
        notes=evaluation.scores.notes,
        findings=findings,
        table=table,
        total=total_line(table, findings),
        lines=lines,
        many=many,
        charted=charted,
        matrix=Matrix.of(findings),
        pictures={k: list(islice(pictures, len(g.worst))) for k, g in findings.galleries.items()},
    )
    with text_output(path) as stream:
        stream.write(page)
