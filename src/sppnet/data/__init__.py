"""Images, labels and results, and the files that hold them. Nothing here needs torch."""

from sppnet.data.folders import find_images
from sppnet.data.images import ImageLike, image_size, load_image, measure_value_range
from sppnet.data.labels import LabelledImage, LabelSet
from sppnet.data.reading import read_labels
from sppnet.data.results import Classification, Detections

__all__ = [
    "Classification",
    "Detections",
    "ImageLike",
    "LabelSet",
    "LabelledImage",
    "find_images",
    "image_size",
    "load_image",
    "measure_value_range",
    "read_labels",
]
