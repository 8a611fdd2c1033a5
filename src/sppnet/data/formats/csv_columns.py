"""What the columns of a label table are called."""

import re
from pathlib import PurePath

from sppnet.data.folders import IMAGE_SUFFIXES

# In lower case and without punctuation, the likeliest first.
_NAMES = {
    "image": "filename imagepath imagefile imagefilename filepath imagename imgpath imgname fname "
    "image path file img picture photo imageid imgid id name",
    "class": "classname labelname categoryname class label category classes labels categories tags "
    "tag cls objectname object species breed classindex classid labelid categoryid target type",
    "x0": "xmin x0 x1 minx left bboxx1",
    "y0": "ymin y0 y1 miny top bboxy1",
    "x1": "xmax x2 x1 maxx right bboxx2",
    "y1": "ymax y2 y1 maxy bottom bboxy2",
    "x": "x bboxx boxx",
    "y": "y bboxy boxy",
    "cx": "xcenter xcentre centerx centrex cx xc",
    "cy": "ycenter ycentre centery centrey cy yc",
    "w": "bboxwidth boxwidth bboxw boxw w",
    "h": "bboxheight boxheight bboxh boxh h",
    "width": "imagewidth imgwidth width",
    "height": "imageheight imgheight height",
    "box": "bbox box boxes bboxes boundingbox regionshapeattributes predictionstring",
    "difficult": "difficult ignore",
    "crowd": "iscrowd crowd isgroupof",
    "score": "score confidence conf probability",
    "split": "split set subset partition isvalid",
}
COORDINATES = frozenset({"x0", "y0", "x1", "y1", "x", "y", "cx", "cy", "box"})
_HEADERLESS = {2: ("image", "class"), 6: ("image", "x0", "y0", "x1", "y1", "class")}


def plain(title: str) -> str:
    return re.sub(r"\(.*?\)|\[.*?\]|[\W_]", "", title.lower())


def recognise(cells: list[str]) -> tuple[dict[str, int], bool] | None:
    """The place of each known column, if a table starts at this row, and whether it is a header."""
    if PurePath(cells[0]).suffix.lower() in IMAGE_SUFFIXES:
        order = _HEADERLESS.get(len(cells), ())
        # Where the class is a number too, nothing shows which column it is.
        boxed = re.fullmatch(r"[-\d.,]*", "".join(cells[1:5])) and not cells[-1][:1].isdecimal()
        if len(order) == 2 or (order and boxed):
            return {column: place for place, column in enumerate(order)}, False
        return None
    titles = [plain(cell) for cell in cells]
    columns: dict[str, int] = {}
    for column, names in _NAMES.items():
        places = (titles.index(name) for name in names.split() if name in titles)
        if (place := next((p for p in places if p not in columns.values()), None)) is not None:
            columns[column] = place
    if "class" not in columns and "name" in titles and titles.index("name") != columns["image"]:
        columns["class"] = titles.index("name")
    elif "name" in titles and titles[columns["image"]] == "id":  # which only numbers the rows
        columns["image"] = titles.index("name")
    if "w" not in columns and {"width", "height"} <= set(titles):
        plain_size = {"w": titles.index("width"), "h": titles.index("height")}
        if plain_size["w"] != columns["width"]:  # the image's size has other columns
            columns |= plain_size
    return (columns, True) if "image" in columns and sum(map(bool, cells)) > 1 else None
