"""One module per label format. Each has `find(path, files)`, which lists the sources it sees."""

from sppnet.data.formats import coco, voc, yolo

# In order of preference, for a folder that holds the same split in several formats.
FINDERS = (coco.find, voc.find, yolo.find)
