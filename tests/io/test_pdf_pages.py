"""Rendering the pages of PDFs, and writing pictures as a PDF."""

import io
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from gpudetect.io import ImageError, load_frame, read_pages
from gpudetect.io.errors import TooLargeError
from gpudetect.io.pdf.units import PageSize
from gpudetect.io.pdf.writing import write_pdf
from tests import pdfs
from tests.pdfs import Dictionary, Name, pikepdf

NOISE = np.random.default_rng(0).integers(0, 256, (100, 150, 3), np.uint8)
WHITE = np.full((100, 300), 255, np.uint8)


@pytest.fixture
def pdf():
    return pikepdf.new()


def pictures(source, dpi=None):
    source = pdfs.saved(source) if isinstance(source, pikepdf.Pdf) else source
    return [page.frame.pixels for page in read_pages(source, dpi)]


def test_a_scan_comes_back_pixel_for_pixel_however_it_is_sized_and_rotated(pdf):
    random, wanted = np.random.default_rng(1), []
    for index in range(40):
        shape = (*random.integers(50, 400, 2), *[3] * (index % 3 == 0))
        pixels = random.integers(0, 256, shape, np.uint8)
        dpi = int(random.choice([72, 96, 150, 300, 600]))
        pdfs.add_scan(pdf, pixels, dpi).Rotate = 90 * (index % 4)
        wanted.append(np.rot90(pixels, -index))
    pages = list(read_pages(pdfs.saved(pdf)))
    assert [page.number for page in pages] == list(range(1, 41))
    for page, pixels in zip(pages, wanted, strict=True):
        np.testing.assert_array_equal(page.frame.pixels, pixels)


@pytest.mark.parametrize("rotation", [0, 1, 2, 3])
@pytest.mark.parametrize("turns", [0, 1])
def test_a_scan_on_a_page_of_whole_points_is_not_resampled(pdf, rotation, turns):
    scan = np.tile(NOISE, (2, 2, 1))[:178, :260]  # At 150 dpi it has 124.8 by 85.4 points.
    matrix = "0 85 -125 0 125 0" if turns else "125 0 0 85 0 0"
    stored = pdfs.image(pdf, np.rot90(scan, -turns).copy())
    pdfs.add_page(pdf, (125, 85), f"{matrix} cm /Scan Do", Scan=stored).Rotate = 90 * rotation
    np.testing.assert_array_equal(*pictures(pdf), np.rot90(scan, -rotation))


def test_only_the_crop_box_is_seen(pdf):
    pdfs.add_scan(pdf, NOISE, 144).CropBox = [10, 5, 60, 30]
    np.testing.assert_array_equal(*pictures(pdf), NOISE[40:90, 20:120])


@pytest.mark.parametrize("form", ["JPEG", "JPEG2000"])
def test_compressed_scans(form):
    page = pdfs.lettered("Rent is due")
    (pixels,) = pictures(pdfs.scanned([page], form=form))
    assert np.abs(pixels - page.astype(int)).mean() < 1


def test_a_scan_may_be_a_stencil_or_in_strips_or_within_forms(pdf):
    ink = NOISE[..., 0] > 127
    stencil = pdf.make_stream(
        np.packbits(ink, axis=1).tobytes(), Subtype=Name.Image, ImageMask=True, Width=150
    )
    stencil.Height = 100
    pdfs.add_page(pdf, (75, 50), "75 0 0 50 0 0 cm /Scan Do", Scan=stencil)
    strips = {f"S{i}": pdfs.image(pdf, NOISE[25 * i : 25 * i + 25]) for i in range(4)}
    placed = "".join(f"q 150 0 0 25 0 {75 - 25 * i} cm /S{i} Do Q " for i in range(4))
    pdfs.add_page(pdf, (150, 100), placed, **strips)
    inner = pdfs.drawing(pdf, (150, 100), placed, **strips)
    inner.Matrix = [0.5, 0, 0, 0.5, 0, 0]
    outer = pdfs.drawing(pdf, (75, 50), "/Inner Do", Inner=inner)
    pdfs.add_page(pdf, (37.5, 25), "0.5 0 0 0.5 0 0 cm /Outer Do", Outer=outer)
    first, second, third = pictures(pdf)
    np.testing.assert_array_equal(first, ink * 255)
    assert second.shape == third.shape == NOISE.shape


def test_a_fax_keeps_its_shape_at_its_finer_resolution(pdf):
    pdfs.add_page(pdf, (72, 72), "72 0 0 72 0 0 cm /Fax Do", Fax=pdfs.image(pdf, WHITE[:98, :204]))
    assert pictures(pdf)[0].shape == (204, 204)


