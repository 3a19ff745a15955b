import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data, filters

from gpudetect import BackendError, binarize
from gpudetect.backend.planes import Frame
from gpudetect.model.settings import Niblack
from gpudetect.pipeline.regions import Pyramid
from tests.emulator.standin import StandIn
from tests.pictures import bars, lettered


@pytest.fixture
def on_device(cuda_backend, numpy_backend, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", cuda_backend.cupy)
    backends = {"cuda:0": cuda_backend, "numpy": numpy_backend}
    monkeypatch.setattr(binarize, "choose", lambda name: (backends[name], ""))
    return cuda_backend.cupy.asarray


@pytest.mark.parametrize(("window", "k"), [(3, 0.2), (25, 0.2), (101, 0.55), (501, 0)])
def test_niblack_agrees_with_scikit_image(window, k):
    page = data.page()
    low, high = (filters.threshold_niblack(page * 1.0, window, sign * k) for sign in (1, -1))
    clear = np.minimum(np.abs(page - low), np.abs(page - high)) > 1e-4
    expected = (page > high).astype(int) - (page < low)
    assert clear.mean() > 0.9
    np.testing.assert_array_equal(
        binarize.niblack(page, window=window, k=k)[clear], expected[clear]
    )


@pytest.mark.parametrize("copies", [(1, 1), (3, 5)], ids=["one band", "several"])
@pytest.mark.parametrize(("window", "k"), [(15, 0.2), (51, 0.4)])
def test_sauvola_agrees_with_scikit_image(window, k, copies):
    page = np.tile(data.page(), copies)
    limit = filters.threshold_sauvola(page, window, k)
    clear = np.abs(page - limit) > 0.01
    found = binarize.sauvola(page, window=window, k=k)
    np.testing.assert_array_equal(found[clear], (page <= limit)[clear])


@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(1, 80), st.integers(1, 300)), min_size=1, max_size=3),
    st.integers(1, 90),
)
def test_niblack_class_maps_agree_bit_for_bit(cuda_backend, numpy_backend, shapes, radius):
    frames = [Frame(np.random.default_rng(radius).integers(0, 256, s, np.uint8)) for s in shapes]

    def job(ops):
        pyramid = Pyramid.build(ops, frames, Niblack(smallest_side=8))
        classes = ops.niblack(pyramid.pixels, pyramid.planes, 2 * radius + 1, (3, 10), 40)
        views = [pyramid.planes.view(classes, i).ravel() for i in range(len(pyramid.planes.info))]
        return ops.download(ops.xp.concatenate(views))

    found, expected = (backend.run(job) for backend in (cuda_backend, numpy_backend))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("method", [binarize.tmms, binarize.niblack])
def test_a_device_array_gives_the_same_result_on_the_device(method, on_device):
    np.testing.assert_array_equal(method(on_device(data.page())).get(), method(data.page()))


def test_sauvola_on_a_gpu(cuda_backend, on_device):
    if isinstance(cuda_backend.cupy, StandIn):
        pytest.skip("cuCIM needs a real GPU")
    pytest.importorskip("cucim")
    page = data.page()
    found = binarize.sauvola(on_device(page)).get()
    assert np.mean(found == (page <= filters.threshold_sauvola(page, 25, 0.2))) > 0.999


def test_sauvola_on_the_device_names_its_extra(on_device, monkeypatch):
    monkeypatch.setitem(sys.modules, "cucim.skimage", None)
    with pytest.raises(BackendError, match="cucim12 or cucim13"):
        binarize.sauvola(on_device(data.page()))


@pytest.mark.parametrize(("paper", "ink"), [(240, 20), (200, 165), (70, 30)])
def test_tmms_takes_its_thresholds_from_the_page(paper, ink):
    true = lettered((20, 20, "Faded minutes"), (20, 120, "of the parish"), em=60)[0][:, :, 0] < 128
    light = np.linspace(0.75, 1, true.shape[1])
    page = ndimage.gaussian_filter(np.where(true, ink, paper) * light, 0.7)
    page += np.random.default_rng(0).normal(0, 1.5, page.shape)
    found = binarize.tmms(page.astype(np.uint8))
    assert (found & true).sum() / (found | true).sum() > 0.9


def test_thick_strokes_are_filled_despite_specks_and_counters_are_not():
    true = bars((20, 10, 120, 110), (200, 10, 300, 110)) & ~bars((230, 40, 270, 80))
    page = np.where(true, 60, 210).astype(np.uint8)
    page[60, 70] = 210
    assert (binarize.tmms(page) != true).sum() <= 1


@pytest.mark.parametrize("noise", [0, 2, 8])
def test_a_blank_page_has_no_ink_and_a_dot_is_only_a_dot(noise):
    page = np.random.default_rng(0).normal(200, noise, (300, 400)).astype(np.uint8)
    assert not binarize.tmms(page).any()
    page[100:104, 100:104] = 20
    assert binarize.tmms(page).sum() == 16


@pytest.mark.parametrize(
    ("method", "option"),
    [
        (binarize.tmms, {"window": 33}),
        (binarize.tmms, {"contrast": (40, 20)}),
        (binarize.niblack, {"window": 24}),
        (binarize.niblack, {"k": np.nan}),
        (binarize.sauvola, {"k": -1}),
    ],
)
def test_a_bad_option_is_named(method, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        method(data.page(), **option)
