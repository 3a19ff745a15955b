"""Redaction of images: what is hidden, and what else reaches the output."""

import io
import struct
import tracemalloc

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps, ImageSequence, PngImagePlugin

from gpudetect import Detector, ImageError, redact, redact_image
from gpudetect.io import load_rgb, read_pages
from gpudetect.redaction.covering import cover
from gpudetect.redaction.masks import masks_from_rects
from gpudetect.redaction.metadata import safe_icc_profile
from gpudetect.video.tracking import quads_to_rects
from tests.pictures import lettered

SIGN, (EDGES,) = lettered((70, 50, "PARKING"), size=(320, 160))
SIGN[-12:, :40] = 200, 30, 30
TEXT = slice(int(EDGES[1]), int(EDGES[3])), slice(int(EDGES[0]), int(EDGES[2]))
STYLES = "fill", "mosaic", "blur"
GPS, CAMERA = ExifTags.IFD.GPSInfo, ExifTags.IFD.Exif
XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:GPano="http://ns.google.com/photos/1.0/panorama/"
 xmlns:GImage="http://ns.google.com/photos/1.0/image/" GImage:Data="SECRET"
 GPano:ProjectionType="equirectangular"><GPano:PoseHeadingDegrees>90</GPano:PoseHeadingDegrees>