def test_other_pages_get_200_dpi_and_a_given_dpi_holds_for_all(pdf):
    logo = pdfs.image(pdf, NOISE)
    pdfs.add_page(pdf, (144, 72), pdfs.text("Invoice") + "9 0 0 6 0 0 cm /Logo Do", Logo=logo)
    pdfs.add_scan(pdf, WHITE, 100)
    assert [pixels.shape[:2] for pixels in pictures(pdf)] == [(200, 400), (100, 300)]
    assert [pixels.shape[:2] for pixels in pictures(pdf, 50)] == [(50, 100), (50, 150)]
    with pytest.raises(ValueError, match="dpi must be from 1"):
        pictures(pdf, 0)


def test_an_invisible_ocr_layer_and_a_link_change_nothing(pdf):
    page = pdfs.add_scan(pdf, NOISE, over=pdfs.text("secret", mode=3))
    page.Annots = [Dictionary(Subtype=Name.Link, Rect=[0, 0, 50, 20], Border=[0, 0, 0])]
    np.testing.assert_array_equal(*pictures(pdf), NOISE)


@pytest.mark.parametrize(("dpi", "width"), [(100, 600), (300, 300)])
@pytest.mark.parametrize("add", [pdfs.add_stamp, pdfs.add_field, None])
def test_what_is_drawn_over_a_scan_shows_at_200_dpi_or_more(pdf, add, dpi, width):
    page = pdfs.add_scan(pdf, WHITE, dpi, over="" if add else pdfs.text("PAID", 10, 10))
    if add:
        add(pdf, page, "PAID")
    (pixels,) = pictures(pdf)
    assert pixels.shape[1] == width
    assert (pixels < 128).sum() > 300


def test_a_signed_photograph_with_a_point_for_each_pixel_is_not_enlarged(pdf):
    pdfs.add_stamp(pdf, pdfs.add_scan(pdf, np.zeros((30, 4032), np.uint8), 72), "Signed")
    assert pictures(pdf)[0].shape == (30, 4032)


def test_one_page_has_no_number_and_load_frame_warns_of_more(caplog):
    assert [page.number for page in read_pages(pdfs.scanned([NOISE]))] == [None]
    np.testing.assert_array_equal(load_frame(pdfs.scanned([NOISE])).pixels, NOISE)
    assert not caplog.text
    np.testing.assert_array_equal(load_frame(pdfs.scanned([NOISE, WHITE])).pixels, NOISE)
    assert "using the first page" in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfWarning: headers already sent\r\n" * 20 + pdfs.scanned([NOISE]),
        pdfs.scanned([NOISE]) + bytes(5000),
        pdfs.scanned([NOISE]).removesuffix(b"%%EOF\n"),
        re.sub(rb"startxref\n\d+", b"startxref\n7", pdfs.scanned([NOISE])),
        pdfs.scanned([NOISE], linearize=True),
        pdfs.scanned([NOISE], object_stream_mode=pikepdf.ObjectStreamMode.generate),
        pdfs.scanned([NOISE], encryption=pikepdf.Encryption(owner="only-against-printing")),
    ],
    ids=["junk", "padding", "no end", "bad table", "linearized", "object streams", "restricted"],
)
def test_files_that_viewers_open(content):
    np.testing.assert_array_equal(*pictures(content), NOISE)


def test_an_image_that_mentions_pdf_is_an_image():
    np.testing.assert_array_equal(*pictures(b"P5\n#%PDF-1.4\n2 1\n255\nAB"), [[65, 66]])


def test_a_password_is_named():
    with pytest.raises(ImageError, match="the PDF needs a password"):
        pictures(pdfs.scanned([NOISE], encryption=pikepdf.Encryption(user="pw", owner="pw")))


@pytest.mark.parametrize("linearize", [False, True])
def test_a_file_cut_anywhere_is_refused(linearize):
    whole = pdfs.scanned([NOISE, NOISE[::-1], NOISE[:, ::-1]], linearize=linearize)
    for length in range(10, len(whole) - 50, 997):
        with pytest.raises(ImageError, match=r"the PDF is (cut short|damaged)"):
            pictures(whole[:length])


def test_pages_appended_in_an_update_that_is_cut_short_are_missed(tmp_path):
    path, page = tmp_path / "book.pdf", Image.fromarray(NOISE)
    page.save(path)
    page.save(path, append=True)
    assert len(pictures(path)) == 2
    with pytest.raises(ImageError, match="cut short"):
        pictures(path.read_bytes()[:-2000])


def spoil_image(page):
    page.Resources.XObject.Scan.write(b"not a JPEG" * 50, filter=Name.DCTDecode)


