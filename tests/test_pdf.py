"""PDFs through the commands and the Python API. Their rendering is tested in tests/io."""

import io
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence

from gpudetect import Detector, binarize
from gpudetect.io import read_pages
from tests import pdfs
from tests.cli.conftest import run, shop_sign  # noqa: F401
from tests.video.servers import serving

LINES = "Lease of the upper flat", "Rent is due monthly", "Keys are returned"
PAGES = [pdfs.lettered(line) for line in LINES]
CASE = Path(__file__).parents[2] / "shared/data/cases/scan_pdf.pdf"


@pytest.fixture
def cli(run):  # noqa: F811
    """Runs a command line in a folder that holds lease.pdf."""
    Path("lease.pdf").write_bytes(pdfs.scanned(PAGES))
    return run


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_detect_finds_in_each_page_what_it_finds_in_its_picture(cli):
    found = records(cli("detect lease.pdf --draw drawn"))
    assert [record["page"] for record in found] == [1, 2, 3]
    for record, pixels in zip(found, PAGES, strict=True):
        Image.fromarray(pixels).save("page.png")
        (alone,) = records(cli("detect page.png"))
        assert record["detections"] == alone["detections"] != []
        assert Path(f"drawn/lease_p{record['page']}_boxes.png").exists()


@pytest.mark.skipif(not CASE.exists(), reason="needs the shared data")
def test_the_scan_of_jpeg_and_fax_pages(cli):
    found = records(cli(f"detect {CASE}"))
    assert [record["page"] for record in found] == [1, 2, 3]
    for record, right in zip(found, (328, 295, 365), strict=True):
        ((start, _, end, _),) = (line["quad"] for line in record["detections"])
        np.testing.assert_allclose([*start, *end], [32, 31, right, 59], atol=8)


@pytest.mark.parametrize("name", ["a.PDF", "a", "a.bin", "a.jpg", "a.mp4", "a.mjpeg"])
def test_a_pdf_of_jpegs_is_never_a_video(cli, name):
    Path(name).write_bytes(pdfs.scanned(PAGES, form="JPEG"))
    found = records(cli(f"detect {name}"))
    assert [(record["page"], "frame" in record) for record in found] == [
        (page, False) for page in (1, 2, 3)
    ]


def test_an_archive_that_holds_a_pdf_is_not_taken_for_it(cli):
    Path("lease.pdf").write_bytes(pdfs.scanned(PAGES, form="JPEG"))
    with tarfile.open("both.tar", "w", format=tarfile.USTAR_FORMAT) as tar:
        tar.add("lease.pdf", "a.pdf")
        tar.add("lease.pdf", "b.pdf")
    Path("signed.p7m").write_bytes(b"0\x80\0\0" + Path("lease.pdf").read_bytes())
    archive, signed = records(cli("detect both.tar signed.p7m", status=1))
    assert "give it to gpudetect batch" in archive["error"]
    assert "holds a PDF in a wrapper" in signed["error"]


def test_a_folder_with_a_locked_pdf(cli):
    locked = pdfs.scanned(PAGES, encryption=pdfs.pikepdf.Encryption(user="pw", owner="pw"))
    Path("locked.pdf").write_bytes(locked)
    found = records(cli("detect . --dpi 50", status=1))
    assert [r["width"] for r in found if r["source"] == "lease.pdf"] == [180] * 3
    assert [r["error"] for r in found if r["source"] == "locked.pdf"] == [
        "the PDF needs a password: save a copy without one"
    ]


@pytest.mark.parametrize("command", ["detect", "binarize -o out.tif", "batch -o out"])
@pytest.mark.parametrize("dpi", ["0", "nan", "1e9"])
def test_a_bad_dpi(cli, command, dpi):
    assert "dpi must be from 1" in cli(f"{command} lease.pdf --dpi {dpi}", status=2).stderr


def test_a_pdf_by_url_is_fetched_once(cli):
    Path("lease.pdf").rename("1234")
    with serving(Path(), "chunked") as server:
        found = records(cli(f"detect {server.url}/1234 --dpi 50"))
    assert [(record["page"], record["width"]) for record in found] == [(1, 180), (2, 180), (3, 180)]
    assert server.requests == ["/1234"]


def test_a_stream_takes_every_page_from_memory_too(cli):
    content = Path("lease.pdf").read_bytes()
    for source in ("lease.pdf", iter(["lease.pdf"]), content, io.BytesIO(content)):
        found = [(each.page, each.frame, len(each)) for each in Detector().stream(source)]
        assert found == [(1, None, 1), (2, None, 1), (3, None, 1)]


def test_binarize_writes_every_page_at_its_size(cli):
    white = [~binarize.tmms(pixels) for pixels in PAGES]
    cli("binarize lease.pdf -o out.tif")
    with Image.open("out.tif") as tiff:
        for page, wanted in zip(ImageSequence.Iterator(tiff), white, strict=True):
            np.testing.assert_array_equal(page, wanted)
            assert page.info["dpi"] == pytest.approx((100, 100))
    cli("binarize lease.pdf -o out.pdf")
    np.testing.assert_array_equal([page.frame.pixels > 0 for page in read_pages("out.pdf")], white)
    cli("binarize lease.pdf -o out.pdf --dpi 50")
    assert next(read_pages("out.pdf")).frame.pixels.shape == (60, 180)


def test_binarize_refuses_an_output_that_would_lose_something(cli):
    assert "several pages" in cli("binarize lease.pdf -o out.png", status=2).stderr
    assert "not a PDF" in cli("binarize sign.png -o out.pdf", status=2).stderr
    assert not list(Path().glob("out.*"))
