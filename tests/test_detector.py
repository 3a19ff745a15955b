"""What every shipped model promises."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes.util import find_library

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from gpudetect import BackendError, Detector
from gpudetect.backend import choose, selection
from gpudetect.demo import sample
from gpudetect.detections import LEVELS
from gpudetect.model import shipped_models
from tests.pictures import ious, lettered

SIGN, SIGN_LINES = lettered(
    (40, 30, "Market Square"), (380, 32, "EXIT"), (90, 140, "ROUTE  25  NORTH")
)


@pytest.fixture(scope="module", params=shipped_models())
def detector(request):
    return Detector(request.param, "numpy")


def test_lines_come_in_reading_order(detector):
    found = detector(SIGN)
    assert len(found) == 3
    assert (ious(found.xyxy, SIGN_LINES).diagonal() > 0.6).all()
    assert ((found.scores >= detector.threshold) & (found.scores <= 1)).all()
    assert (found.quads[:, 0] < found.quads[:, 2]).all()
    assert (found.width, found.height) == (640, 240)


@pytest.mark.parametrize("model", ["scene", "fabrizio"])  # zini drops letters wider than tall
def test_words_and_their_characters_are_counted_right(model):
    found = Detector(model, "numpy").levels(SIGN)
    assert found["word"].parents.tolist() == [0, 0, 1, 2, 2, 2]
    assert np.bincount(found["char"].parents).tolist() == [6, 6, 4, 5, 2, 5]


def test_levels_are_linked(detector):
    found = detector.levels(SIGN)
    assert np.unique(found["word"].parents).tolist() == [0, 1, 2]
    np.testing.assert_array_equal(np.unique(found["char"].parents), found["word"].ids)
    assert found["line"].parents.tolist() == [-1] * 3
    for level, above in (("char", "word"), ("word", "line")):
        parents = found[level].parents
        centres = found[level].quads.mean(axis=1)
        assert shapely.contains_xy(shapely.polygons(found[above].quads[parents]), *centres.T).all()
        assert (np.diff(centres[:, 0])[np.diff(parents) == 0] > 0).all()


def test_the_mask_is_the_ink_of_the_chosen_detections(detector):
    found, ink = detector(SIGN), SIGN[:, :, 0] < 128
    assert (found.mask() & ink).sum() / (found.mask() | ink).sum() > 0.6
    last = found[-1].mask()
    np.testing.assert_array_equal(last[120:], found.mask()[120:])
    assert not last[:120].any()
    np.testing.assert_array_equal(detector(SIGN, level="char").mask(), found.mask())


def test_results_index_like_arrays(detector):
    found = detector(SIGN, level="word")
    wide = found.xyxy[:, 2] - found.xyxy[:, 0] > 100
    assert 0 < wide.sum() < len(found)
    np.testing.assert_array_equal(found[wide].quads, found.quads[wide])
    assert found[[4, 1]].ids.tolist() == [4, 1]
    assert [len(one) for one in found] == [1] * len(found)


def test_bright_text_and_bgr_arrays(detector):
    image = lettered((40, 30, "Market Square"), ink=(255, 230, 40), paper=(20, 40, 160))[0]
    assert ious(detector(image).xyxy, SIGN_LINES[:1]).item() > 0.65
    np.testing.assert_array_equal(
        detector(image[:, :, ::-1], channels="bgr").quads, detector(image).quads
    )


def test_a_region_of_interest_keeps_the_images_coordinates(detector):
    found = detector(SIGN, roi=(64, 96, 9999, 224))
    assert ious(found.xyxy, SIGN_LINES[2:]).item() > 0.65
    assert found.mask().shape == (240, 640)
    assert (SIGN[found.mask(), 0] < 128).mean() > 0.8
    with pytest.raises(ValueError, match="holds no pixel"):
        detector(SIGN, roi=(700, 0, 800, 100))


def test_a_range_of_heights(detector):
    image = np.vstack([SIGN[100:], lettered((20, 20, "BARN"), em=150)[0]])
    tall = [
        np.ptp(Detector(detector.model, heights=h)(image).quads[:, :, 1])
        for h in ((10, 60), (60, 200))
    ]
    assert 25 < tall[0] < 45
    assert 100 < tall[1] < 150


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1), (2, 2, 3), (200, 300, 3)])
def test_no_text_gives_an_empty_result(detector, shape):
    for found in detector.levels(np.full(shape, 90, np.uint8)).values():
        assert (found.quads.shape, found.xyxy.shape) == ((0, 4, 2), (0, 4))
        assert not found.mask().any()


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.integers(0, 600),
    st.integers(0, 200),
    st.integers(1, 300),
    st.integers(1, 120),
    st.integers(0, 90),
)
def test_any_cut_gives_boxes_within_it(detector, x, y, width, height, noise):
    cut = SIGN[y : y + height, x : x + width]
    cut = np.clip(cut + np.random.default_rng(0).normal(0, noise, cut.shape), 0, 255).astype(
        np.uint8
    )
    for found in Detector(detector.model, "numpy", threshold=0).levels(cut).values():
        assert ((found.quads >= 0) & (found.quads <= cut.shape[1::-1])).all()
        assert found.mask().shape == cut.shape[:2]


@pytest.mark.parametrize("level", LEVELS)
def test_a_batch_gives_what_single_calls_do(detector, level):
    images = [SIGN, SIGN[:9, :9], SIGN[100:, :, 0], SIGN[:100]]
    for together, image in zip(detector.batch(images, level=level), images, strict=True):
        alone = detector(image, level=level)
        np.testing.assert_array_equal(together.quads, alone.quads)
        np.testing.assert_array_equal(together.scores, alone.scores)
        np.testing.assert_array_equal(together.parents, alone.parents)
        np.testing.assert_array_equal(together.mask(), alone.mask())


def test_threads_and_pickled_copies_give_the_same_boxes(detector):
    images = [sample()[0], SIGN] * 2
    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(pickle.loads(pickle.dumps(detector)), images))
    for found, image in zip(threaded, images, strict=True):
        np.testing.assert_array_equal(
            pickle.loads(pickle.dumps(found)).quads, detector(image).quads
        )


@pytest.mark.parametrize(
    "option", [{"threshold": 1.5}, {"threshold": np.nan}, {"gamma": 0}, {"heights": (30, 10)}]
)
def test_a_bad_option_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        Detector(**option)


@pytest.mark.parametrize(
    ("library", "node", "cause"),
    [
        ("absent", "absent", "no NVIDIA driver"),
        (find_library("c"), "absent", "CuPy was imported"),
        ("absent", "cupy.py", "CuPy was imported"),
    ],
)
def test_auto_imports_cupy_only_on_a_sign_of_a_driver(
    monkeypatch, tmp_path, caplog, library, node, cause
):
    (tmp_path / "cupy.py").write_text("raise OSError('CuPy was imported')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    monkeypatch.delenv("GPUDETECT_BACKEND", raising=False)
    monkeypatch.setattr(selection, "_DRIVER", library)
    monkeypatch.setattr(selection, "_DRIVER_NODE", tmp_path / node)
    monkeypatch.setattr(selection, "_open", selection._open.__wrapped__)
    backend, reason = choose("auto")
    assert backend.name == "numpy"
    assert cause in reason
    assert caplog.messages == [f"Using the CPU: {reason}"]


def test_the_environment_chooses_for_auto_only(monkeypatch):
    monkeypatch.setenv("GPUDETECT_BACKEND", "numpy")
    assert choose("auto")[1] == "GPUDETECT_BACKEND is numpy"
    monkeypatch.setenv("GPUDETECT_BACKEND", "metal")
    assert choose("numpy")[0].name == "numpy"
    with pytest.raises(BackendError, match="GPUDETECT_BACKEND must be one of"):
        Detector()
