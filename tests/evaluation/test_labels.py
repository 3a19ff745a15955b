"""Labels that could be misread: each is read rightly, or refused with its file and the cause."""

import json

import numpy as np
import pytest
import shapely
from PIL import Image
from shapely import affinity

from gpudetect.evaluation.datasets import LabelError, load_dataset, load_results
from tests.evaluation.test_datasets import (
    COCO,
    CVAT,
    GOOD,
    LABELME,
    QUADS,
    STUDIO,
    STUDIO_BOX,
    TAGSET,
    VOC,
    dataset,
    studio_task,
)

UPRIGHT = shapely.box(60, 40, 140, 60)
YOLO_BOX = "0 0.15 0.25 0.2 0.1"
YOLO_QUAD = "0 0.05 0.2 0.25 0.2 0.25 0.3 0.05 0.3"


def one_sample(folder, labels):
    (sample,) = load_dataset(dataset(folder, labels))
    return sample


def assert_same_shape(quad, shape):
    assert shapely.hausdorff_distance(shapely.Polygon(quad), shape) < 0.01


def coco(**annotation):
    return json.dumps(COCO | {"annotations": [{"image_id": 7} | annotation]})


def cvat(shape):
    return f'<annotations><image name="a.png">{shape}</image></annotations>'


def labelme(kind, points):
    return json.dumps(LABELME | {"shapes": [{"label": "x", "shape_type": kind, "points": points}]})


def studio(value):
    return json.dumps([studio_task(("p", value))])


TURNED = {
    "coco": (
        "c.json",
        coco(bbox=[60, 40, 80, 20], segmentation=[], attributes={"rotation": 30.0}),
    ),
    "voc": (
        "a.xml",
        (
            "<annotation><object><name>text</name><bndbox><xmin>60</xmin><ymin>40</ymin>"
            "<xmax>140</xmax><ymax>60</ymax></bndbox><attributes><attribute><name>rotation</name>"
            "<value>30.0</value></attribute></attributes></object></annotation>"
        ),
    ),
    "labelme xml": (
        "a.xml",
        "<annotation><object><name>text</name><type>bounding_box</type><polygon>"
        + "".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x, y in UPRIGHT.exterior.coords[:4])
        + "</polygon><attributes>size=big, rotation=30.0</attributes></object>"
        "<object><deleted>1</deleted></object></annotation>",
    ),
    "cvat box": ("c.xml", cvat('<box xtl="60" ytl="40" xbr="140" ybr="60" rotation="30.00"/>')),
    "cvat ellipse": ("c.xml", cvat('<ellipse cx="100" cy="50" rx="40" ry="10" rotation="30"/>')),
    "label studio ellipse": (
        "s.json",
        studio({"x": 50, "y": 50, "radiusX": 20, "radiusY": 10, "rotation": 30}),
    ),
}


@pytest.mark.parametrize("form", TURNED)
def test_a_rotated_box_turns_clockwise_about_its_centre(tmp_path, form):
    (quad,) = one_sample(tmp_path, dict([TURNED[form]])).quads
    assert_same_shape(quad, affinity.rotate(UPRIGHT, 30))
    assert quad[1, 1] > quad[0, 1]


def test_label_studio_turns_a_box_about_its_first_corner(tmp_path):
    value = {"x": 30, "y": 40, "width": 40, "height": 20, "rotation": 30}
    (quad,) = one_sample(tmp_path, {"s.json": studio(value)}).quads
    assert_same_shape(quad, affinity.rotate(UPRIGHT, 30, origin=(60, 40)))


MASK = {"counts": [], "size": [100, 200]}


@pytest.mark.parametrize(
    ("name", "text", "shape"),
    [
        (
            "c.json",
            coco(bbox=[60, 40, 80, 20], segmentation=MASK, attributes={"rotation": 30}),
            UPRIGHT,
        ),
        ("c.json", coco(bbox=[60, 40, 80, 20], segmentation=[[]]), UPRIGHT),
        ("c.xml", cvat('<mask left="60" top="40" width="80" height="20"/>'), UPRIGHT),
        ("a.json", labelme("circle", [[50, 50], [53, 54]]), shapely.box(45, 45, 55, 55)),
        ("other.json", labelme("rectangle", [[140, 60], [60, 40]]), UPRIGHT),
    ],
)
def test_other_shapes_give_their_boxes(tmp_path, name, text, shape):
    (quad,) = one_sample(tmp_path, {name: text}).quads
    assert_same_shape(quad, shape)


