"""Boxes from a file and to a file, limits on the search, and the closing summary."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gpudetect import ImageError, redact
from gpudetect.io import load_rgb, read_pages
from tests.io.pictures import box
from tests.pictures import lettered
from tests.video.clips import read_clip, write_clip

FACE = [{"quad": np.asarray(box(10, 10, 30, 30)).tolist()}]


def write_boxes(*records, encoding="utf-8", name="boxes.jsonl"):
    Path(name).write_text("".join(json.dumps(r) + "\r\n\r\n" for r in records), encoding)


def black(image):
    return (load_rgb(image) == 0).all(axis=2)


def test_saved_boxes_give_the_same_picture_again(run):
    run("redact sign.png blank.png -o first --save-boxes boxes.jsonl")
    run("redact sign.png blank.png -o second --boxes boxes.jsonl")
    assert 0.2 < black("first/sign.png").mean() < 1
    assert (black("first/sign.png") != black("second/sign.png")).mean() < 0.001
    records = [json.loads(line) for line in Path("boxes.jsonl").read_text().splitlines()]
    assert [(r["source"], r["width"]) for r in records] == [("sign.png", 320), ("blank.png", 64)]


def test_saved_boxes_give_the_same_video_again(run, shop_sign):
    write_clip("a.mp4", [np.roll(shop_sign[0], n, axis=1) for n in range(4)])
    run("redact a.mp4 -o first.mp4 --save-boxes boxes.jsonl")
    run("redact a.mp4 -o second.mp4 --boxes boxes.jsonl")
    first, second = (np.array(read_clip(name)[1], int) for name in ("first.mp4", "second.mp4"))
    assert (first.max(axis=3) < 20).mean() > 0.2
    assert np.abs(first - second).mean() < 1


def test_the_boxes_of_detect_are_hidden(run):
    run("detect sign.png --output boxes.jsonl")
    run("redact sign.png -o out.png --boxes boxes.jsonl")
    assert json.loads(run("detect out.png").stdout)["detections"] == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_only_the_given_boxes_are_hidden(run, encoding):
    skewed = [{"quad": [[100, 10], [160, 12], [130, 40], [104, 60]], "label": "face"}]
    records = [{"source": "sign.png", "detections": boxes} for boxes in (FACE, skewed)]
    write_boxes(*records, {"source": "other.png", "error": "damaged"}, encoding=encoding)
    run("redact sign.png -o out.png --boxes boxes.jsonl --padding 0")
    hidden = black("out.png")
    assert hidden[10:30, 10:30].all()
    assert hidden[[10, 12, 40, 59], [100, 159, 130, 104]].all()
    assert not hidden[:, 200:].any()


def test_boxes_go_to_their_own_page_or_frame_and_unnumbered_ones_to_all(run):
    pages = [Image.new("RGB", (96, 64), (255, 250 - n, 255)) for n in range(3)]
    pages[0].save("a.tif", append_images=pages[1:])
    write_clip("a.mp4", list(map(np.asarray, pages)))
    stamp = [{"quad": np.asarray(box(70, 50, 80, 56)).tolist()}]
    write_boxes(
        {"source": "a.tif", "page": 2, "detections": FACE},
        {"source": "a.mp4", "frame": 1, "detections": FACE},
        *({"source": name, "detections": stamp} for name in ("a.tif", "a.mp4")),
    )
    run("redact a.tif a.mp4 -o out --boxes boxes.jsonl")
    for pictures in [p.frame.pixels for p in read_pages("out/a.tif")], read_clip("out/a.mp4")[1]:
        assert [picture[20, 20].max() < 30 for picture in pictures] == [False, True, False]
        assert all(picture[53, 75].max() < 30 for picture in pictures)


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        ([{"source": "elsewhere/a.mp4"}], "has no record for it"),
        ([{"source": "a.mp4", "width": 48, "height": 32}], "is 96x64, not 48x32"),
        ([{"source": "a.mp4", "frame": n} for n in (0, 2, 4)], "only one frame in 2"),
        ([{"source": "a.mp4", "frame": 6}], "has 6 frames"),
    ],
)
def test_boxes_that_would_leave_text_in_sight_are_refused(run, records, cause):
    write_clip("a.mp4", 6)
    write_boxes(*(record | {"detections": FACE} for record in records))
    with pytest.raises(ImageError, match=cause):
        redact("a.mp4", "out.mp4", boxes="boxes.jsonl")
    assert not Path("out.mp4").exists()


@pytest.mark.parametrize(
    "line",
    [
        "{",
        "[]",
        '{"source": "sign.png"}',
        '{"source": "sign.png", "detections": [{"quad": [1, 2, 3, 4]}]}',
        '{"source": "sign.png", "detections": [{"quad": [[0, 0], [9, 0], [9, NaN], [0, 9]]}]}',
        '{"source": "sign.png", "page": 0, "detections": []}',
    ],
)
def test_a_bad_line_is_named_before_any_work(run, line):
    Path("boxes.jsonl").write_text(f"\n{line}\n")
    said = run("redact sign.png -o out.png --boxes boxes.jsonl", status=2).stderr
    assert "boxes.jsonl, line 2: not a record of boxes" in said
    assert not Path("out.png").exists()


def test_boxes_are_not_saved_over_another_file_of_the_run(run):
    write_boxes({"source": "sign.png", "detections": FACE})
    for name in "boxes.jsonl", "sign.png", "out.png":
        run(f"redact sign.png -o out.png --boxes boxes.jsonl --save-boxes {name}", status=2)
    assert not Path("out.png").exists()


@pytest.mark.parametrize(
    ("option", "expected"),
    [("--heights 5 25", [1, 0]), ("--heights 35 90", [0, 1]), ("--roi 0 100 400 240", [0, 1])],
)
def test_heights_and_a_region_limit_what_is_hidden(run, option, expected):
    small, large = lettered((30, 30, "No parking"), em=18), lettered((30, 130, "GARAGE"), em=64)
    Image.fromarray(np.minimum(small[0], large[0])).save("two.png")
    run(f"redact two.png -o out.png {option}")
    edges = [np.int32(boxes[0]) for _, boxes in (small, large)]
    assert [black("out.png")[y0:y1, x0:x1].mean() for x0, y0, x1, y1 in edges] == expected


def test_the_summary_gives_the_masked_share_and_names_where_it_is_large(run):
    names, whole = (
        [f"{n}.png" for n in range(4)],
        [{"quad": np.asarray(box(0, 0, 96, 64)).tolist()}],
    )
    for name in names:
        Image.new("L", (96, 64)).save(name)
    write_clip("a.mp4", 50)
    write_boxes(
        *({"source": name, "detections": whole * (name == "2.png")} for name in names),
        *({"source": "a.mp4", "frame": n, "detections": whole * (30 <= n < 41)} for n in range(50)),
    )
    assert run(
        f"redact a.mp4 {' '.join(names)} -o out --boxes boxes.jsonl"
    ).stderr.splitlines() == [
        (
            "gpudetect: a.mp4: masked 22.0% on average and 100.0% at most; "
            "unusually much in 1.2 to 1.6 s (100%)"
        ),
        "gpudetect: masked 25.0% of 4 images on average; unusually much in 2.png (100%)",
    ]