</rdf:Description></rdf:RDF></x:xmpmeta>"""


def is_hidden(pixels):
    return np.ptp(np.asarray(pixels)[TEXT].astype(float), axis=(0, 1)).max() < 24


def open_any(path):
    if path.suffix == ".heic":
        return pytest.importorskip("pillow_heif").HeifImageFile(path)
    return Image.open(path)


def profile_with_a_secret():
    plain = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    entry = plain.index(b"cprt")
    body = plain[4:entry] + struct.pack(">4sII", b"thmb", len(plain), 8) + plain[entry + 12 :]
    return struct.pack(">I", len(plain) + 8) + body + b"SECRET.."


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 2**32 - 1), st.sampled_from(STYLES))
def test_a_mask_holds_its_box_at_any_angle_and_changes_nothing_far_off(seed, style):
    shapely = pytest.importorskip("shapely")
    random = np.random.default_rng(seed)
    height = random.uniform(4, 25)
    turned = (
        tuple(random.uniform(0, 120, 2)),
        (random.uniform(1, 5) * height, height),
        random.uniform(0, 360),
    )
    quad = cv2.boxPoints(turned)
    before = random.random((120, 120), np.float32) + 1
    after = before.copy()
    cover(after, masks_from_rects(quads_to_rects(quad[None]), 0.4), style)
    distance = shapely.distance(
        shapely.Polygon(quad), shapely.points(*np.mgrid[:120, :120][::-1] + 0.5)
    )
    assert (after != before)[distance <= 0.4 * height].all()
    assert (after == before)[distance > 1.3 * height + 8].all()


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("scale", [1, 12])
def test_a_huge_plate_keeps_fewer_values_than_it_has_characters_in_a_row(style, scale):
    quad = np.float32([[[20, 20], [90, 20], [90, 30], [20, 30]]]) * scale
    masks, random, results = (
        masks_from_rects(quads_to_rects(quad), 0.4),
        np.random.default_rng(0),
        [],
    )
    for _ in range(24):
        pixels = cv2.resize(random.random((50, 110), np.float32), None, None, scale, scale)
        cover(pixels, masks, style)
        results.append(
            pixels[20 * scale : 30 * scale : scale, 20 * scale : 90 * scale : scale].ravel()
        )
    assert np.linalg.matrix_rank(np.array(results), tol=1e-3) <= 8


@pytest.mark.parametrize("style", STYLES)
def test_no_style_leaves_text_to_find(style):
    before = SIGN.copy()
    hidden = redact_image(before, style=style)
    assert len(Detector()(before)) == 1
    assert len(Detector()(hidden)) == 0
    assert np.array_equal(hidden[-20:], SIGN[-20:])
    assert np.array_equal(before, SIGN)


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".avif", ".heic"])
def test_metadata_is_rebuilt_or_dropped_and_the_picture_stays_upright(tmp_path, suffix, keep):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Make: "Acme", 0xC634: b"SECRET"})
    exif[GPS] = {1: "N", 2: (52.0, 22.0, 12.0)}
    exif[CAMERA] = {ExifTags.Base.MakerNote: b"SECRET", ExifTags.Base.FocalLength: 4.0}
    options = {"exif": exif.tobytes(), "xmp": XMP, "icc_profile": profile_with_a_secret()}
    options |= {"comment": "SECRET", "pnginfo": PngImagePlugin.PngInfo()}
    options["pnginfo"].add_itxt("XML:com.adobe.xmp", XMP.decode())
    options["pnginfo"].add_text("Comment", "SECRET")
    source, stored = tmp_path / f"in{suffix}", Image.fromarray(np.rot90(SIGN))
    if suffix == ".heic":
        pytest.importorskip("pillow_heif").from_pillow(stored).save(source, **options)
    elif suffix == ".tif":
        exif[700] = XMP
        stored.save(source, exif=exif.tobytes(), icc_profile=options["icc_profile"])
    else:
        stored.save(source, **options)
    source.write_bytes(source.read_bytes() + b"\0\0\0\x0efreeSECRET")

    (output,) = redact(source, tmp_path / f"out{suffix}", keep_metadata=keep)
    assert b"SECRET" not in output.read_bytes()
    with open_any(output) as image:
        tags, xmp = image.getexif(), image.info.get("xmp") or b""
        assert tags.get_ifd(GPS) == ({1: "N", 2: (52, 22, 12)} if keep else {})
        assert tags.get_ifd(CAMERA) == ({ExifTags.Base.FocalLength: 4} if keep else {})
        assert (b'ProjectionType="equirectangular"' in xmp) == (b'Degrees="90"' in xmp) == keep
        assert b"SECRET" not in xmp + image.info["icc_profile"]
        pixels = np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    assert is_hidden(pixels)
    np.testing.assert_allclose(pixels[-6:, :30].astype(int), SIGN[-6:, :30], atol=25)


@pytest.mark.parametrize("version", [2, 4])
def test_a_rebuilt_profile_names_nobody(version):
    profile = bytearray(profile_with_a_secret())
    profile[8], profile[48:52] = version, b"ANNA"
    name = "sRGB built-in".encode("utf-16-be")
    assert name in profile
    image = Image.new("RGB", (1, 1))
    image.info["icc_profile"] = bytes(profile)
    rebuilt = safe_icc_profile(image, grey=False)
    assert name not in rebuilt
    assert b"ANNA" not in rebuilt
    assert ImageCms.getProfileDescription(io.BytesIO(rebuilt)).strip() == "Embedded profile"


def test_a_rebuilt_profile_gives_the_same_colours():
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 9, 3), np.uint8))
    image.info["icc_profile"] = profile_with_a_secret()
    before, after = (
        ImageCms.profileToProfile(
            image, io.BytesIO(profile), ImageCms.createProfile("LAB"), outputMode="LAB"
        )
        for profile in (image.info["icc_profile"], safe_icc_profile(image, grey=False))
    )
    assert before.tobytes() == after.tobytes()


@pytest.mark.parametrize("keep", [False, True])
def test_no_thumbnail_or_second_picture_survives_in_a_jpeg(tmp_path, keep):
    image, small = Image.fromarray(SIGN), io.BytesIO()
    image.resize((160, 80)).save(small, "JPEG")
    entries = struct.pack("<HHIIHHII", 0x201, 4, 1, 44, 0x202, 4, 1, small.tell())
    exif = (
        b"Exif\0\0II*\0" + struct.pack("<IHIH", 8, 0, 14, 2) + entries + bytes(4) + small.getvalue()
    )
    image.save(tmp_path / "in.mpo", save_all=True, append_images=[image], exif=exif)
    (output,) = redact(tmp_path / "in.mpo", tmp_path / "out.mpo", keep_metadata=keep)
    assert (tmp_path / "in.mpo").read_bytes().count(b"\xff\xd8\xff") >= 3
    assert output.read_bytes().count(b"\xff\xd8\xff") == 1
    assert is_hidden(load_rgb(output))


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pgm"])
def test_deep_grey_keeps_its_values(tmp_path, suffix):
    deep = SIGN[..., 1].astype(np.uint16) * 16 + 3
    Image.fromarray(deep).save(tmp_path / f"in{suffix}")
    (output,) = redact(tmp_path / f"in{suffix}", tmp_path / f"out{suffix}")
    after = cv2.imread(str(output), cv2.IMREAD_UNCHANGED)
    assert is_hidden(after)
    assert np.array_equal(after[-20:], deep[-20:])


@pytest.mark.parametrize("style", ["fill", "mosaic"])
@pytest.mark.parametrize("where", ["alpha", "erased", "faint"])
def test_text_in_or_under_transparency_is_destroyed(tmp_path, where, style):
    rgba = np.dstack([SIGN, np.full(SIGN.shape[:2], 255, np.uint8)])
    if where == "alpha":
        rgba[..., 3], rgba[..., :3] = 255 - SIGN[..., 1], 0
    else:
        rgba[20:130, :, 3] = where == "faint"
    Image.fromarray(rgba).save(tmp_path / "in.png")
    after = np.asarray(
        Image.open(redact(tmp_path / "in.png", tmp_path / "out.png", style=style)[0])
    )
    for view in after[..., :3], after[..., 3]:
        assert np.abs(np.diff(view[TEXT].astype(int), axis=0)).max() < 60
    assert np.array_equal(after[-20:], rgba[-20:])


def test_every_page_is_done_and_no_reduced_copy_is_kept(tmp_path):
    tifffile = pytest.importorskip("tifffile")
    with tifffile.TiffWriter(tmp_path / "in.tif") as file:
        file.write(SIGN, resolution=(300, 300), resolutionunit="INCH")
        file.write(SIGN[::2, ::2], subfiletype=1)
        file.write(SIGN[..., 1] > 127, photometric="minisblack")
    (output,) = redact(tmp_path / "in.tif", tmp_path / "out.tif")
    with tifffile.TiffFile(output) as file:
        assert [page.bitspersample for page in file.pages] == [8, 1]
        assert file.pages[0].resolution == (300, 300)
    assert [is_hidden(page.frame.pixels) for page in read_pages(output)] == [True, True]
    with pytest.raises(ImageError, match="has 2 pages"):
        redact(tmp_path / "in.tif", tmp_path / "out.png")


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp"])
def test_every_frame_of_an_animation_is_done(tmp_path, suffix):
    frames = [SIGN.copy() for _ in range(3)]
    frames[1] = cv2.GaussianBlur(SIGN, (0, 0), 9)
    frames[2][:8] = 0
    first, *rest = map(Image.fromarray, frames)
    first.save(tmp_path / f"in{suffix}", append_images=rest, duration=[50, 100, 200], loop=3)
    (output,) = redact(tmp_path / f"in{suffix}", tmp_path / f"out{suffix}")
    with Image.open(output) as image:
        shown = [
            (is_hidden(f.convert("RGB")), f.info["duration"]) for f in ImageSequence.Iterator(image)
        ]
        assert (shown, image.info["loop"]) == ([(True, 50), (True, 100), (True, 200)], 3)
    with pytest.raises(ImageError, match="animated"):
        redact(tmp_path / f"in{suffix}", tmp_path / "out.jpg")


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp", ".avif"])
def test_a_long_animation_keeps_its_frames_and_transparency_in_level_memory(tmp_path, suffix):
    def peak(count):
        frames = [np.full((60, 800, 4), (200, 60, 30, 255), np.uint8) for _ in range(count)]
        for number, frame in enumerate(frames):
            frame[:, : 8 * number + 8] = 0
        first, *rest = map(Image.fromarray, frames)
        first.save(tmp_path / "in.gif", append_images=rest, duration=500, disposal=2)
        (tmp_path / "boxes").write_text('{"source": "in.gif", "detections": []}')
        tracemalloc.start()
        redact(tmp_path / "in.gif", tmp_path / f"out{suffix}", boxes=tmp_path / "boxes")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    short = peak(4)
    assert peak(24) < 1.5 * short
    with Image.open(tmp_path / f"out{suffix}") as image:
        shown = [np.asarray(frame.convert("RGBA")) for frame in ImageSequence.Iterator(image)]
    assert [(frame[30, :, 3] < 128).sum() for frame in shown] == list(range(8, 200, 8))
    np.testing.assert_allclose(shown[-1][30, -1], (200, 60, 30, 255), atol=6)


def test_inputs_of_one_name_are_kept_apart_and_none_is_overwritten(tmp_path):
    sources = [tmp_path / name for name in ("x/a.png", "y/a.png", "y/a.jpg")]
    for path in sources:
        path.parent.mkdir(exist_ok=True)
        Image.new("L", (9, 9)).save(path)
    written = redact(sources, tmp_path / "out")
    assert written == [tmp_path / "out" / name for name in ("x/a.png", "y/a.png", "a.jpg")]
    (tmp_path / "link.png").hardlink_to(sources[0])
    with pytest.raises(ValueError, match="is an input"):
        redact(sources[0], tmp_path / "link.png")