DECLARED = {
    "c.json": json.dumps(
        COCO | {"images": [{"id": 7, "file_name": "a", "width": 200, "height": 100}]}
    ),
    "a.xml": VOC.replace("<o", "<size><width>200</width><height>100</height></size><o", 1),
    "w.xml": TAGSET.replace(
        "<taggedRectangles>", '<resolution x="200" y="100"/><taggedRectangles>'
    ),
    "c.xml": CVAT,
    "a.json": json.dumps(LABELME),
    "s.json": json.dumps([STUDIO]),
}


def turned_photo(folder, stored_size):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", stored_size).save(folder / "a.jpg", exif=exif)


@pytest.mark.parametrize("name", DECLARED)
def test_a_declared_size_must_be_the_upright_images(tmp_path, name):
    dataset(tmp_path, {name: DECLARED[name]}, ())
    turned_photo(tmp_path, (100, 200))
    assert load_dataset(tmp_path)[0].quads.tolist() == QUADS
    turned_photo(tmp_path, (200, 100))
    with pytest.raises(LabelError, match=rf"{name}: .*200x100, but .*a\.jpg is 100x200 .*EXIF"):
        load_dataset(tmp_path)
    Image.new("L", (200, 150)).save(tmp_path / "a.jpg")
    with pytest.raises(LabelError, match=rf"{name}: .*200x100, but .*a\.jpg is 200x150 pixels"):
        load_dataset(tmp_path)


@pytest.mark.parametrize("name", DECLARED)
def test_a_damaged_image_does_not_stop_the_set(tmp_path, name):
    dataset(tmp_path, {name: DECLARED[name], "a.png": "not an image"}, ())
    assert load_dataset(tmp_path)[0].quads.tolist() == QUADS


def test_only_fractions_fit_a_resized_copy(tmp_path):
    Image.new("L", (100, 50)).save(tmp_path / "a.png")
    dataset(tmp_path, DECLARED, ())
    np.testing.assert_allclose(load_dataset(tmp_path / "s.json")[0].quads * 2, QUADS)
    with pytest.raises(LabelError, match="declares the size 200x100"):
        load_dataset(tmp_path / "c.json")


def test_a_size_of_zero_declares_nothing(tmp_path):
    voc = DECLARED["a.xml"].replace("<width>200", "<width>0").replace("<height>100", "<height>0")
    assert one_sample(tmp_path, {"a.xml": voc}).quads.tolist() == QUADS


def test_results_for_another_size_are_refused(tmp_path):
    record = {"source": "a.png", "width": 400, "height": 200, "detections": [{"quad": QUADS[0]}]}
    sample = one_sample(tmp_path, {"gt_a.txt": GOOD, "out.jsonl": json.dumps(record)})
    with pytest.raises(LabelError, match=r"out\.jsonl: declares the size 400x200"):
        load_results(tmp_path / "out.jsonl", [sample])


@pytest.mark.parametrize(
    ("tail", "score"), [("", 1), (" 0.75", 0.75), (" 12", 1), (" 0.75 1", 0.75), (" 0.75 2", 0.75)]
)
@pytest.mark.parametrize(
    "row",
    [
        YOLO_BOX,
        YOLO_QUAD,
        "0 0.05 0.2 0.15 0.2 0.25 0.2 0.25 0.3 0.15 0.3 0.05 0.3",
        YOLO_BOX + " 0.05 0.2 0.25 0.2 0.25 0.3 0.05 0.3",
        YOLO_BOX + " 0.05 0.2 0.9 0.25 0.2 0.8 0.25 0.3 0.9 0.05 0.3 0.7",
        YOLO_BOX + " 0.1 0.22 2 0 0 0 0.2 0.27 2 0.9 0.9 1",
        YOLO_BOX + " 0.1 0.22 1 0.12 0.24 1 0.2 0.27 1",
    ],
)
def test_yolo_shapes_and_poses_with_scores_and_tracks(tmp_path, row, tail, score):
    sample = one_sample(tmp_path, {"a.txt": row + tail})
    (found,) = load_results(tmp_path / "a.txt", [sample])
    np.testing.assert_allclose([*sample.quads, *found.quads], [QUADS[0]] * 2, atol=1e-3)
    assert found.scores.tolist() == [score]


