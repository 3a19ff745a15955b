"""demo, explain, eval and info."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gpudetect.demo import sample
from gpudetect.evaluation.areas import covered_fractions
from gpudetect.model import DEFAULT_MODEL
from gpudetect.viz.drawing import GREEN
from tests.io.pictures import box


@pytest.fixture
def labelled(run, shop_sign):
    """The sign, and a box on the blank image that nothing can find."""
    Path("gt_sign.txt").write_text(",".join(map(str, shop_sign[1])) + ",Books and Maps")
    Path("gt_blank.txt").write_text("5,5,40,20,unseen")
    return run


def test_demo_finds_every_sign_and_saves_a_picture(run):
    record = json.loads(run("demo").stdout)
    pixels, lines = sample()
    found = np.array([each["quad"] for each in record["detections"]])
    assert covered_fractions(np.array([box(*line) for line in lines]), found).min() > 0.7
    picture = np.array(Image.open("gpudetect-demo.png"))
    assert 0.001 < (picture != pixels).any(axis=2).mean() < 0.1


def test_explain_shows_kept_boxes_only_where_there_are_some(run):
    greens = []
    for name in ("blank", "sign"):
        run(f"explain {name}.png --output {name}-stages.png")
        sheet = np.array(Image.open(f"{name}-stages.png"))
        greens.append((sheet == GREEN).all(axis=2).sum())
    assert greens[1] > greens[0] + 2000


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("explain missing.png --output out.png", 1, "missing.png: No such file"),
        ("explain sign.png --output sign.png", 2, "is an input"),
        ("explain sign.png --output out.txt", 2, "must end in .png"),
        ("eval missing", 2, "missing: no such file or folder"),
        ("eval .", 2, "found no labelled images"),
    ],
)
def test_errors_are_one_line(run, line, status, message):
    (said,) = run(line, status).stderr.splitlines()
    assert message in said


def test_eval_reports_metrics_losses_and_pictures(labelled):
    report = json.loads(labelled("eval . --json --output report").stdout)
    assert (report["images"], report["boxes"], report["failed"]) == (2, 2, 0)
    assert list(report["metrics"]["word"]) == ["icdar2003", "deteval", "iou"]
    half = {"precision": 1, "recall": 0.5, "f": pytest.approx(2 / 3)}
    expected = {"iou": half, "coverage": half, "located": 0.5, "boxes_per_image": 0.5}
    assert report["metrics"]["line"] == expected
    assert next(iter(report["alive"])) == "segmentation"
    assert set(report["alive"].values()) == {0.5}
    pictures = sorted(path.name for path in Path("report").iterdir())
    assert pictures == ["precision-recall.png", "worst_01_blank.png"]


def test_eval_prints_tables_and_goes_on_past_a_bad_image(labelled):
    Path("blank.png").write_text("gone")
    result = labelled("eval .", status=1)
    rows = [line.split() for line in result.stdout.splitlines()]
    assert ["coverage", "line", "1.000", "0.500", "0.667"] in rows
    assert "segmentation" in result.stdout
    assert "blank.png: not an image" in result.stderr


def test_eval_scores_saved_results_as_it_scores_its_own(labelled):
    own = json.loads(labelled("eval . --json").stdout)["metrics"]["line"]
    labelled("detect . --output found.jsonl")
    given = json.loads(labelled("eval . --results found.jsonl --json").stdout)["metrics"]["given"]
    assert {name: given[name] for name in own} == own
    strict = json.loads(labelled("eval . --results found.jsonl --threshold 1.1 --json").stdout)
    assert strict["metrics"]["given"]["boxes_per_image"] == 0


def test_info(run):
    facts = json.loads(run("info --json").stdout)
    assert (facts["backend"], facts["why"]) == ("numpy", "GPUDETECT_BACKEND is numpy")
    assert DEFAULT_MODEL in facts["models"]
    assert facts["versions"]["numpy"] == np.__version__
    assert facts["device"] in run("info").stdout


def test_an_unknown_backend_in_the_environment(run, monkeypatch):
    monkeypatch.setenv("GPUDETECT_BACKEND", "metal")
    assert "GPUDETECT_BACKEND must be one of" in run("info", status=2).stderr


def test_detect_loads_only_what_it_needs(run):
    code = """
import sys
from gpudetect.cli import main
try:
    main()
finally:
    print(*sys.modules, file=sys.stderr)
"""
    run("detect sign.png")  # so that the loops are on disk
    line = [sys.executable, "-c", code, "detect", "sign.png"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["detections"]
    heavy = {
        "av",
        "dask",
        "cv2",
        "joblib",
        "scipy.linalg",
        "scipy.ndimage",
        "sklearn",
        "gpudetect.cli.train",
    }
    assert not heavy & set(done.stderr.split())


@pytest.mark.usefixtures("run")
def test_a_terminal_is_told_once_why_the_first_run_is_slow(tmp_path):
    def said():
        line = [sys.executable, "-m", "gpudetect", "binarize", "sign.png", "-o", "ink.png"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        reader, terminal = os.openpty()
        with open(reader, "rb", 0) as screen, open(terminal, "wb") as errors:  # noqa: PTH123
            subprocess.run(
                [*line, "--method", "sauvola"], stderr=errors, env=environment, check=True
            )
            return screen.read(4096).decode()

    assert said().count("compiling") == 1
    assert "compiling" not in said()
