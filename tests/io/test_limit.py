"""Our size limit holds in every format, and only commands and workers raise Pillow's."""

import io
import json
import re
import struct
import warnings

import cv2
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from gpudetect import Detector, redact
from gpudetect.archives.storage import Storage
from gpudetect.archives.worker import DetectorPlugin
from gpudetect.cli import application
from gpudetect.io import ImageError, limit, load_frame, load_rgb
from gpudetect.io.errors import TooLargeError
from gpudetect.io.frames import image_size
from gpudetect.training.corpus import gather
from tests.io.pictures import difference, encoded, raw_png, sign

SIGN = sign()
FORMATS = "AVIF", "BMP", "GIF", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP"
TOO_LARGE = "20000x20000 pixels is over the limit of 268 megapixels"
PILLOWS = r"over Pillow's limit .* set PIL\.Image\.MAX_IMAGE_PIXELS = 536870912 "


def several(form, **options):
    return encoded(
        SIGN,
        form,
        save_all=True,
        append_images=[Image.fromarray(~SIGN)],
        duration=50,
        **options,
    )


def claiming(form, side):
    """A small file whose header claims a square of this side."""
    if form == "PNG":
        return raw_png(side, side, 8, 0)
    data = bytearray(encoded(SIGN, form))
    if form == "JPEG":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, side, side)
    elif form == "GIF":
        struct.pack_into("<HH", data, 6, side, side)
    else:
        for tag in (256, 257):
            struct.pack_into("<I", data, data.index(struct.pack("<HHI", tag, 4, 1)) + 8, side)
    return bytes(data)


def pillow_refuses(data):
    """Whether the format's own decoder does, without the check that `Image.open` adds."""
    with limit.pillow_limit(None):
        reader = type(Image.open(io.BytesIO(data)))
    try:
        reader(io.BytesIO(data)).load()
    except (Image.DecompressionBombError, Image.DecompressionBombWarning, RuntimeError):
        return True
    return False


def command(*arguments):
    line = [*map(str, arguments), "--backend", "numpy"]
    return CliRunner().invoke(application(), line, catch_exceptions=False)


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
    (tmp_path / "photo").write_bytes(claiming("JPEG", 20000))
    with pytest.raises(TooLargeError, match="pixels is over the limit of 268 megapixels"):
        list(Detector(backend="numpy").stream(tmp_path / "photo"))


@pytest.mark.parametrize("side", [20000, 30000, 60000])
@pytest.mark.parametrize("form", ["GIF", "JPEG", "PNG", "TIFF"])
def test_a_huge_image_gets_our_message_whoever_refuses_it(tmp_path, form, side):
    """In turn: our own check, Pillow's warning and Pillow's error, under the commands' setting."""
    (path := tmp_path / f"huge.{form.lower()}").write_bytes(claiming(form, side))
    ours = rf"({side}x{side}|{side * side}) pixels is over the limit of 268 megapixels"
    with pytest.raises(TooLargeError, match=ours):
        load_frame(path)
    result = command("detect", path)
    assert result.exit_code == 1
    assert re.fullmatch(ours, json.loads(result.stdout)["error"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("pillows", [100, 6000, 12000, None])
@pytest.mark.parametrize("form", FORMATS)
def test_the_library_reads_a_file_or_says_how_to_raise_pillows_limit(monkeypatch, form, pillows):
    """The 6,144 pixels draw Pillow's error at 100, its warning at 6000, and AVIF's at 12000."""
    data = encoded(SIGN, form)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", pillows)
    if pillow_refuses(data):
        with pytest.raises(TooLargeError, match=PILLOWS) as refusal:
            load_rgb(data)
        assert "damaged" not in str(refusal.value)
    else:
        assert difference(load_rgb(data), SIGN) < 10
    assert Image.MAX_IMAGE_PIXELS is pillows


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMATS)
def test_the_advised_setting_reads_every_format_up_to_our_limit(monkeypatch, form):
    data = encoded(SIGN, form)
    scaled = 128 * 48 * limit.PILLOW_LIMIT // limit.MAX_PIXELS
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", scaled)
    assert difference(load_rgb(data), SIGN) < 10
    assert image_size(data) == (128, 48)


@pytest.mark.parametrize("pillows", [100, 12000, 10**6])
def test_a_damaged_avif_is_not_blamed_on_pillows_limit(monkeypatch, pillows):
    data = encoded(SIGN, "AVIF")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", pillows)
    start = data.index(b"mdat") + 4
    with pytest.raises(ImageError, match="damaged"):
        load_frame(data[:start] + b"\xff" * (len(data) - start))


def test_an_animation_that_pillows_limit_lets_in_is_written(monkeypatch, tmp_path):
    source, output = tmp_path / "in.webp", tmp_path / "out.png"
    first, second = Image.new("RGB", (128, 48)), Image.new("RGB", (128, 48))
    second.paste("white", (0, 1, 128, 48))
    first.save(source, save_all=True, append_images=[second], lossless=True)
    # At this limit the WebP is read, but Pillow's own APNG writer would warn as it crops.
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 3100)
    with warnings.catch_warnings(action="error"):
        redact(source, output, detector=Detector(backend="numpy"))
    monkeypatch.undo()
    with Image.open(output) as written:
        assert written.n_frames == 2


@pytest.mark.parametrize("form", FORMATS)
def test_commands_raise_pillows_limit_and_restore_it(monkeypatch, tmp_path, form):
    (path := tmp_path / f"in.{form.lower()}").write_bytes(encoded(SIGN, form))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    result = command("detect", path)
    assert (result.exit_code, result.stderr, json.loads(result.stdout)["width"]) == (0, "", 128)
    assert Image.MAX_IMAGE_PIXELS == 100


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
def test_pillows_limit_does_not_stop_the_command_from_redacting_later_frames(
    monkeypatch, tmp_path, form, options
):
    source, output = tmp_path / f"in.{form.lower()}", tmp_path / f"out.{form.lower()}"
    source.write_bytes(several(form, **options))
    with monkeypatch.context() as patch:
        patch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
        assert command("redact", source, "--output", output).exit_code == 0
    with Image.open(output) as written:
        assert (written.n_frames, written.size) == (2, (128, 48))


def test_a_worker_keeps_the_raised_limit_until_its_last_job_ends(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    first, second = (
        DetectorPlugin(Detector(backend="numpy"), "line", None, Storage()) for _ in range(2)
    )
    threads, data = cv2.getNumThreads(), encoded(SIGN, "TIFF")
    first.setup(None)
    second.setup(None)
    first.teardown(None)
    try:
        assert np.array_equal(load_rgb(data), SIGN)
    finally:
        second.teardown(None)
        cv2.setNumThreads(threads)
    assert Image.MAX_IMAGE_PIXELS == 100


def test_training_workers_take_the_callers_limit(monkeypatch):
    def limit_seen(_rng, _picture):
        return {"limit": np.array([Image.MAX_IMAGE_PIXELS])}

    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 123)
    seen = gather("", limit_seen, [None] * 200, 0, lambda *_: None)
    assert seen["limit"].tolist() == [123] * 200