@pytest.mark.parametrize(
    "row", ["0 1 0.15 0.25 0.2 0.1", "0 17 0.15 0.25 0.2 0.1", "0,.15,.25,.2,.1"]
)
def test_yolo_with_a_leading_track_or_commas(tmp_path, row):
    np.testing.assert_allclose(one_sample(tmp_path, {"a.txt": row}).quads, QUADS[:1], atol=1e-3)


@pytest.mark.parametrize("declaration", ["kpt_shape: [3, 2] # points", "kpt_shape:\n- 3\n- 2"])
def test_a_doubtful_pose_needs_its_declaration(tmp_path, declaration):
    dataset(tmp_path, {"labels/a.txt": YOLO_BOX + " 0.16 0.26 0.2 0.22 0.1 0.27"})
    with pytest.raises(LabelError, match=r"a\.txt:1: .*polygon, or a box with key points"):
        load_dataset(tmp_path)
    sample = one_sample(tmp_path, {"data.yaml": f"nc: 1\n{declaration}\n"})
    np.testing.assert_allclose(sample.quads, QUADS[:1], atol=1e-3)


def test_a_doubtful_polygon_can_be_declared_too(tmp_path):
    labels = {"a.txt": "0 0.4 0.4 0.6 0.4 0.6 0.6", "data.yaml": "task: segment"}
    (quad,) = one_sample(tmp_path, labels).quads
    assert shapely.Polygon(quad).buffer(0.01).contains(shapely.MultiPoint([(80, 40), (120, 60)]))
    assert shapely.Polygon(quad).area == pytest.approx(800, abs=0.1)


def test_a_yolo_polygon_may_end_on_the_bottom_edge(tmp_path):
    sample = one_sample(tmp_path, {"a.txt": "0 0.1 0.8 0.3 0.8 0.5 0.8 0.5 1 0.3 1 0.1 1"})
    assert_same_shape(sample.quads[0], shapely.box(20, 80, 100, 100))


@pytest.mark.parametrize("seed", range(20))
def test_polygons_give_their_tightest_rectangle_in_pixels(tmp_path, seed):
    rng = np.random.default_rng(seed)
    x = np.linspace(60, 140, rng.integers(3, 9))
    top = np.column_stack([x, 40 + rng.uniform(0, 0.005) * (x - 100) ** 2])
    band = shapely.Polygon([*top, *(top[::-1] + np.array([0, 15]))])
    band = affinity.rotate(band, rng.uniform(-40, 40))
    points = np.array(band.exterior.coords[:-1])
    text = rng.choice(["word", "2024", "###", ""])
    rows = [
        ",".join([*map(str, points.ravel()), text]),
        "0 " + " ".join(map(str, (points / (200, 100)).ravel())),
    ]
    for row, written in zip(rows, [text, ""], strict=True):
        sample = one_sample(tmp_path, {"a.txt": row})
        assert_same_shape(sample.quads[0], shapely.oriented_envelope(band))
        assert (sample.texts, sample.ignore.tolist()) == ([written], [written == "###"])


def test_ctw1500s_two_forms(tmp_path):
    x = np.linspace(0, 80, 7)
    offsets = np.array([*((each, 0) for each in x), *((each, 20) for each in x[::-1])])
    rows = [
        ",".join(map(str, [60, 40, 140, 60, *offsets.ravel()])),
        ",".join(map(str, [*(offsets + np.array([60, 40])).ravel(), "####OPEN"])),
    ]
    sample = one_sample(tmp_path, {"a.txt": "\n".join(rows)})
    for quad in sample.quads:
        assert_same_shape(quad, UPRIGHT)
    assert sample.texts == ["", "OPEN"]


