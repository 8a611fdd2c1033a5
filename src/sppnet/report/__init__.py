"""An evaluation as one self-contained web page."""

from sppnet.report.evaluation import Evaluation
from sppnet.report.page import check_page

__all__ = ["Evaluation", "check_page"]
