"""Each form of image file gives the plain 8-bit picture that looks the same."""

import io
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image

from gpudetect.io import ImageError, load_frame, load_rgb, read_pages
from gpudetect.io.frames import image_size
from tests.io.pictures import difference, encoded, ink, raw_png, sign

# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}
FINE_JPEG = {"quality": 98, "subsampling": 0}


def tiff(pixels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("form", "options", "tolerance"),
    [
        ("PNG", {}, 0),
        ("BMP", {}, 0),
        ("PPM", {}, 0),
        ("JPEG2000", {}, 0),
        ("TIFF", {}, 0),
        ("TIFF", {"compression": "tiff_lzw"}, 0),
        ("WEBP", {"lossless": True}, 0),
        ("GIF", {}, 1),
        ("JPEG", FINE_JPEG, 2),
        ("JPEG", FINE_JPEG | {"progressive": True}, 2),
        ("AVIF", {"quality": 100, "subsampling": "4:4:4"}, 2),
    ],
)
def test_formats_are_known_by_content_not_suffix(tmp_path, form, options, tolerance):
    path = tmp_path / "看板 [1].JPG"
    path.write_bytes(encoded(sign(), form, **options))
    assert difference(load_frame(path).pixels, sign()) <= tolerance


def test_paths_bytes_and_pillow_images_agree(tmp_path):
    path = tmp_path / "sign.png"
    path.write_bytes(data := encoded(sign(), "PNG"))
    with Image.open(path) as opened:
        for image in (path, str(path), data, bytearray(data), memoryview(data), opened):
            frame = load_frame(image, channels="bgr")
            assert np.array_equal(frame.pixels, sign())
            assert not frame.bgr


@pytest.mark.parametrize("form", ["JPEG", "TIFF"])
def test_cmyk(form):
    data = encoded(
        Image.fromarray(sign()).convert("CMYK"), form, **FINE_JPEG if form == "JPEG" else {}
    )
    assert difference(load_frame(data).pixels, sign()) < 2


def test_grey_palette_and_one_bit():
    assert difference(load_frame(encoded(ink(), "JPEG", quality=98)).pixels, ink()) < 1
    palette = Image.fromarray(sign()).quantize(256)
    assert difference(load_frame(encoded(palette, "PNG")).pixels, sign()) < 1
    for data in (encoded(ink() > 127, "PNG"), encoded(ink() > 127, "TIFF", compression="group4")):
        assert np.array_equal(load_frame(data).pixels, (ink() > 127) * 255)


