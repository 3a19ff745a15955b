import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gpudetect.threads import core_count, cpu_quota, ordered_map


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def boxes(record):
    quads = np.array([found["quad"] for found in record["detections"]]).reshape(-1, 4, 2)
    return np.hstack([quads.min(axis=1), quads.max(axis=1)])


def files(folder):
    return sorted(p.relative_to(folder).as_posix() for p in Path(folder).rglob("*") if p.is_file())


def test_a_line_for_each_image_and_an_empty_one_without_text(run, shop_sign):
    result = run("detect sign.png blank.png")
    sign, blank = records(result)
    np.testing.assert_allclose(boxes(sign), [shop_sign[1]], atol=6)
    assert blank == {"source": "blank.png", "width": 64, "height": 48, "detections": []}
    assert result.stderr == ""


def test_options_reach_the_detector(run, shop_sign):
    def found(options):
        return boxes(records(run(f"detect sign.png {options}"))[0])

    assert len(found("--level char")) > len(found("--level word")) > len(found(""))
    assert len(found("--heights 60 90")) == len(found("--threshold 1")) == 0
    (part,) = found("--roi 130 0 320 80")
    assert part[0] >= 130
    assert part[2] == pytest.approx(shop_sign[1][2], abs=6)


def test_bad_files_get_one_line_each_and_the_rest_are_done(run):
    Path("cut.png").write_bytes(Path("sign.png").read_bytes()[:900])
    Path("notes.jpg").write_text("hello")
    Path("empty").mkdir()
    bad = ["missing.jpg", "cut.png", "notes.jpg", "empty"]
    result = run(f"detect {' '.join(bad)} sign.png", status=1)
    *failures, sign = records(result)
    assert [set(failure) for failure in failures] == [{"source", "error"}] * 4
    assert [failure["source"] for failure in failures] == bad
    assert result.stderr.splitlines() == [
        f"gpudetect: {f['source']}: {f['error']}" for f in failures
    ]
    assert failures[3]["error"] == "no images in this folder"
    assert sign["detections"]


def test_a_region_outside_one_image_fails_that_image_only(run):
    blank, sign = records(run("detect blank.png sign.png --roi 100 0 320 80", status=1))
    assert "no pixel" in blank["error"]
    assert sign["detections"]


def test_tiff_pages(run, shop_sign):
    Image.new("L", (9, 9)).save("scan.tif", append_images=[Image.fromarray(shop_sign[0])])
    pages = records(run("detect scan.tif --draw out"))
    assert [(page["page"], len(page["detections"])) for page in pages] == [(1, 0), (2, 1)]
    assert files("out") == ["scan_p1_boxes.png", "scan_p2_boxes.png"]


def test_folders_are_mirrored_and_equal_stems_kept_apart(run):
    Path("in/sub").mkdir(parents=True)
    for source, name in [("sign", "a.png"), ("blank", "a.JPG"), ("sign", "sub/a.png")]:
        shutil.copy(f"{source}.png", f"in/{name}")
    for _ in range(2):
        run("detect in --format icdar --output res --draw in/drawn --crops crops")
    assert files("res") == ["res_a.JPG.txt", "res_a.png.txt", "sub/res_a.txt"]
    assert [Path("res", name).read_text().count("\n") for name in files("res")] == [0, 1, 1]
    assert files("in/drawn") == ["a.JPG_boxes.png", "a.png_boxes.png", "sub/a_boxes.png"]
    assert files("crops") == ["a.png_0000.png", "sub/a_0000.png"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--format icdar", "--output FOLDER"),
        ("--output sign.png", "is an input"),
        ("--output .", "Is a directory"),
        ("--draw blank.png", "a folder is needed"),
        ("--output blank.png/out.jsonl", "blank.png is a file"),
        ("--tracks tracks.jsonl --output " + "x" * 256, "name too long"),
        ("--truth blank.png", "--format coco"),
        ("--format coco --truth blank.png", "not a COCO data set"),
        ("--format coco --truth missing.json", "missing.json: No such file"),
        ("--model nothing", "nothing: neither"),
        ("--model blank.png", "not a gpudetect model"),
        ("--threshold 2", "threshold"),
        ("--gamma 0", "gamma"),
        ("--heights 9 3", "heights"),
        ("--roi 9 0 3 5", "--roi"),
    ],
)
def test_bad_usage_is_one_line_and_writes_nothing(run, options, message):
    before = {name: Path(name).read_bytes() for name in files(".")}
    result = run(f"detect sign.png {options}", status=2)
    (line,) = result.stderr.splitlines()
    assert message in line
    assert result.stdout == ""
    assert {name: Path(name).read_bytes() for name in files(".")} == before


def test_a_closed_pipe_ends_quietly(run):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "gpudetect", "detect", *["blank.png"] * 20]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_the_command_line_loads_nothing_heavy_before_it_is_needed():
    code = "import sys, gpudetect.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"av", "cupy", "cv2", "numba", "rich", "scipy", "sklearn"} & set(loaded)


def test_work_overlaps_and_results_keep_their_order():
    second_done = threading.Event()

    def work(item):
        if item == 1:
            second_done.set()
        return item, second_done.wait(30)

    assert list(ordered_map(work, range(40))) == [(item, True) for item in range(40)]


@pytest.mark.parametrize(
    ("contents", "cores"),
    [
        ({}, None),
        ({"cpu.max": "max 100000"}, None),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "5000 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
        ({"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "50000"}, 4),
    ],
)
def test_a_container_s_cpu_quota_limits_the_cores(tmp_path, monkeypatch, contents, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in contents.items():
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr("gpudetect.threads.cpu_quota", lambda: cpu_quota(tmp_path))
    assert core_count() == (cores or 64)


def test_every_sample_format_is_done(run, shared_data):
    pytest.importorskip("pillow_heif")
    Path("formats").symlink_to(shared_data / "media" / "formats")
    done = records(run("detect formats --roi 0 0 300 300"))
    assert {Path(record["source"]).name for record in done} == set(files("formats/"))
