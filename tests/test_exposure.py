"""Text in poor light, and in deep images that use little of their range."""

import sys

import numpy as np
import pytest

from gpudetect import Detector
from gpudetect.backend.cpu import CPU
from gpudetect.backend.planes import CHANNELS, Exposure, Frame, Planes
from gpudetect.demo import sample
from gpudetect.io import load_frame
from gpudetect.pipeline.exposure import second_exposures
from tests.backend.helpers import fetch
from tests.pictures import POOR_LIGHT, ious, lettered

SIGN, LINES = lettered((30, 20, "KX19 TRM"), (30, 90, "Way out"), size=(256, 160), paper=(180,) * 3)


@pytest.mark.parametrize("light", POOR_LIGHT)
def test_text_in_poor_light_is_found_once(backend, light):
    found = Detector(backend=backend)(POOR_LIGHT[light](SIGN))
    assert len(found) == 2
    assert (ious(found.xyxy, LINES).diagonal() > 0.6).all()


def test_text_in_sun_and_in_shade_keeps_its_words_characters_and_masks():
    image = np.vstack([SIGN, (SIGN * 0.1).astype(np.uint8)])
    found = Detector(backend="numpy").levels(image)
    assert found["word"].parents.tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert np.bincount(found["char"].parents).tolist() == [4, 3, 3, 3] * 2
    for level in found.values():
        mask, ink = level[len(level) // 2 :].mask(), SIGN[..., 0] < 100
        assert not mask[:160].any()
        assert (mask[160:] & ink).sum() / (mask[160:] | ink).sum() > 0.7


def test_a_trace_shows_the_boxes_that_detection_gives():
    detector, dim = Detector(backend="numpy"), POOR_LIGHT["dim"](SIGN)
    trace = detector.trace(dim)
    np.testing.assert_array_equal(trace.found["line"].quads, detector(dim).quads)
    assert len(trace.stages[-1].kept) == 2


def test_a_well_lit_or_blank_frame_is_searched_once():
    images = sample()[0], SIGN, 255 - SIGN, np.zeros((90, 90), np.uint8), SIGN[:1, :1]
    assert second_exposures(CPU, list(map(Frame, images))) == [None] * len(images)


@pytest.mark.parametrize("black", [-9, 0, 140])
def test_an_exposure_stretches_the_channels_before_they_are_rounded(backend, black):
    pixels = np.random.default_rng(0).integers(0, 20, (8, 34, 3), np.uint8) + max(black, 0)
    frames = [Frame(pixels, exposure=Exposure(black, 11, colour=True))]
    planes = Planes.for_frames(frames, [CHANNELS["grey"], CHANNELS["red-green"]], 4)
    buffer = fetch(backend, lambda ops: ops.pyramid(frames, planes))
    grey = (pixels @ (np.array([77, 150, 29]) / 256) - black) * 11
    red_green = (pixels @ [1, -1, 0]).reshape(4, 2, 17, 2).mean(axis=(1, 3)) * 11 + 128
    np.testing.assert_allclose(planes.view(buffer, 0), grey.clip(0, 255), atol=0.5)
    np.testing.assert_allclose(planes.view(buffer, 2), red_green.clip(0, 255), atol=0.5)


def test_frames_on_a_device_are_subsampled_with_those_on_the_host(cuda_backend, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", cuda_backend.cupy)
    images, steps = [SIGN, SIGN[:, :99, 0].copy(), SIGN[40:]], [3, 5, 1]
    arrays = [*map(cuda_backend.cupy.asarray, images[:2]), images[2]]
    frames = [cuda_backend.accept(Frame(array)) for array in arrays]
    found = cuda_backend.run(lambda ops: ops.subsample(frames, steps))
    for grid, image, step in zip(found, images, steps, strict=True):
        np.testing.assert_array_equal(grid, image[::step, ::step])


@pytest.mark.parametrize("image", [SIGN, SIGN[..., 0]], ids=["colour", "grey"])
def test_a_stuck_pixel_changes_no_other(image):
    deep = image.astype(np.uint16) * 16
    deep[3, 3] = 65535
    expected = image.copy()
    expected[3, 3] = 255
    np.testing.assert_array_equal(load_frame(deep).pixels, expected)


@pytest.mark.parametrize(
    "thermal",
    [
        (29000 + SIGN[..., 0].astype(np.uint16) // 4),
        np.float32(0.4 + SIGN[..., 0] * 1e-5),
    ],
    ids=["integers", "floats"],
)
def test_deep_grey_of_a_narrow_range_is_stretched(thermal):
    pixels = load_frame(thermal).pixels
    assert np.ptp(pixels) > 180
    assert np.corrcoef(pixels.ravel(), SIGN[..., 0].ravel())[0, 1] > 0.999
