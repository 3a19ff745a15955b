"""Frames that are too costly to search whole. The limits are lowered, so that small ones are."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from gpudetect import Detector
from gpudetect.backend.planes import Frame
from gpudetect.model import shipped_models
from gpudetect.pipeline import cost, splitting
from gpudetect.pipeline.segment import segment
from tests.backend.helpers import sign
from tests.backend.test_models import assert_identical
from tests.emulator import emulated_backend
from tests.pictures import POOR_LIGHT, ious, lettered

LINE = "Northern Line trains depart from platform seven every twenty minutes until midnight"
WORD, WORD_BOX = lettered((12, 10, "Terminal"), size=(120, 44), em=22)


def checkerboard(height, width):
    """With a word on it, at (200, 100)."""
    image = (np.indices((height, width)).sum(axis=0) % 2 * 255).astype(np.uint8)
    image[100:144, 200:320] = WORD[:, :, 0]
    return image


def peak_of(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def whole_and_cut(monkeypatch):
    """Every level of an image, searched whole and then in pieces of at most 512 pixels a side."""

    def search(image, model="scene", **options):
        detector = Detector(model, "numpy", **options)
        whole = detector.levels(image)
        with monkeypatch.context() as patch:
            patch.setattr(cost, "MAX_SIDE", 512)
            return whole, detector.levels(image)

    return search


def assert_same_text(whole, cut, least_iou=0.8, levels=("line", "word")):
    for level in levels:
        overlaps = ious(whole[level].xyxy, cut[level].xyxy)
        assert len(whole[level]) == len(cut[level]) > 0
        assert overlaps.max(axis=1).min() > least_iou
    assert len(cut["char"]) == pytest.approx(len(whole["char"]), rel=0.05)
    for level, parent in (("word", "line"), ("char", "word")):
        own, outer = cut[level].xyxy, cut[parent].xyxy[cut[level].parents]
        centres = (own[:, :2] + own[:, 2:]) / 2
        assert ((centres > outer[:, :2]) & (centres < outer[:, 2:])).all()
    expected, found = whole["line"].mask(), cut["line"].mask()
    assert (expected & found).sum() > 0.9 * (expected | found).sum()


@pytest.mark.parametrize("model", shipped_models())
def test_lines_across_and_along_seams_are_found_whole_and_once(model, whole_and_cut):
    """The seams are at x = 256, 512 and 768, and at y = 256."""
    places = [(20, 30), (33, 140), (47, 242), (61, 370), (75, 500)]
    image, _ = lettered(*[(x, y, LINE) for x, y in places], size=(1100, 560), em=24)
    # The papers' rules cut words by a line's mean gap, which is not the same in a piece of it.
    levels = ("line", "word") if model == "scene" else ("line",)
    assert_same_text(*whole_and_cut(image, model), levels=levels)


@pytest.mark.parametrize("angle", [3, 40, 90, 125])
def test_a_slanted_line_is_joined(angle, whole_and_cut):
    level = Image.fromarray(lettered((20, 20, LINE), size=(1000, 70), em=24)[0])
    whole, cut = whole_and_cut(level.rotate(angle, Image.BICUBIC, True, fillcolor=(235,) * 3))
    assert_same_text(whole, cut, least_iou=0.7)
    np.testing.assert_allclose(cut["line"].quads, whole["line"].quads, atol=5)


def test_a_word_longer_than_the_overlap_stays_one_word(whole_and_cut):
    whole, cut = whole_and_cut(
        lettered((30, 30, "INTERNATIONALISATION"), size=(720, 120), em=52)[0]
    )
    assert len(whole["word"]) == 1
    assert_same_text(whole, cut)


@pytest.mark.parametrize(("heights", "lines"), [(None, 1), ((200, 400), 1), ((10, 100), 0)])
def test_text_taller_than_the_overlap_is_found(heights, lines, whole_and_cut):
    image, box = lettered((60, 130, "HOTEL"), size=(1400, 760), em=400)
    _, cut = whole_and_cut(image, heights=heights)
    assert len(cut["line"]) == lines
    if lines:
        assert ious(cut["line"].xyxy, box) > 0.8
        assert len(cut["char"]) == 5
        assert cut["line"].mask()[image[:, :, 0] < 100].mean() > 0.8


def test_pieces_of_a_dim_frame_get_its_second_exposure(whole_and_cut):
    image = POOR_LIGHT["dim"](lettered((20, 30, LINE), size=(1000, 100), em=24)[0])
    assert_same_text(*whole_and_cut(image))


@pytest.mark.parametrize("model", shipped_models())
def test_threads_on_costly_frames_stay_within_one_budget(model, monkeypatch):
    detector, image = Detector(model, "numpy"), checkerboard(800, 1000)
    expected, unbounded = peak_of(lambda: detector(image))
    monkeypatch.setattr(cost, "MAX_BYTES", 40_000_000)
    detector(image)  # Whatever is compiled or imported for the halves is not to be counted.
    with ThreadPoolExecutor(3) as pool:
        found, peak = peak_of(lambda: list(pool.map(detector, [image] * 3)))
    assert peak < 45e6 < unbounded / 2
    assert ious(expected.xyxy, WORD_BOX + np.array([200, 100] * 2)).max() > 0.3
    for each in found:
        np.testing.assert_allclose(each.quads, expected.quads, atol=1)


@pytest.mark.parametrize("shape", [(1_000_000, 1), (1, 3_000_000)])
def test_a_thin_frame_takes_little_memory(shape):
    detector, image = Detector(backend="numpy"), np.full(shape, 200, np.uint8)
    detector(image[:70_000, :70_000])
    found, peak = peak_of(lambda: detector(image))
    assert len(found) == 0
    assert peak < 20e6


def test_a_costly_frame_gives_the_same_boxes_on_any_backend_and_in_any_batch(backend, monkeypatch):
    monkeypatch.setattr(cost, "MAX_BYTES", 10_000_000)
    joined, join = [], splitting.join_at_seam
    monkeypatch.setattr(splitting, "join_at_seam", lambda *a: joined.append(a[2]) or join(*a))
    images = [sign(), checkerboard(150, 600), sign()]
    together = Detector(backend=backend).batch(images, level="char")
    for found, image in zip(together, images, strict=True):
        assert len(found)
        assert_identical(found, Detector(backend="numpy")(image, level="char"))
    assert joined == [(0, 256, 128)] * 2


def test_a_batch_on_a_gpu_stays_together_if_each_frame_is_cheap_enough(monkeypatch):
    backend, waits = emulated_backend(), []
    stripes = np.tile(np.uint8([0, 0, 255, 255]), (64, 32))
    for limit in (cost.MAX_BYTES, 600_000):
        monkeypatch.setattr(cost, "MAX_BYTES", limit)
        Detector(backend=backend)(stripes)
        backend.cupy.synchronisations = 0
        Detector(backend=backend).batch([stripes] * 8)
        waits.append(backend.cupy.synchronisations)
    assert waits[1] == waits[0] + 1


def test_each_frames_share_of_the_runs_and_regions_is_counted(backend):
    bars = np.tile(np.uint8([0, 0, 255, 255]), (10, 5))
    blank, told = np.zeros((9, 9), np.uint8), []
    frames = list(map(Frame, [blank, bars, blank, bars[:7, :12].copy(), blank]))

    def tell(count):
        told.append((count.total, count.by_frame().tolist()))

    meter = SimpleNamespace(pixels=len, follow=id, runs=tell, regions=tell)
    settings = Detector().model.settings.segment
    backend.run(lambda ops: segment(ops, frames, settings, meter=meter))
    assert told == [(142, [0, 100, 0, 42, 0]), (16, [0, 10, 0, 6, 0])]


def test_a_costly_frame_is_traced_in_the_middle(monkeypatch, caplog):
    monkeypatch.setattr(cost, "MAX_BYTES", 10_000_000)
    image = np.roll(checkerboard(150, 1000), 240, axis=1)
    trace, box = Detector(backend="numpy").trace(image), WORD_BOX + np.array([440, 100] * 2)
    assert "middle 500x150 pixels" in caplog.text
    assert np.flatnonzero(trace.polarity.any(axis=0))[[0, -1]].tolist() == [250, 749]
    quads = trace.stages[-1].kept
    assert ious(np.hstack([quads.min(axis=1), quads.max(axis=1)]), box).max() > 0.5
    assert ious(trace.found["line"].xyxy, box).max() > 0.5
