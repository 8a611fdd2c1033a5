"""How much labels may hold. Each limit is far above real sets."""

from pathlib import Path

from sppnet.errors import InputError

SET_FILE_BYTES = 2 * 10**9  # COCO's own training file has 0.45 GB
IMAGE_FILE_BYTES = 256 * 10**6  # the labels of one image, in which LabelMe embeds the image
YAML_BYTES = 2 * 10**6  # with its aliases written out
SET_BOXES = 10_000_000
IMAGE_BOXES = 1_000_000


def check_boxes(count: int, most: int, where: Path) -> None:
    if count > most:
        raise InputError(f"{where}: has {count:,} boxes, and the limit is {most:,}")


def check_bytes(count: int, most: int, where: Path) -> None:
    if count > most:
        size = f"{count / 1e6:,.1f} MB"
        raise InputError(f"{where}: has {size} of labels, and the limit is {most // 10**6:,} MB")
