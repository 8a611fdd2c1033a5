"""One module per label format. Each has `find(path, files)`, which lists the sources it sees."""

from sppnet.data.formats import coco, csv_labels, cvat, labelme, voc, yolo

# In order of preference, for a folder that holds the same split in several formats.
FINDERS = (coco.find, voc.find, yolo.find)
# Tried only where neither those nor class folders fit, since such files also lie among other sets.
OTHER_FINDERS = (labelme.find, cvat.find, csv_labels.find)