@pytest.mark.parametrize("text", ["12,50", "1,000", "1,234,567", "3,99 EUR", "0,50", "7,8,9,10"])
def test_numbers_in_a_text_are_not_points(tmp_path, text):
    sample = one_sample(tmp_path, {"a.txt": f"150,80,190,80,190,90,150,90,{text}"})
    assert_same_shape(sample.quads[0], shapely.box(150, 80, 190, 90))
    assert sample.texts == [text]
    assert load_results(tmp_path / "a.txt", [sample])[0].scores.tolist() == [1]


def test_other_rows_or_quotes_settle_a_doubtful_fifth_point(tmp_path):
    row = "10,20,50,20,50,30,10,30,5,25"
    with pytest.raises(LabelError, match=r"a\.txt:1: '5,25' could be the text"):
        one_sample(tmp_path, {"a.txt": row})
    assert one_sample(tmp_path, {"a.txt": GOOD + row}).texts == ["ok", "5,25"]
    assert_same_shape(
        one_sample(tmp_path, {"a.txt": row + ',""'}).quads[0], shapely.box(5, 20, 50, 30)
    )


def test_quotes_inside_a_text_and_a_score_before_it(tmp_path):
    sample = one_sample(tmp_path, {"a.txt": '1,1,9,1,9,9,1,9,"say ""hi"""\n1,1,9,1,9,9,1,9,0.5,hi'})
    assert sample.texts[0] == 'say "hi"'
    assert load_results(tmp_path / "a.txt", [sample])[0].scores.tolist() == [1, 0.5]


@pytest.mark.parametrize("name", ["b (1).txt", "b.txt.txt", "bb.txt", "res_b.txt"])
def test_a_misnamed_yolo_file_does_not_make_its_image_background(tmp_path, name):
    dataset(tmp_path, {"a.txt": YOLO_BOX, name: YOLO_BOX}, ["a.png", "b.png"])
    with pytest.raises(LabelError, match=r"found no image named .*b\.png has no labels") as error:
        load_dataset(tmp_path)
    assert name in str(error.value)


def test_a_spare_label_file_is_only_reported(tmp_path, caplog):
    assert len(one_sample(tmp_path, {"a.txt": YOLO_BOX, "gone.txt": YOLO_BOX}).quads) == 1
    assert "gone.txt: holds boxes" in caplog.text


def test_one_yolo_file_says_nothing_of_other_images(tmp_path):
    dataset(tmp_path, {"a.txt": YOLO_BOX, "b.txt": YOLO_BOX}, ["a.png", "b.png"])
    assert [sample.image.name for sample in load_dataset(tmp_path / "a.txt")] == ["a.png"]


def test_a_yolo_split_without_labels_is_reported(tmp_path, caplog):
    load_dataset(dataset(tmp_path, {"train/a.txt": YOLO_BOX}, ["train/a.png", "test/b.png"]))
    assert "test: no image here has labels" in caplog.text


@pytest.mark.parametrize("prefix", ["res_", "gt_"])
def test_an_images_name_may_start_with_icdars_prefixes(tmp_path, prefix):
    labels = {"a.txt": YOLO_BOX, f"{prefix}a.txt": f"{YOLO_BOX}\n{YOLO_BOX}", f"{prefix}b.xml": VOC}
    samples = load_dataset(dataset(tmp_path, labels, ["a.png", f"{prefix}a.png", f"{prefix}b.png"]))
    assert [len(sample.quads) for sample in samples] == [1, 2, 2]
    assert [len(found.quads) for found in load_results(tmp_path, samples)] == [1, 2, 2]


def test_icdar_results_and_their_drawings_are_not_labels(tmp_path):
    dataset(tmp_path, {"gt_a.txt": GOOD, "res_a.txt": GOOD * 2}, ["a.png", "res_a.png"])
    assert [(s.image.name, len(s.quads)) for s in load_dataset(tmp_path)] == [("a.png", 1)]


