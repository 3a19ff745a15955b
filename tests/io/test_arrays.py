import sys

import numpy as np
import pytest

from gpudetect.io import ImageError, load_frame, load_rgb
from tests.emulator import StandIn
from tests.io.pictures import ink, sign

FORMS = {
    "grey": (ink(), ink()),
    "one channel": (ink()[..., None], ink()),
    "bool": (ink() > 9, (ink() > 9) * 255),
    "float64": (sign() / 255, sign()),
    "float16": ((sign() / 255).astype(np.float16), sign()),
    "overshooting float": (np.array([[-0.05, 1.1]]), [[0, 255]]),
    "int64": (sign().astype(np.int64), sign()),
    "12 in 16 bits": (sign().astype(np.uint16) * 16, sign()),
    "opaque alpha": (np.dstack([sign(), np.full_like(ink(), 255)]), sign()),
    "unused alpha": (np.dstack([sign(), np.zeros_like(ink())]), sign()),
    "float alpha": (np.dstack([np.ones((48, 128, 3)), ink() / 255]), np.dstack([ink()] * 3)),
    "strided": (np.asfortranarray(sign())[::-2, ::3], sign()[::-2, ::3]),
}


class Foreign:
    """Another library's array, known only by DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize("form", FORMS)
def test_host_arrays(form):
    array, expected = FORMS[form]
    array = array.view()
    array.flags.writeable = False
    pixels = load_frame(array).pixels
    assert pixels.dtype == np.uint8
    assert pixels.flags.c_contiguous
    assert np.array_equal(pixels, expected)


@pytest.mark.parametrize("form", FORMS)
def test_device_arrays_stay_on_the_device(monkeypatch, form):
    cupy = StandIn()
    array, expected = FORMS[form]
    on_device = cupy.asarray(array)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    pixels = load_frame(on_device).pixels
    assert isinstance(pixels, cupy.ndarray)
    assert np.array_equal(pixels.get(), expected)


def test_a_clean_array_is_not_copied():
    array = sign()
    for image in (array, Foreign(array)):
        frame = load_frame(image, "bgr")
        assert np.shares_memory(frame.pixels, array)
        assert frame.bgr


def test_bgr_and_grey_come_out_as_rgb():
    assert np.array_equal(load_rgb(sign()[..., ::-1], "bgr"), sign())
    assert np.array_equal(load_rgb(ink()), np.dstack([ink()] * 3))


def test_a_foreign_device_array_needs_cupy(monkeypatch):
    foreign = Foreign(sign())
    foreign.__dlpack_device__ = lambda: (2, 0)
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ImageError, match="needs CuPy"):
        load_frame(foreign)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((3, 40, 50), np.uint8), "channels first"),
        (np.zeros((1, 40, 50, 3), np.uint8), "batch"),
        (np.zeros((40, 50, 2), np.uint8), "1, 3 or 4 channels"),
        (np.zeros(40, np.uint8), "not an image"),
        (np.zeros((0, 50, 3), np.uint8), "empty"),
        (np.array([[0.5, np.nan]]), "NaN"),
        (np.array([[0.5, np.inf]]), "infinity"),
        (np.array([[0.0, 255.0]]), "from 0 to 255"),
        (np.array([[-1.0, 1.0]]), "from -1 to 1"),
        (np.array([[-3, 9]]), "negative"),
        (np.zeros((4, 4), complex), "complex"),
    ],
)
def test_ambiguous_arrays_are_named(array, cause):
    with pytest.raises(ImageError, match=cause):
        load_frame(array)


def test_wrong_arguments():
    with pytest.raises(TypeError, match="not NoneType"):
        load_frame(None)
    with pytest.raises(ValueError, match="'rgb' or 'bgr'"):
        load_frame(sign(), "gbr")
