from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from sppnet.data import Classification, Detections, LabelledImage, LabelSet
from sppnet.metrics import detection_scores
from sppnet.metrics.classification import classification_scores
from sppnet.report import Evaluation


class Maker:
    """Evaluations from plain lists. Every image is one grey file, unless a test gives another."""

    def __init__(self, folder):
        self.path = folder / "<i>a&b 图.png"
        Image.new("RGB", (200, 100), "grey").save(self.path)

    def truth(self, classes, images, **more):
        """Objects are (name, box), or (name, box, "difficult" or "crowd")."""
        size, labelled = Image.open(self.path).size, []
        for objects in images:
            boxes = np.float32([one[1] for one in objects]).reshape(-1, 4)
            labels = np.array([classes.index(one[0]) for one in objects], int)
            ignored = np.array([len(one) > 2 for one in objects], bool)
            crowd = np.array([one[-1] == "crowd" for one in objects], bool)
            labelled.append(LabelledImage(self.path, *size, boxes, labels, ignored, crowd, 0))
        ids = tuple(range(len(classes)))
        return LabelSet(tuple(labelled), tuple(classes), ids, "COCO", self.path.parent, **more)

    def boxes(self, classes, images, found, metric=None, threshold=0.5, **more):
        """What is found is (name, box, score)."""
        truth, results = self.truth(classes, images, **more), []
        for rows in found:
            names, boxes, scores = ([row[column] for row in rows] for column in range(3))
            columns = np.float32(boxes).reshape(-1, 4), np.float32(scores), np.array(names, str)
            results.append(Detections(*columns, tuple(classes), 200, 100, self.path))
        scores = detection_scores(truth, results, metric)
        return Evaluation(scores, truth, results, metric, threshold)

    def classes(self, classes, images, probabilities, multi_label=False, known=None, **more):
        """Each image is a list of names. One that ends in ? is difficult."""
        box, known = (0, 0, 200, 100), tuple(known or classes)
        objects = [
            [(name[:-1], box, "difficult") if name[-1] == "?" else (name, box) for name in names]
            for names in images
        ]
        truth, results = replace(self.truth(classes, objects, **more), boxed=False), []
        for row in np.float32(probabilities):
            order = np.argsort(-row, kind="stable")
            described = known, multi_label, 200, 100, self.path
            results.append(Classification(row[order], np.array(known)[order], *described))
        return Evaluation(classification_scores(truth, results), truth, results, None, 0.5)


@pytest.fixture
def make(tmp_path):
    return Maker(tmp_path)