@pytest.mark.parametrize(
    "content",
    [
        "",
        '{"a": 1} // a comment',
        '{"a": 1}\n{"a": 2}',
        '{"name": "café"}'.encode("utf-16"),
        "[" * 100_000,
        "null",
        '{"images": 3, "annotations": 5}',
        '{"images": ["a.png"], "annotations": []}',
        '{"shapes": ["round"]}',
        '[{"image_id": 7, "caption": "a sign"}]',
        json.dumps(COCO | {"annotations": [{"image_id": 7, "caption": "a sign"}]}),
        json.dumps([studio_task(("p", {"choices": ["daylight"]}))]),
    ],
    ids=lambda content: str(content[:20]),
)
def test_unrelated_files_do_not_stop_a_set(tmp_path, content):
    labels = {"gt_a.txt": GOOD, "a.json": content, "notes.xml": "<notes>"}
    assert one_sample(tmp_path, labels).texts == ["ok"]


@pytest.mark.parametrize("name", DECLARED)
def test_damaged_labels_are_not_taken_for_an_unrelated_file(tmp_path, name):
    dataset(tmp_path, {"gt_b.txt": GOOD, name: DECLARED[name][:-4]}, ["a.png", "b.png"])
    with pytest.raises(LabelError, match=rf"{name}:\d+: bad (JSON|XML)"):
        load_dataset(tmp_path)


@pytest.mark.parametrize(
    "url",
    [
        "/data/upload/3/0a1b2c3d-caf%C3%A9.png",
        "/data/local-files/?d=photos%2Fcaf%C3%A9.png",
        "https://example.com/café.png?expires=1",
    ],
)
def test_label_studio_finds_its_image_and_the_annotation_that_counts(tmp_path, url):
    task = studio_task(("p", STUDIO_BOX), image=url)
    task["annotations"].append({"result": [], "was_cancelled": True})
    waiting = {"data": {"ocr": "b.png"}, "annotations": [], "predictions": STUDIO["annotations"]}
    dataset(tmp_path, {"s.json": json.dumps([task, waiting])}, ["café.png", "b.png"])
    (sample,) = load_dataset(tmp_path)
    assert (sample.image.name, sample.quads.tolist()) == ("café.png", QUADS[:1])


def test_annotators_who_disagree_need_a_ground_truth(tmp_path):
    task = studio_task(("p", STUDIO_BOX))
    task["annotations"].append({"result": []})
    with pytest.raises(LabelError, match=r"s\.json: labels .*a\.png twice"):
        one_sample(tmp_path, {"s.json": json.dumps([task])})
    task["annotations"][0]["ground_truth"] = True
    assert one_sample(tmp_path, {"s.json": json.dumps([task])}).quads.tolist() == QUADS[:1]


def test_a_cvat_projects_subsets_may_share_names(tmp_path):
    labels = {"c.xml": CVAT.replace('name="a.png"', 'name="a.png" subset="val"')}
    (sample,) = load_dataset(dataset(tmp_path, labels, ["images/train/a.png", "images/val/a.png"]))
    assert sample.image.parent.name == "val"


TWINS = [{"id": 7, "file_name": "a.png"}, {"id": 7, "file_name": "b.png"}]
JSON_MIN = [{"ocr": "a.png", "annotation_id": 1, "bbox": [STUDIO_BOX | {"original_width": 200}]}]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.json", coco(bbox=[1, 1, 9, 9], angle=0.5), "annotation 1: COCO defines no 'angle'"),
        ("c.json", json.dumps(COCO | {"images": TWINS}), "image 2: .*the same id"),
        ("c.xml", cvat('<polyline points="1,1;9,1;9,9"/>'), "1: the shape 'polyline'"),
        ("c.xml", "<annotations><track/></annotations>", "1: .*CVAT for images"),
        ("a.json", labelme("linestrip", QUADS[0]), "shape 1: the shape 'linestrip'"),
        ("a.json", labelme("polygon", [[1, 1, 0]] * 4), "shape 1: a polygon needs"),
        ("s.json", studio({"rle": [1, 2]}), "task 1: .*brush"),
        ("s.json", json.dumps(JSON_MIN), "JSON-MIN"),
        ("a.txt", "0 30 25 40 10", "YOLO in pixels"),
        ("a.txt", YOLO_BOX + " 87.5", "1: expected a score from 0 to 1"),
        ("a.txt", YOLO_BOX + " 10 20 50 20 50 30.5", "1: expected a polygon's coordinates"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_is_named(tmp_path, name, text, message):
    with pytest.raises(LabelError, match=f"{name}:.*{message}"):
        one_sample(tmp_path, {name: text})
