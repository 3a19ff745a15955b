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
from gpudetect.io.errors import OutputError
from gpudetect.io.outputs import Outputs
from gpudetect.writers import Failure, Result, write
from tests.io.pictures import box, detections
from tests.io.test_paths import file_size_limit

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


def test_paddle(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [line.split("\t") for line in written("paddle").splitlines()]
    assert [name for name, _ in rows] == [f"{tmp_path.name}/a.png", f"{tmp_path.name}/c.tif"]
    tilted = {"transcription": "", "points": TILTED, "difficult": False, "score": 0.25}
    assert (json.loads(rows[0][1])[1], json.loads(rows[1][1])) == (tilted, [])


def paddle_names(sources, folder):
    results = [Result(source, Path("a"), FOUND) for source in sources]
    write(results, "paddle", folder / "Label.txt", Outputs(), sources=sources)
    return [row.split("\t")[0] for row in (folder / "Label.txt").read_text().splitlines()]


def test_paddle_names_an_image_as_ppocrlabel_does_however_its_path_was_given(tmp_path, monkeypatch):
    (tmp_path / "photos").mkdir()
    monkeypatch.chdir(tmp_path / "photos")
    spellings = ["a.png", "./a.png", "../photos/a.png", f"{tmp_path}/photos/a.png", "x/../a.png"]
    names = paddle_names([*spellings, "2024/day1/a.png", "http://127.0.0.1/b/a.png"], tmp_path)
    assert names == ["photos/a.png"] * 5 + ["day1/a.png", "http://127.0.0.1/b/a.png"]


def test_paddle_gives_no_image_the_row_of_another(tmp_path):
    sources = ["/day1/cam/a.png", "/day2/cam/a.png", "/day2/cam/b.png"]
    assert paddle_names(sources, tmp_path) == [*sources[:2], "cam/b.png"]


def count_in(form, text):
    """The number of pictures in a file of FOUND results. It fails unless the file is whole."""
    assert text.endswith("\n")
    if form == "coco":
        data = json.loads(text)
        assert [box["id"] for box in data["annotations"]] == [
            *range(1, 2 * len(data["images"]) + 1)
        ]
        return len(data["images"])
    if form == "hocr":
        return len(ET.fromstring(text).find("{*}body"))
    if form == "csv":
        return len([float(row["y4"]) for row in csv.DictReader(text.splitlines())]) / 2
    return len([json.loads(row.rpartition("\t")[2]) for row in text.splitlines()])


ONE_FILE = "jsonl", "coco", "csv", "hocr", "paddle"


@pytest.mark.parametrize("form", ONE_FILE)
def test_a_live_file_is_whole_under_its_own_name_after_each_result(tmp_path, form):
    path = tmp_path / "out"
    path.write_text("an earlier, longer run" * 1000)

    def results():
        assert path.read_text().startswith("an earlier")
        for number in range(1, 4):
            yield OUTCOMES[0]
            assert count_in(form, path.read_text()) == number

    write(results(), form, path, Outputs(live=True))
    assert path.read_bytes().decode() == written(form, OUTCOMES[:1] * 3)


def test_a_long_live_coco_file_is_at_most_a_hundredth_behind(tmp_path):
    def results():
        yield from OUTCOMES[:1] * 1000
        assert count_in("coco", (tmp_path / "out").read_text()) >= 990

    write(results(), "coco", tmp_path / "out", Outputs(live=True))
    assert count_in("coco", (tmp_path / "out").read_text()) == 1000


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("form", ONE_FILE)
def test_a_file_that_runs_out_of_room_keeps_every_result_that_fits(tmp_path, form, live):
    fits = written(form, OUTCOMES[:1] * 7).encode()
    with pytest.raises(OutputError, match="out: File too large"), file_size_limit(len(fits) + 20):
        write(OUTCOMES[:1] * 20, form, tmp_path / "out", Outputs(live=live))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [fits]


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
