"""``detect`` and ``redact`` on video, with the real detector, and the examples of their docs."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from gpudetect import Detector
from tests.cli.conftest import run, shop_sign  # noqa: F401
from tests.cli.test_detect import files, records
from tests.pictures import lettered
from tests.video.clips import read_clip, write_clip
from tests.video.test_encoding import decode, encode, striped

DOCS = Path(__file__).parents[2] / "docs"
PAGE = "".join((DOCS / name).read_text() for name in ("video.md", "redaction.md"))


@pytest.fixture
def cli(run):  # noqa: F811
    """The command line, beside drive.mp4: six frames of a moving sign, of which one is sharp."""
    frames = [lettered((20 + 6 * n, 28, "PARKING"), size=(288, 96))[0] for n in range(6)]
    write_clip("drive.mp4", [f if n == 4 else cv2.blur(f, (3, 3)) for n, f in enumerate(frames)])
    return run


def test_records_tracks_crops_and_the_annotated_video(cli):
    result = cli("detect drive.mp4 --draw drawn --tracks tracks.jsonl --crops crops")
    lines = records(result)
    assert [(line["frame"], line["time"]) for line in lines] == [(n, n / 25) for n in range(6)]
    assert [[box["track"] for box in line["detections"]] for line in lines] == [[0]] * 6
    assert re.fullmatch(r"gpudetect: drive.mp4: 6 frames, [\d.]+ frames/s\n", result.stderr)

    track = json.loads(Path("tracks.jsonl").read_text())
    assert (track["first_time"], track["last_time"], track["frames"], track["frame"]) == (
        0,
        0.2,
        6,
        4,
    )
    assert track["quad"] == lines[4]["detections"][0]["quad"]
    assert [Path(track["crop"])] == list(Path("crops").iterdir())

    times, frames = read_clip("drawn/drive_boxes.mp4")
    assert times == pytest.approx([line["time"] for line in lines])
    for frame in np.array(frames, int):
        assert (frame[..., 1] - frame[..., 0] > 60).sum() > 200
        np.testing.assert_allclose(frame[-8:], 235, atol=4)


def test_other_formats_tell_frames_apart(cli):
    rows = list(
        csv.DictReader(cli("detect sign.png drive.mp4 --stride 3 -f csv").stdout.splitlines())
    )
    places = [(row["frame"], row["time"], row["track"]) for row in rows]
    assert places == [("", "", ""), ("0", "0.0", "0"), ("3", "0.12", "0")]
    coco = json.loads(cli("detect drive.mp4 --stride 3 -f coco").stdout)
    assert [image["frame"] for image in coco["images"]] == [0, 3]
    assert [box["track"] for box in coco["annotations"]] == [0, 0]
    cli("detect drive.mp4 --stride 3 -f icdar -o out --crops out")
    stems = "drive_f000000", "drive_f000003"
    assert files("out") == [f"{s}_0000.png" for s in stems] + [f"res_{s}.txt" for s in stems]


def test_a_damaged_clip_gives_its_frames_an_error_and_whole_files(cli):
    Path("cut.mp4").write_bytes(write_clip(Path("whole.mp4"), 20, g="1").read_bytes()[:-3000])
    *frames, failure, still = records(cli("detect cut.mp4 blank.png --draw drawn", status=1))
    assert f"cut short after {len(frames)} frames" in failure["error"]
    assert 5 < len(frames) == len(read_clip("drawn/cut_boxes.mp4")[0]) < 20
    assert still["source"] == "blank.png"


def test_files_are_finished_when_the_reader_of_the_boxes_goes_away(cli):
    reader, writer = os.pipe()
    os.close(reader)
    line = "-m gpudetect detect drive.mp4 --draw drawn --tracks tracks.jsonl"
    done = subprocess.run([sys.executable, *line.split()], stdout=writer, check=False)
    os.close(writer)
    assert done.returncode == 1
    frames = read_clip("drawn/drive_boxes.mp4")[0]
    assert json.loads(Path("tracks.jsonl").read_text())["frames"] == len(frames)


def test_interlaced_video_is_still_so_when_drawn_or_redacted(cli):
    encode([striped("bff") for _ in range(3)], Path("tv.mkv"))
    cli("detect tv.mkv --draw out")
    cli("redact tv.mkv -o out/tv.mp4")
    for name in "out/tv_boxes.mp4", "out/tv.mp4":
        frames, field_order = decode(name)
        assert [frame.interlaced_frame for frame in frames] == [True] * 3
        assert field_order in (3, 5)  # Bottom field first.


def test_a_region_outside_a_video_is_one_error(cli):
    (failure,) = records(cli("detect drive.mp4 --roi 500 0 600 50", status=1))
    assert "no pixel" in failure["error"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("detect drive.mp4 --stride 0", "stride"),
        ("detect drive.mp4 --tracks drive.mp4", "is an input"),
        ("detect drive.mp4 --tracks a -o ./a", "different files"),
        ("redact drive.mp4 -o drive.mp4", "is an input"),
        ("redact . -o .", "is an input"),
        ("redact . -o sign.png", "a folder is needed"),
        ("redact drive.mp4 -o out.png", "must end in .mp4"),
        ("redact sign.png -o out", "must end in .jpg"),
        ("redact sign.png -o out.png --quality 0", "quality"),
        ("redact sign.png -o out.png --padding -1", "padding"),
        ("redact sign.png -o out.png --threshold 2", "threshold"),
        ("redact rtsp://a:hunter2@127.0.0.1:9/ -o out.mp4", "rtsp://***@127.0.0.1:9/: only files"),
    ],
)
def test_bad_usage_is_one_line_and_writes_nothing(cli, line, message):
    before = {name: Path(name).read_bytes() for name in files(".")}
    (said,) = cli(line, status=2).stderr.splitlines()
    assert message in said
    assert {name: Path(name).read_bytes() for name in files(".")} == before


def test_a_folder_is_mirrored_and_what_fails_is_not_copied(cli):
    Path("in/sub").mkdir(parents=True)
    for name in "sign.png", "drive.mp4":
        shutil.copy(name, "in/sub")
    write_clip("in/old.mpg", 3, codec="mpeg2video")
    Path("in/cut.png").write_bytes(Path("sign.png").read_bytes()[:900])
    Path("in/notes.txt").write_text("RXN 482")
    said = cli("redact in -o in/out", status=1).stderr.splitlines()
    assert "is an input" in cli("redact in -o in/out", status=2).stderr
    assert "neither images nor videos: 1" in said[0]
    assert [line.split(": ")[1] for line in said[1:2]] == ["in/cut.png"]
    assert ["masked" in line for line in said[2:]] == [True] * 3
    assert files("in/out") == ["old.mpg.mp4", "sub/drive.mp4", "sub/sign.png"]
    assert not any(map(len, Detector(backend="numpy").stream("in/out/sub")))


def test_the_examples_of_the_docs(cli):
    Path("photos").mkdir()
    shutil.copy("sign.png", "photos/car.png")
    for name in "front.mp4", "rear.mp4":
        shutil.copy("drive.mp4", name)
    for line in re.findall(r"^gpudetect ([^#\n]*)", PAGE, re.MULTILINE):
        if "://" not in line:
            cli(line)
    names = {}
    exec("".join(re.findall("```python(.*?)```", PAGE, re.DOTALL)), names)
    assert [track.frame for track in names["signs"]] == [4]
    assert np.array_equal(names["hidden"], np.asarray(Image.open("safe/car.png")))
    assert not len(Detector(backend="numpy")(names["hidden"]))


def test_the_plate_of_a_real_clip_keeps_one_id(shared_data):
    results = Detector(backend="numpy").stream(
        shared_data / "media/video/plate.mp4", stride=4, roi=(400, 300, 800, 620)
    )
    ids = [
        found.tracks[np.ptp(found.quads[..., 0], axis=1).argmax()]
        for found in results
        if len(found)
    ]
    assert len(ids) > 30
    assert len(set(ids)) == 1
