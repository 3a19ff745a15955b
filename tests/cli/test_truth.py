"""``detect --truth``, scored by pycocotools."""

import json
import shutil
from pathlib import Path

import pytest


@pytest.fixture
def truth(run, shop_sign):
    """Writes truth.json: the sign as day2/a.png, and a blank of the same name before it."""
    for folder, name in ("day1", "blank.png"), ("day2", "sign.png"):
        Path("in", folder).mkdir(parents=True)
        shutil.copy(name, f"in/{folder}/a.png")
    left, top, right, bottom = shop_sign[1].tolist()
    box = {"bbox": [left, top, right - left, bottom - top], "area": 1000, "iscrowd": 0}

    def save(categories=("objects", "sign"), used=(6,), width=320):
        images = [
            {"id": 907, "file_name": "day2\\a.png", "width": width, "height": 80},
            {"id": 0, "file_name": "day1/a.png", "width": 64, "height": 48},
        ]
        data = {
            "images": images,
            "categories": [{"id": n, "name": name} for n, name in enumerate(categories, 5)],
            "annotations": [{"id": n, "image_id": 907, "category_id": n, **box} for n in used],
        }
        Path("truth.json").write_text(json.dumps(data), "utf-8")

    return save


def ids(result):
    return [(box["image_id"], box["category_id"]) for box in json.loads(result.stdout)]


def test_pycocotools_scores_the_results(run, truth):
    coco = pytest.importorskip("pycocotools.coco")
    cocoeval = pytest.importorskip("pycocotools.cocoeval")
    truth()
    run("detect in --format coco --truth truth.json --output results.json")
    expected = coco.COCO("truth.json")
    scorer = cocoeval.COCOeval(expected, expected.loadRes("results.json"), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    assert scorer.stats[1] == pytest.approx(1)  # Average precision at an IoU of 0.5.


def test_the_category_is_text_or_the_one_named_and_is_never_guessed(run, truth):
    line = "detect in -f coco --truth truth.json"
    truth(("car", "Text"), used=(5, 6))
    assert ids(run(line)) == [(907, 6)]
    truth(("plate", "car"), used=(5, 6))
    assert "--category, one of: plate, car" in run(line, status=2).stderr
    assert ids(run(f"{line} --category plate")) == [(907, 5)]


def test_an_image_that_is_not_the_truth_s_is_reported_and_gets_no_id(run, truth):
    truth()
    shutil.copytree("in/day2", "in/day3")
    result = run("detect sign.png in/day2 in/day3 -f coco --truth truth.json", status=1)
    assert ids(result) == [(907, 6)]
    assert result.stderr.count("is not in truth.json") == 2
    truth(width=640)
    result = run("detect in/day2 -f coco --truth truth.json", status=1)
    assert ids(result) == []
    assert "is 320x80, and 640x80 in truth.json" in result.stderr


def test_a_name_that_fits_two_inputs_is_given_to_neither(run, truth):
    truth()
    shutil.copytree("in", "copy")
    assert ids(run("detect in/day2 copy/day2 -f coco --truth truth.json", status=1)) == []


def test_the_truth_is_not_overwritten(run, truth):
    truth()
    assert "is an input" in run("detect in -f coco --truth truth.json -o truth.json", 2).stderr