@pytest.mark.parametrize("form", ["MPO", "GIF", "PNG"])
def test_further_pictures_are_not_pages_outside_tiff(form):
    data = encoded(sign(), form, save_all=True, append_images=[Image.fromarray(255 - sign())])
    (page,) = read_pages(data)
    assert page.number is None
    assert difference(page.frame.pixels, sign()) < 12


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_orientation(form, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encoded(np.ascontiguousarray(STORED[orientation](ink())), form, exif=exif)
    upright = np.dstack([ink()] * 3)
    assert difference(load_rgb(data), upright) < 4
    assert image_size(data) == (128, 48)
    opened = Image.open(io.BytesIO(data))
    for _ in range(2):
        assert difference(load_rgb(opened), upright) < 4


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_damaged_exif_does_not_cost_the_picture():
    data = encoded(sign(), "PNG", exif=b"Exif\0\0nonsense")
    assert np.array_equal(load_frame(data).pixels, sign())


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("picture", [ink, sign])
def test_deep_images(bits, picture):
    deep = np.rint(picture() * ((2**bits - 1) / 255)).astype(np.uint16)
    rows = [row.astype(">u2").tobytes() for row in deep]
    files = [
        raw_png(128, 48, 16, 2 if deep.ndim == 3 else 0, rows),
        tiff(deep),
        tiff(deep, byteorder=">"),
        tiff(deep, compression="zlib"),
    ]
    for data in files:
        assert np.array_equal(load_frame(data).pixels, picture())


@pytest.mark.parametrize("scale", [1 / 255, 1])
def test_float_tiff(scale):
    assert np.array_equal(load_frame(tiff((ink() * scale).astype(np.float32))).pixels, ink())


@pytest.mark.parametrize(("shade", "background"), [(0, 255), (255, 0), (90, 255), (170, 0)])
@pytest.mark.parametrize(("form", "channels"), [("PNG", 1), ("PNG", 3), ("TIFF", 3)])
def test_text_only_in_alpha_lies_on_a_contrasting_background(shade, background, form, channels):
    pixels = np.dstack([np.full_like(ink(), shade)] * channels + [ink()])
    expected = np.rint(background + (shade - background) * (ink() / 255))
    assert np.array_equal(load_rgb(encoded(pixels, form))[..., 0], expected)


def test_black_and_white_text_on_one_transparent_picture_both_show():
    shades = np.vstack([np.zeros_like(ink()), np.full_like(ink(), 255)])
    pixels = load_frame(encoded(np.dstack([shades, np.vstack([ink()] * 2)]), "PNG")).pixels
    assert (pixels[0, 0], pixels[:48].min(), pixels[48:].max()) == (128, 0, 255)


@pytest.mark.parametrize("form", ["PNG", "GIF"])
def test_white_text_on_a_transparent_white_palette_entry(form):
    image = Image.fromarray((ink() > 127).astype(np.uint8))
    image.putpalette([255] * 6)
    data = encoded(image, form, transparency=0, optimize=False)
    assert np.array_equal(load_rgb(data)[..., 1], (ink() > 127) * 255)


def test_tiff_pages_are_numbered_and_thumbnails_are_not_pages(tmp_path, caplog):
    path = tmp_path / "scan.tif"
    with tifffile.TiffWriter(path) as writer:
        writer.write(sign())
        writer.write(sign()[::4, ::4], subfiletype=1)
        writer.write(ink().T.copy(), compression="zlib")
        writer.write(sign().astype(np.uint16) * 16)
    pages = list(read_pages(path))
    assert [page.number for page in pages] == [1, 2, 3]
    for page, expected in zip(pages, [sign(), ink().T, sign()], strict=True):
        assert np.array_equal(page.frame.pixels, expected)
    assert np.array_equal(load_frame(path).pixels, sign())
    assert "first page" in caplog.text


def test_heic_and_the_message_without_its_extra(monkeypatch):
    pillow_heif = pytest.importorskip("pillow_heif")
    file = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(sign())).save(file, quality=-1, chroma=444)
    assert difference(load_frame(file.getvalue()).pixels, sign()) < 2
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImageError, match=r"HEIC needs .* pip install '\.\[heic\]'"):
        load_frame(file.getvalue())


@pytest.mark.filterwarnings("ignore:Corrupt EXIF", "ignore:Truncated File Read")
@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "AVIF"])
@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
def test_truncated_files_are_refused_by_name(tmp_path, form, share):
    data = encoded(sign(), form)
    (tmp_path / "cut.img").write_bytes(data[: int(share * len(data))])
    with pytest.raises(ImageError, match=r"^\S*cut\.img: [^\n]+$"):
        load_frame(tmp_path / "cut.img")


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "No such file"), (b"", "empty"), (b"<html>", "not an image")]
)
def test_files_that_are_no_images(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(ImageError, match=rf"a\.jpg: .*{cause}"):
        load_frame(tmp_path / "a.jpg")


@pytest.mark.parametrize("shape", [(1, 1), (2, 40000), (40000, 1, 3)])
def test_extreme_shapes(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert np.array_equal(load_frame(encoded(pixels, "PNG")).pixels, pixels)


def test_every_sample_format_is_read(shared_data):
    pytest.importorskip("pillow_heif")
    folder = shared_data / "media" / "formats"
    pages = {
        path.name: [page.frame.pixels for page in read_pages(path)] for path in folder.iterdir()
    }
    assert {name for name, found in pages.items() if len(found) != 1} == {"multipage.tiff"}
    for name in ("Landscape_5.jpg", "Landscape_6.jpg"):
        assert difference(pages[name][0], pages["Landscape_1.jpg"][0]) < 6
    assert pages["arrow.heic"][0].shape == (4032, 3024, 3)
    assert image_size(folder / "arrow.heic") == (3024, 4032)