def enlarge_page(page):
    page.MediaBox = [0, 0, 14400, 14400]


def enlarge_image(page):
    page.Resources.XObject.Scan.Width = page.Resources.XObject.Scan.Height = 20000


@pytest.mark.parametrize(
    ("spoil", "kind", "cause"),
    [
        (spoil_image, ImageError, "an image in the PDF is damaged"),
        (enlarge_page, TooLargeError, "at 200 dpi, 40000x40000 pixels is over .* a lower dpi"),
        (enlarge_image, TooLargeError, "20000x20000 pixels is over"),
    ],
)
def test_a_bad_page_is_reported_after_the_good_ones(pdf, spoil, kind, cause):
    pages = [pdfs.add_scan(pdf, NOISE) for _ in range(4)]
    spoil(pages[0])
    spoil(pages[2])
    numbers = []
    with pytest.raises(kind, match=rf"page 1: {cause}.* \(and 1 more"):
        numbers.extend(page.number for page in read_pages(pdfs.saved(pdf)))
    assert numbers == [2, 4]
    with pytest.raises(kind, match="page 1: "):
        load_frame(pdfs.saved(pdf))


def test_a_page_whose_object_is_lost_is_reported():
    whole = pdfs.scanned([WHITE] * 3)
    lost = re.sub(rb"(/Kids \[ \d+ 0 R )\d", rb"\g<1>0", whole)
    with pytest.raises(ImageError, match=r"page \d: the PDF is damaged"):
        pictures(lost)


def test_a_page_whose_picture_is_lost_is_reported():
    whole = pdfs.scanned([NOISE, WHITE])
    colours = whole.index(b"/DeviceRGB")
    start, end = whole.rindex(b"endobj", 0, colours), whole.index(b"endobj", colours)
    with pytest.raises(ImageError, match=r"page 1: the PDF is damaged, and this page .* empty"):
        pictures(whole[:start] + whole[end:])


def test_a_dynamic_xfa_form_is_refused_and_a_static_one_is_read(pdf, caplog):
    pdfs.add_field(pdf, pdfs.add_page(pdf, (200, 50), ""), "Jane Doe")
    pdf.Root.AcroForm.XFA = pdf.make_stream(b"<xdp/>")
    assert pictures(pdf)[0].min() == 0
    assert not caplog.text
    pdf.Root.NeedsRendering = True
    with pytest.raises(ImageError, match="dynamic XFA form"):
        pictures(pdf)


def test_attachments_are_reported(pdf, caplog):
    pdfs.add_scan(pdf, WHITE)
    pdf.attachments["more.pdf"] = pdfs.scanned([NOISE])
    assert len(pictures(pdf)) == 1
    assert "skipped the files attached to it: 1" in caplog.text


def test_threads_may_read_at_once(pdf):
    for number in range(20):
        pdfs.add_stamp(pdf, pdfs.add_page(pdf, (150, 60), pdfs.text(number, y=40)), "Jane Doe")
    content = pdfs.saved(pdf)
    alone = pictures(content)
    with ThreadPoolExecutor(6) as pool:
        for together in pool.map(pictures, [content] * 6):
            np.testing.assert_array_equal(together, alone)


def test_without_the_extra_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.delitem(sys.modules, "gpudetect.io.pdf.document", raising=False)
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    with pytest.raises(ImageError, match=r"PDF needs .* pip install '\.\[pdf\]'"):
        pictures(pdfs.scanned([WHITE]))


def test_a_written_pdf_is_valid_and_holds_each_picture():
    bilevel = np.where(NOISE[:, :147, 0] > 127, 255, 0).astype(np.uint8)
    drawn = pdfs.lettered("Rent is due")
    photograph = np.asarray(Image.fromarray(NOISE[:9, :9]).resize((200, 150)))
    written, file = [bilevel, drawn, photograph], io.BytesIO()
    write_pdf(file, [(pixels, PageSize(595.28, 100)) for pixels in written])
    with pikepdf.open(file, attempt_recovery=False) as pdf:
        assert not pdf.check_pdf_syntax()
        assert [float(side) for side in pdf.pages[0].MediaBox] == [0, 0, 595.28, 100]
        images = [pikepdf.PdfImage(page.Resources.XObject.Picture) for page in pdf.pages]
        assert images[0].bits_per_component == 1
        np.testing.assert_array_equal(images[0].as_pil_image(), bilevel > 0)
        np.testing.assert_array_equal(images[1].as_pil_image(), drawn)
        assert images[2].filters == ["/DCTDecode"]
        assert np.abs(np.asarray(images[2].as_pil_image(), int) - photograph).mean() < 3
