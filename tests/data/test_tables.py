import pytest

from sppnet.data import read_labels
from sppnet.errors import InputError

BOXES = {"a.jpg": [("cat", (10.5, 20, 50, 60)), ("dog", (0, 0, 30, 40))]}
HEADER = "filename,class,xmin,ymin,xmax,ymax\n"
CLEAN = HEADER + "a.jpg,cat,10.5,20,50,60\na.jpg,dog,0,0,30,40\n"
WHOLE = (0, 0, 100, 80)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("10.5", "10,5"),
        "sep=|\n" + CLEAN.replace(",", "|"),
        CLEAN.replace(",", "\t").replace("\n", "\r"),
        "\ufeff" + CLEAN.replace("\n", ",\r\n,,,\r\n\r\n"),
        "Name, and date of export\n\n"
        + CLEAN.replace("filename", "File Name").replace("xmin", "X_Min"),
        CLEAN.replace("10.5", '"10,5"').replace(",cat", ', "cat\0"').replace("50", "\uff150 px"),
        CLEAN.replace("a.jpg,dog", HEADER + "a.jpg,dog"),
        CLEAN.replace("a.jpg", "C:\\photos\\a.jpg"),
        "a.jpg,10.5,20,50,60,cat\na.jpg,0,0,30,40,dog\n",
        ",image_id,x,y,width,height,name\n0,a,10.5,20,39.5,40,cat\n1,a,0,0,30,40,dog\n",
        "image,class,x,y,width,height,image_width,image_height\n"
        "a.jpg,cat,10.5,20,39.5,40,100,80\na.jpg,dog,0,0,30,40,100,80\n",
        "image,class,xmin,ymin,width,height\na.jpg,cat,10.5,20,39.5,40\na.jpg,dog,0,0,30,40\n",
        "id,name,class,x1,y1,x2,y2\n1,a.jpg,cat,10.5,20,50,60\n2,a.jpg,dog,0,0,30,40\n",
        "image,x1,y1,x2,y2,label\na.jpg,10.5,20,50,60,cat\na.jpg,0,0,30,40,dog\n",
        "image,cx,cy,w,h,label\na.jpg,30.25,40,39.5,40,cat\na.jpg,15,20,30,40,dog\n",
        "ImageID,LabelName,XMin,XMax,YMin,YMax\na,cat,.105,.5,.25,.75\na,dog,0,.3,0,.5\n",
        "filename,width,height,class,xmin,ymin,xmax,ymax\n"  # as made from VOC files
        "a.jpg,100,80,cat,11.5,21,50,60\na.jpg,100,80,dog,1,1,30,40\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text, files, contents):
    files.images("a.jpg")
    labels = read_labels(files.text("labels.csv", text).parent)
    assert (contents(labels), labels.notes, labels.boxed) == (BOXES, (), True)


@pytest.mark.parametrize(("other", "x1"), [("2.5", 1200), ('"2,5"', 1.2)])
def test_the_other_numbers_show_what_a_comma_means(other, x1, files):
    files.images("a.png", size=(1300, 9))
    labels = read_labels(files.text("a.csv", HEADER + f'a.png,cat,0,{other},"1,200",9'))
    assert labels.images[0].boxes[0] == pytest.approx([0, 2.5, x1, 9])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + 'a.jpg,cat,1,2,"1,200",9', "line 2: 1,200 could have a decimal comma"),
        (CLEAN.replace("10.5", "10,5"), "line 2: more cells"),
        (CLEAN.replace("a.jpg,dog", ",dog"), "line 3: names no image"),
        (CLEAN.replace("dog", ""), "line 3: a box has no class"),
        ('file,class\na.jpg,"cat\nb.jpg,dog', "after line 1, a cell never ends"),
        (CLEAN.replace("ymax", "down"), "needs the four columns"),
        ('image,label,bbox\na.jpg,cat,"[1, 2, 3, 4]"', "needs the four columns"),
        ("image,age\na.jpg,3", "is `class`"),
        ("a.jpg,7,10,20,50,60", "found no header"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(text, cause, files):
    files.images("a.jpg")
    with pytest.raises(InputError, match=f"labels.csv: .*{cause}"):
        read_labels(files.text("labels.csv", text))


@pytest.mark.parametrize(
    "text",
    [
        "file,class\na.jpg,cat\na.jpg,dog\nb.jpg,dog",
        "a.jpg,cat;dog\nb.jpg,dog",
        'id,labels\na,"cat, dog"\nb,dog',
        "image_name,tags\na,cat dog\nb,dog",
        "filename, cat, dog\na.jpg, 1, 1\nb.jpg, 0, 1",
    ],
)
def test_classes_of_whole_images(text, files, contents):
    files.images("images/a.jpg", "images/b.jpg")
    labels = read_labels(files.text("labels.csv", text))
    assert not labels.boxed
    assert list(contents(labels).values()) == [[("cat", WHOLE), ("dog", WHOLE)], [("dog", WHOLE)]]


def test_numbered_classes_and_the_folder_of_the_same_name(files, contents):
    files.images("large/a.jpg", "small/a.jpg")
    text = CLEAN.replace("class", "class_index").replace("cat", "100.0").replace("dog", "65")
    labels = read_labels(files.text("small.csv", text))
    assert (list(contents(labels)), labels.classes) == (["small/a.jpg"], ("65", "100"))


def test_held_out_rows_are_not_learnt_from(files, contents):
    files.images("a.jpg", "b.jpg", "c.jpg")
    file = files.text("all.csv", "file,class,Set\na.jpg,cat,Train\nb.jpg,cat,train\nc.jpg,cat,test")
    assert list(contents(read_labels(file))) == ["a.jpg", "b.jpg"]
    assert list(contents(read_labels(file, purpose="eval"))) == ["c.jpg"]
    files.text("all.csv", "file,class\na.jpg,cat\nb.jpg,cat")
    files.text("test.csv", "file,class\nb.jpg,cat")
    assert list(contents(read_labels(file))) == ["a.jpg"]


def test_what_may_be_a_slip_is_noted(files):
    files.images("a.jpg")
    for text, note in (
        (CLEAN.replace("class", "Art"), "none of Art is `class`"),
        (CLEAN.replace("min", "a").replace("max", "b"), "none of xa, ya, xb, yb is `xmin`"),
        (CLEAN.replace("dog", "Cat"), "spelt like Cat"),
    ):
        assert note in read_labels(files.text("a.csv", text)).notes[0]


def test_a_table_does_not_displace_other_labels(files):
    files.images("cat/a.jpg", "dog/b.jpg")
    files.text("boxes.csv", CLEAN.replace("a.jpg", "cat/a.jpg"))
    labels = read_labels(files.root)
    assert (labels.format, labels.boxed) == ("class folders", False)
    assert f"give {files.root / 'boxes.csv'}" in labels.notes[0]
    files.voc("cat/a.xml")
    assert read_labels(files.root).format == "VOC"


def test_polygons_are_not_taken_for_boxes(files):
    files.images("a.jpg")
    table = files.text("labels.csv", "image,x1,y1,x2,y2,x3,y3,x4,y4\na.jpg,1,1,9,2,9,9,1,8\n")
    with pytest.raises(InputError, match="holds polygons"):
        read_labels(table)


def test_a_test_table_holds_its_images_out_of_unsplit_voc_labels(files, contents):
    files.images("images/a.jpg", "images/b.jpg")
    files.voc("annotations/a.xml"), files.voc("annotations/b.xml")
    files.text("test_labels.csv", HEADER + "b.jpg,cat,10,20,50,60\n")
    assert list(contents(read_labels(files.root))) == ["images/a.jpg"]
