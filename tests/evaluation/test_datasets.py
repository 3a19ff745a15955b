import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from gpudetect.evaluation.datasets import LabelError, load_dataset, load_results
from tests.io.pictures import box

QUADS = [box(10, 20, 50, 30), box(100, 40, 180, 90)]
TEXTS = ["1,000 café", "###"]

TAGSET = """<?xml version="1.0" encoding="UTF-8"?>
<tagset><image><imageName>photos/a.png</imageName><taggedRectangles>
<taggedRectangle x="10.0" y="20" width="40" height="10"><tag>1,000 café</tag></taggedRectangle>
<taggedRectangle x="100" y="40" width="80" height="50"><tag>###</tag></taggedRectangle>
</taggedRectangles></image></tagset>
"""
VOC = """<annotation><filename>renamed.png</filename>
<object><name>1,000 café</name><difficult>0</difficult>
<bndbox><xmin>10</xmin><ymin>20</ymin><xmax>50.0</xmax><ymax>30</ymax></bndbox></object>
<object><name>###</name>
<bndbox><xmin>100</xmin><ymin>40</ymin><xmax>180</xmax><ymax>90</ymax></bndbox></object>
</annotation>
"""
COCO = {
    "images": [{"id": 7, "file_name": "a.png"}],
    "annotations": [
        {"image_id": 7, "bbox": [10, 20, 40, 10], "segmentation": [], "text": TEXTS[0]},
        {"image_id": 7, "segmentation": [np.ravel(QUADS[1]).tolist()], "text": "###"},
    ],
}
PADDLE = [{"transcription": text, "points": quad} for text, quad in zip(TEXTS, QUADS, strict=True)]
CVAT = """<?xml version="1.0" encoding="utf-8"?>
<annotations><version>1.1</version>
<image id="0" name="a.png" width="200" height="100">
<box label="text" xtl="10.00" ytl="20.00" xbr="50.00" ybr="30.00">
<attribute name="text">1,000 café</attribute></box>
<polygon label="###" points="100.00,40.00;180.00,40.00;180.00,90.00;100.00,90.00"></polygon>
<tag label="daylight"></tag>
</image></annotations>
"""
LABELME = {
    "shapes": [
        {"label": TEXTS[0], "points": [[50, 20], [10, 30]], "shape_type": "rectangle"},
        {"label": "text", "description": "###", "points": QUADS[1], "shape_type": "polygon"},
    ],
    "imagePath": "..\\photos\\a.png",
    "imageHeight": 100,
    "imageWidth": 200,
}


def studio_task(*regions, image="/data/upload/3/0a1b2c3d-a.png"):
    """A task of Label Studio, whose result has a part for each (id, value) pair."""
    size = {"original_width": 200, "original_height": 100}
    result = [size | {"id": key, "from_name": "x", "value": value} for key, value in regions]
    return {"data": {"ocr": image}, "annotations": [{"result": result, "was_cancelled": False}]}


STUDIO_BOX = {"x": 5, "y": 20, "width": 20, "height": 10, "rotation": 0}
STUDIO = studio_task(
    ("p", STUDIO_BOX),
    ("p", STUDIO_BOX | {"labels": ["Text"]}),
    ("q", {"points": [[50, 40], [90, 40], [90, 90], [50, 90]], "polygonlabels": ["###"]}),
    ("p", STUDIO_BOX | {"text": [TEXTS[0]]}),
    ("r", {"choices": ["daylight"]}),
)
FORMS = {
    "cvat": ("annotations.xml", CVAT),
    "labelme": ("labels/a.json", json.dumps(LABELME, indent=1)),
    "label studio": ("project-3.json", json.dumps([STUDIO], indent=1)),
    "quoted fields": (
        "gt_a.txt",
        (
            '"10","20","50","20","50","30","10","30","1,000 café"\n'
            '"100","40","180","40","180","90","100","90","###"\n'
        ),
    ),
    "quoted rows": (
        "gt_a.txt",
        '"10,20,50,20,50,30,10,30,""1,000 café"""\n"100,40,180,40,180,90,100,90,###",,\n',
    ),
    "icdar 2015": (
        "gt/gt_a.txt",
        "10,20,50,20,50,30,10,30,1,000 café\n100,40,180,40,180,90,100,90,###\n",
    ),
    "icdar 2013 test": ("gt_a.txt", '10, 20, 50, 30, "1,000 café"\n100, 40, 180, 90, "###"\n'),
    "icdar 2013 training": ("photos/a.txt", '10 20 50 30 "1,000 café"\n100 40 180 90 "###"\n'),
    "icdar 2003": ("words.xml", TAGSET),
    "voc": ("Annotations/a.xml", VOC),
    "coco": ("annotations/all.json", json.dumps(COCO, indent=1, ensure_ascii=False)),
    "paddle": ("photos/Label.txt", f"D:\\work\\photos\\a.png\t{json.dumps(PADDLE)}\n"),
}
SAVED = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank lines": lambda text: text.replace("\n", "\n \n\n"),
}


