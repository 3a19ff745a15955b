"""Each format, read back by an outside reader and by ours."""

import csv
import json
import tempfile
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from gpudetect.evaluation.datasets import Sample, load_results
from gpudetect.io.outputs import Outputs
from gpudetect.writers import Failure, Result, write
from tests.io.pictures import box, detections

TILTED = [[100, 40], [140, 70], [134, 78], [94, 48]]
FOUND = detections([box(10, 20, 50.5, 30), TILTED], [0.9, 0.25])
OUTCOMES = [
    Result("a.png", Path("a"), FOUND),
    Failure("b.png", "not an image"),
    Result("c.tif", Path("c_p2"), detections([]), 2),
]
AWKWARD_NAMES = st.text(
    st.characters(exclude_categories=["Cc", "Cs", "Zl", "Zp", "Cn"]), min_size=1
)


def written(form, outcomes=OUTCOMES):
    with tempfile.TemporaryDirectory() as folder:
        write(outcomes, form, Path(folder, "out"), Outputs())
        return Path(folder, "out").read_bytes().decode()


def test_jsonl():
    boxes = [{"quad": box(10, 20, 50.5, 30), "score": 0.9}, {"quad": TILTED, "score": 0.25}]
    assert [json.loads(line) for line in written("jsonl").splitlines()] == [
        {"source": "a.png", "width": 200, "height": 100, "detections": boxes},
        {"source": "b.png", "error": "not an image"},
        {"source": "c.tif", "page": 2, "width": 200, "height": 100, "detections": []},
    ]


def test_icdar(tmp_path):
    write(OUTCOMES, "icdar", tmp_path, Outputs())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "res_a.txt": "10,20,50,20,50,30,10,30\n100,40,140,70,134,78,94,48\n",
        "res_c_p2.txt": "",
    }


def test_coco_by_pycocotools(tmp_path):
    tools = pytest.importorskip("pycocotools.coco")
    write(OUTCOMES, "coco", tmp_path / "out.json", Outputs())
    coco = tools.COCO(tmp_path / "out.json")
    assert [image["file_name"] for image in coco.loadImgs(coco.getImgIds())] == ["a.png", "c.tif"]
    upright, tilted = coco.loadAnns(coco.getAnnIds(imgIds=1, catIds=coco.getCatIds(["text"])))
    assert (upright["bbox"], tilted["bbox"]) == ([10, 20, 40.5, 10], [94, 40, 46, 38])
    assert tilted["area"] == 500
    assert tools.maskUtils.area(coco.annToRLE(tilted)) == pytest.approx(500, abs=10)
    assert len(coco.loadRes([upright, tilted]).anns) == 2


@pytest.mark.filterwarnings("ignore::Warning:supervision")
@pytest.mark.parametrize("form", ["yolo", "yolo-obb"])
def test_yolo_by_supervision(tmp_path, form):
    supervision = pytest.importorskip("supervision")
    Image.new("RGB", (200, 100)).save(tmp_path / "a.png")
    (tmp_path / "data.yaml").write_text("names: [text]")
    write(OUTCOMES, form, tmp_path / "labels", Outputs())
    paths = map(str, (tmp_path, tmp_path / "labels", tmp_path / "data.yaml"))
    _, _, read = supervision.DetectionDataset.from_yolo(*paths, is_obb=form == "yolo-obb")[0]
    np.testing.assert_allclose(read.xyxy, FOUND.xyxy, atol=0.51)


def test_paddle():
    rows = [line.split("\t") for line in written("paddle").splitlines()]
    assert [name for name, _ in rows] == ["a.png", "c.tif"]
    tilted = {"transcription": "", "points": TILTED, "difficult": False, "score": 0.25}
    assert (json.loads(rows[0][1])[1], json.loads(rows[1][1])) == (tilted, [])


def test_csv():
    _, row = csv.DictReader(written("csv").splitlines())
    expected = {"source": "a.png", "width": "200", "score": "0.25", "x2": "140.0", "y4": "48.0"}
    assert {name: row[name] for name in expected} == expected


@given(AWKWARD_NAMES | st.sampled_from(["=1+1.png", "-a.png", "@b.png", "+c.png"]))
def test_a_name_in_csv_is_the_same_path_and_no_formula(name):
    _, row, _ = csv.reader(written("csv", [Result(name, Path("a"), FOUND)]).splitlines())
    assert row[0] in (name, f"./{name}")
    assert row[0][0] not in "=+-@"


def test_hocr_nests_words_in_their_lines():
    words = [box(10, 20, 50, 30), box(60, 18, 90, 30), TILTED]
    found = detections(words, [0.9] * 3, level="word", parents=[0, 0, 1])
    root = ET.fromstring(written("hocr", [Result("a.png", Path("a"), found)]))
    (page,) = root.iterfind(".//*[@class='ocr_page']")
    assert page.get("title") == 'image "a.png"; bbox 0 0 200 100; ppageno 0'
    lines = [(line.get("class"), line.get("title"), len(line)) for line in page]
    assert lines == [("ocr_line", "bbox 10 18 90 30", 2), ("ocr_line", "bbox 94 40 140 78", 1)]
    assert page[1][0].attrib == {
        "class": "ocrx_word",
        "title": "bbox 94 40 140 78; poly 100 40 140 70 134 78 94 48; x_wconf 90",
    }


@given(AWKWARD_NAMES | st.just('"><b>&amp;.png'))
def test_a_name_in_hocr_is_text(name):
    root = ET.fromstring(written("hocr", [Result(name, Path("a"), FOUND)]))
    (page,) = root.find("{*}body")
    quoted = page.get("title").removeprefix("image ").rpartition("; bbox")[0]
    assert json.loads(quoted) == name


@pytest.mark.parametrize("form", ["csv", "hocr", "paddle"])
def test_control_characters_and_undecodable_bytes_in_names_are_escaped(form):
    assert "tx" in written(form, [Result("\tx\udcff\n.png", Path("a"), FOUND)])


@st.composite
def quads(draw):
    x, y = draw(st.floats(40, 160)), draw(st.floats(40, 60))
    along, down = draw(st.floats(3, 30)), draw(st.floats(3, 15))
    turn = np.exp(1j * draw(st.floats(-1.5, 1.5)))
    corners = x + 1j * y + turn * (np.array(box(-along, -down, along, down)) @ [1, 1j])
    return np.stack([corners.real, corners.imag], axis=1)


@pytest.mark.parametrize(
    ("form", "name", "tolerance"),
    [
        ("jsonl", "out.jsonl", 0.006),
        ("coco", "out.json", 0.006),
        ("paddle", "Label.txt", 0.5),
        ("icdar", "out", 0.5),
        ("yolo", "out", 0.001),
        ("yolo-obb", "out", 0.001),
    ],
)
@settings(max_examples=25, deadline=None)
@given(boxes=st.lists(quads(), max_size=4))
def test_what_is_written_is_read_back(form, name, tolerance, boxes):
    found = detections(boxes)
    with tempfile.TemporaryDirectory() as folder:
        image = Path(folder, "a b.png")
        Image.new("L", (200, 100)).save(image)
        write([Result(str(image), Path("a b"), found)], form, Path(folder, name), Outputs())
        (read,) = load_results(Path(folder, name), [Sample(image, None, [], None)])
    expected = detections([box(*xyxy) for xyxy in found.xyxy]) if form == "yolo" else found
    np.testing.assert_allclose(read.quads, expected.quads, atol=tolerance)
    assert (read.scores == (0.5 if "." in name else 1)).all()
