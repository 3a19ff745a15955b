"""Our limit on an image's size holds in every format, and Pillow's holds only outside gpudetect."""

import io
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from gpudetect import Detector, redact
from gpudetect.io import ImageError, limit, load_frame, load_rgb, read_pages
from gpudetect.io.frames import image_size
from tests.io.pictures import difference, encoded, raw_png, sign

SIGN = sign()
FORMATS = "AVIF", "BMP", "GIF", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP"
TOO_LARGE = "20000x20000 pixels is over the limit of 268 megapixels"


def several(form, **options):
    return encoded(
        SIGN,
        form,
        save_all=True,
        append_images=[Image.fromarray(~SIGN)],
        duration=50,
        **options,
    )


def assert_pillow_refuses(data):
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(data))


def test_the_limit_is_read_from_the_header():
    with pytest.raises(ImageError, match=TOO_LARGE):
        load_frame(raw_png(20000, 20000, 8, 0))
    with pytest.raises(ImageError, match="truncated"):
        load_frame(raw_png(16000, 16000, 8, 0))


@pytest.mark.parametrize("form", FORMATS)
def test_one_pixel_over_the_limit_is_refused(monkeypatch, form):
    data = encoded(SIGN, form)
    monkeypatch.setattr(limit, "MAX_PIXELS", 128 * 48)
    assert load_rgb(data).shape == (48, 128, 3)
    monkeypatch.setattr(limit, "MAX_PIXELS", 128 * 48 - 1)
    for read in (load_frame, image_size):
        with pytest.raises(ImageError, match=r"^image bytes: 128x48 pixels is over the limit"):
            read(data)


def test_a_large_image_without_a_suffix_is_not_taken_for_video(tmp_path):
    data = bytearray(encoded(SIGN, "JPEG"))
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, 20000, 20000)
    (tmp_path / "photo").write_bytes(data)
    with pytest.raises(ImageError, match=TOO_LARGE):
        list(Detector(backend="numpy").stream(tmp_path / "photo"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("pillows", [100, 6000, None])
@pytest.mark.parametrize("form", FORMATS)
def test_pillows_limit_is_neither_applied_nor_changed(monkeypatch, form, pillows):
    data = encoded(SIGN, form)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", pillows)
    assert difference(load_rgb(data), SIGN) < 10
    assert image_size(data) == (128, 48)
    assert Image.MAX_IMAGE_PIXELS is pillows


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("AVIF", {}),
        ("GIF", {"disposal": 2}),
        ("PNG", {"disposal": 1}),
        ("TIFF", {}),
        ("WEBP", {}),
    ],
)
def test_pillows_limit_does_not_stop_the_redaction_of_later_frames(
    monkeypatch, tmp_path, form, options
):
    source, output = tmp_path / f"in.{form.lower()}", tmp_path / f"out.{form.lower()}"
    source.write_bytes(several(form, **options))
    with monkeypatch.context() as patch:
        patch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
        redact(source, output, detector=Detector(backend="numpy"))
    with Image.open(output) as written:
        assert (written.n_frames, written.size) == (2, (128, 48))


def test_pillows_limit_holds_between_pages_and_in_other_threads(monkeypatch):
    data = several("TIFF")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    for page, expected in zip(read_pages(data), (SIGN, ~SIGN), strict=True):
        assert np.array_equal(page.frame.pixels, expected)
        assert_pillow_refuses(data)
    with ThreadPoolExecutor(1) as other:
        other.submit(int).result()
        with limit.our_limit():
            other.submit(assert_pillow_refuses, data).result()