def dataset(folder, labels, images=("photos/a.png",)):
    for name in (*images, *labels):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name in images:
        Image.new("L", (200, 100)).save(folder / name)
    for name, text in labels.items():
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_sample(tmp_path, form, saved):
    name, text = FORMS[form]
    strays = {"README.txt": "Photos", "._gt_a.txt": b"\xff", "meta.json": "{}", "x.xml": "<x/>"}
    dataset(tmp_path, {name: SAVED[saved](text)} | strays)
    for path in (tmp_path, tmp_path / name):
        (sample,) = load_dataset(path)
        assert sample.image == tmp_path / "photos" / "a.png"
        assert (sample.quads.dtype, sample.quads.tolist()) == (np.float32, QUADS)
        assert (sample.texts, sample.ignore.tolist()) == (TEXTS, [False, True])


def test_yolo_boxes_polygons_and_backgrounds(tmp_path):
    labels = {
        "labels/train/a.txt": "0 0.15 0.25 0.2 0.1\n",
        "labels/val/a.txt": "3 0.5 0.4 0.9 0.4 0.9 0.9 0.5 0.9\n",
        "labels/classes.txt": "text\n",
    }
    images = "images/train/a.png", "images/train/bare.png", "images/val/a.png"
    train, bare, val = load_dataset(dataset(tmp_path, labels, images))
    np.testing.assert_allclose([*train.quads, *val.quads], QUADS, atol=1e-4)
    assert bare.quads.shape == (0, 4, 2)


def test_yolo_is_relative_to_the_upright_image(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (100, 200)).save(tmp_path / "a.jpg", exif=exif)
    (sample,) = load_dataset(dataset(tmp_path, {"a.txt": "0 0.15 0.25 0.2 0.1"}, ()))
    np.testing.assert_allclose(sample.quads, QUADS[:1], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.xml", VOC.replace("<difficult>0", "<difficult>1")),
        ("a.json", json.dumps(COCO).replace('"segmentation": []', '"iscrowd": 1')),
        ("Label.txt", "a.png\t" + json.dumps([PADDLE[0] | {"difficult": True}, PADDLE[1]])),
        ("a.txt", "1,1,9,1,9,9,1,9,Latin,###\n1,1,9,1,9,9,1,9,###,,"),
        ("a.json", json.dumps(LABELME).replace(json.dumps(TEXTS[0]), json.dumps("### "))),
    ],
)
def test_each_forms_own_dont_care_mark(tmp_path, name, text):
    assert load_dataset(dataset(tmp_path, {name: text}))[0].ignore.tolist() == [True, True]


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [0, 3, 2, 1], [0, 1, 3, 2], [0, 2, 1, 3]])
def test_corners_come_out_clockwise(tmp_path, order):
    row = ",".join(map(str, np.ravel(np.array(QUADS[0])[order])))
    assert load_dataset(dataset(tmp_path, {"a.txt": row}))[0].quads.tolist() == QUADS[:1]


def test_a_longer_polygon_becomes_its_tightest_rectangle(tmp_path):
    points = [[10, 20], [30, 22], [50, 20], [50, 30], [30, 28], [10, 30]]
    dataset(tmp_path, {"Label.txt": "a.png\t" + json.dumps([{"points": points}])})
    np.testing.assert_allclose(load_dataset(tmp_path)[0].quads, QUADS[:1], atol=1e-3)


def test_natural_order_and_images_without_labels(tmp_path, caplog):
    images = "img_10.png", "img_2.PNG", "img_3.png"
    samples = load_dataset(dataset(tmp_path, {"gt_img_10.txt": "", "gt_img_2.txt": ""}, images))
    assert [sample.image.name for sample in samples] == ["img_2.PNG", "img_10.png"]
    assert "left out 1 images" in caplog.text


def test_the_same_boxes_twice_keep_their_text(tmp_path):
    bare = TAGSET.replace("<tag>1,000 café</tag>", "").replace("<tag>###</tag>", "")
    dataset(tmp_path, {"locations.xml": bare, "words.xml": TAGSET})
    assert load_dataset(tmp_path)[0].texts == TEXTS


