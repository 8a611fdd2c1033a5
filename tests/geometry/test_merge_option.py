"""`merge` on every detector, with ones that answer from a list."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch

from sppnet import Detector, InputError
from sppnet.geometry.suppression import Scored

IMAGE = np.zeros((80, 80, 3), np.uint8)
BOX, TALLER, LONE = [0, 0, 10, 10], [0, 0, 10, 13], [50, 50, 60, 60]


@dataclass(eq=False, kw_only=True)
class Listed(Detector):
    overlap = 0.5
    quorum = 1.0
    options = ("rows",)

    rows: list

    def boxes_in(self, image):
        table = torch.tensor(self.rows)
        return [Scored(table[:, :4], table[:, 4], table[:, 5].long())]

    stored = restore = None


def listed(classes, *rows):
    unused = {"value_range": None, "learnt_from": frozenset(), "threshold": 0.5}
    return Listed(classes=classes, class_ids=classes, rows=list(rows), **unused)


def test_merge_goes_with_a_detectors_own_options():
    model = listed(("a",), [*LONE, 0.5, 0])
    rows = [[*BOX, 0.6, 0], [*TALLER, 0.3, 0], [*LONE, 0.65, 0]]
    assert model.using(rows=rows).predict(IMAGE).boxes.tolist() == [LONE, BOX]
    accumulating = model.using(merge="accumulate", rows=rows)
    np.testing.assert_allclose(accumulating.predict(IMAGE, 0).boxes, [[0, 0, 10, 11], LONE])
    assert (model.merge, accumulating.using().merge) == ("nms", "accumulate")
    with pytest.raises(InputError, match="merge 'vote': choose from nms, accumulate"):
        model.using(merge="vote")


def test_a_union_averages_over_the_members_that_know_a_class():
    first = listed(("a",), [*BOX, 0.8, 0], [*LONE, 0.9, 0])
    second = listed(("b", "a"), [*BOX, 0.6, 1], [*BOX, 0.5, 0])
    union = first.combined_with([second])
    assert union.predict(IMAGE, 0).scores.tolist() == pytest.approx([0.9, 0.8, 0.5])
    members = [model.using(merge="accumulate") for model in (first, second)]
    for model in union.using(merge="accumulate"), members[0].combined_with(members[1:]):
        found = model.predict(IMAGE, 0)
        assert found.labels.tolist() == ["a", "b", "a"]
        assert found.scores == pytest.approx(np.tanh(1) * np.array([0.7, 0.5, 0.45]))