GOOD = "1,1,9,1,9,9,1,9,ok\n"


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"gt_a.txt": GOOD + "\n1,1,9,1,9,9,1,short"}, r"gt_a\.txt:3: expected 8 coordinates"),
        ({"gt_a.txt": "1,1,9,1,9,9,1,short"}, r"gt_a\.txt:1: expected 8"),
        ({"gt_a.txt": "1,5;2,5;9,5;8,5;word"}, r"gt_a\.txt:1: expected 4 or 8"),
        ({"gt_a.txt": GOOD + "1,1,9,1,9,9,1,1e999,x"}, r"gt_a\.txt:2: a coordinate"),
        ({"gt_a.txt": "50 20 10 30 word"}, r"gt_a\.txt:1: .*negative size"),
        ({"gt_a.txt": GOOD.encode("utf-16")}, r"gt_a\.txt: not UTF-8"),
        ({"a.txt": "0 .5 .5 .1 .1\n0 50 50 10 10"}, r"a\.txt:2: .*from 0 to 1"),
        ({"a.xml": VOC.replace("<xmin>100</xmin>", "")}, r"a\.xml:4: .*xmin.* is missing"),
        ({"a.xml": VOC[:-5]}, r"a\.xml:6: bad XML"),
        ({"w.xml": TAGSET.replace('y="40"', 'y="forty"')}, r"w\.xml:4: .*forty"),
        ({"c.json": '{\n"images": ['}, r"c\.json:2: bad JSON"),
        ({"c.json": json.dumps(COCO | {"images": []})}, r"c\.json: annotation 1: no image has"),
        ({"Label.txt": "a.png\t[]\nb.png\t[{]"}, r"Label\.txt:2: bad JSON"),
        ({"gt_b.txt": GOOD}, "found no image named b"),
        ({"gt_a.txt": GOOD, "a.xml": VOC}, "different boxes"),
        ({}, "found no labelled images"),
    ],
)
def test_bad_labels_are_named(tmp_path, labels, message):
    with pytest.raises(LabelError, match=message):
        load_dataset(dataset(tmp_path, labels))


def test_labels_that_fit_two_images_are_refused(tmp_path):
    with pytest.raises(LabelError, match=r"could be .*a\.jpg or .*a\.png"):
        load_dataset(dataset(tmp_path, {"gt_a.txt": GOOD}, ["a.jpg", "a.png"]))


def test_results_with_confidences_and_as_a_coco_list(tmp_path):
    listed = [{"image_id": 7, "category_id": 1, "bbox": [10, 20, 40, 10], "score": 0.75}]
    results = {"out/res_a.txt": "10,20,50,20,50,30,10,30,0.75", "out.json": json.dumps(listed)}
    samples = load_dataset(dataset(tmp_path, {"all.json": json.dumps(COCO)} | results))
    for name in ("out", "out.json"):
        (found,) = load_results(tmp_path / name, samples)
        assert (found.quads.tolist(), found.scores.tolist()) == (QUADS[:1], [0.75])


@settings(deadline=None)
@given(
    rows=st.lists(
        st.tuples(
            st.tuples(*[st.integers(-40, 8000).map(lambda n: n / 4)] * 2),
            st.text(st.characters(exclude_categories=["Cc", "Cs"])).map(str.strip),
        ),
        max_size=5,
    ),
    separator=st.sampled_from([",", ", ", " ", "\t", ";"]),
    corners=st.sampled_from([[0, 1, 2, 3], [0, 2]]),
    saved=st.sampled_from(list(SAVED)),
)
def test_any_icdar_rows_are_read_as_written(rows, separator, corners, saved):
    quads = np.array([box(x, y, x + 30, y + 12.5) for (x, y), _ in rows]).reshape(-1, 4, 2)
    texts = [text for _, text in rows]
    quoted = ['"' + text.replace('"', '\\"') + '"' for text in texts]
    lines = [
        separator.join([*map(str, quad[corners].ravel()), text]) + "\n"
        for quad, text in zip(quads, quoted, strict=True)
    ]
    with tempfile.TemporaryDirectory() as folder:
        (sample,) = load_dataset(dataset(Path(folder), {"a.txt": SAVED[saved]("".join(lines))}))
    assert (sample.quads.tolist(), sample.texts) == (quads.tolist(), texts)


@settings(deadline=None, max_examples=200)
@given(
    form=st.sampled_from(list(FORMS)),
    place=st.floats(0, 1),
    cut=st.integers(0, 9),
    noise=st.text(max_size=3),
)
def test_damaged_labels_give_sound_boxes_or_a_label_error(form, place, cut, noise):
    name, text = FORMS[form]
    start = int(place * len(text))
    with tempfile.TemporaryDirectory() as folder:
        try:
            samples = load_dataset(
                dataset(Path(folder), {name: text[:start] + noise + text[start + cut :]})
            )
        except LabelError:
            return
    assert all(np.isfinite(s.quads).all() and len(s.quads) == len(s.texts) for s in samples)


def test_a_public_data_set(shared_data):
    samples = load_dataset(shared_data / "dev" / "icdar2003")
    assert len(samples) == 129
    assert (samples[0].texts[0], samples[0].quads[0].tolist()) == ("ARE", box(513, 89, 667, 164))
