"""PDFs through the commands and the Python API. Their rendering is tested in tests/io."""

import io
import json
import signal
import subprocess
import sys
import tarfile
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence
from scipy.ndimage import maximum_filter

from gpudetect import Detector, binarize, redact
from gpudetect.io import read_pages
from gpudetect.redaction.boxes import boxes_of
from gpudetect.redaction.finding import Finder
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


@pytest.mark.parametrize(
    "command", ["detect", "binarize -o out.tif", "batch -o out", "redact -o out.pdf"]
)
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


def ink_left_in(original, redacted):
    """The share of a page's ink that still has paper near it, so that its shape shows."""
    grey, hidden = (np.atleast_3d(pixels)[..., 0] for pixels in (original, redacted))
    return (maximum_filter(hidden, 7)[grey < 128] > 128).mean()


def test_a_redacted_pdf_holds_only_masked_pictures_at_the_original_sizes(cli):
    pdf, blank = pdfs.pikepdf.new(), np.full((120, 360), 255, np.uint8)
    pdfs.add_scan(pdf, PAGES[0], over=pdfs.text("Secret layer", mode=3))
    pdfs.add_scan(pdf, np.rot90(PAGES[1]).copy()).Rotate = 90
    pdfs.add_stamp(pdf, pdfs.add_scan(pdf, blank), "Secret stamp")
    pdfs.add_field(pdf, pdfs.add_page(pdf, (200, 60), ""), "Secret field")
    cropped = pdfs.add_page(pdf, (400, 400), pdfs.text("Secret line") + pdfs.text("Secret", y=300))
    cropped.CropBox = [10, 0, 160.5, 60]
    pdf.docinfo["/Author"] = "Secret author"
    pdf.attachments["notes.txt"] = b"Secret notes"
    Path("a.pdf").write_bytes(pdfs.saved(pdf))

    cli("redact a.pdf -o out.pdf --keep-metadata")
    for before, after in zip(read_pages("a.pdf"), read_pages("out.pdf"), strict=True):
        assert ink_left_in(before.frame.pixels, after.frame.pixels) == 0
        assert after.frame.pixels.mean() > 80
    with pdfs.pikepdf.open("out.pdf", attempt_recovery=False) as out:
        sizes = [[float(side) for side in page.MediaBox][2:] for page in out.pages]
        assert sizes == [[259.2, 86.4]] * 3 + [[200, 60], [150.5, 60]]
        assert set(out.trailer.keys()) == {"/Root", "/Size"}
        assert set(out.Root.keys()) == {"/Pages", "/Type"}
        assert len(out.objects) == 2 + 3 * len(sizes)
        for page in out.pages:
            assert set(page.keys()) == {"/Contents", "/MediaBox", "/Parent", "/Resources", "/Type"}
            steps = pdfs.pikepdf.parse_content_stream(page)
            assert [str(step.operator) for step in steps] == ["cm", "Do"]


def test_boxes_are_saved_and_taken_page_by_page(cli):
    cli("redact lease.pdf -o first.pdf --dpi 150 --save-boxes boxes.jsonl")
    cli("redact lease.pdf -o second.pdf --dpi 150 --boxes boxes.jsonl")
    saved = [json.loads(line) for line in Path("boxes.jsonl").read_text().splitlines()]
    assert [(record["page"], record["width"]) for record in saved] == [(1, 540), (2, 540), (3, 540)]
    for first, second in zip(read_pages("first.pdf"), read_pages("second.pdf"), strict=True):
        assert (first.frame.pixels != second.frame.pixels).mean() < 0.001
    refused = cli("redact lease.pdf -o third.pdf --boxes boxes.jsonl", status=1)
    assert "is 360x120, not 540x180" in refused.stderr

    found = records(cli("detect lease.pdf"))
    found[1]["detections"] = []
    Path("boxes.jsonl").write_text("\n".join(map(json.dumps, found)))
    redact("lease.pdf", "third.pdf", boxes="boxes.jsonl")
    hidden = [page.frame.pixels for page in read_pages("third.pdf")]
    assert [round(left, 1) for left in map(ink_left_in, PAGES, hidden)] == [0, 1, 0]


def test_redact_names_a_folder_s_outputs_by_their_content(cli):
    Path("in").mkdir()
    for name in ("a.pdf", "b.jpg", "c.mp4"):
        Path("in", name).write_bytes(Path("lease.pdf").read_bytes())
    Path("blank.png").rename("in/d.pdf")
    written = redact("in", "out", dpi=20)
    assert [path.name for path in written] == ["a.pdf", "b.jpg.pdf", "c.mp4.pdf", "d.pdf.png"]
    assert [len(list(read_pages(path))) for path in written] == [3, 3, 3, 1]


def test_redact_writes_every_page_or_nothing(cli):
    pdf = pdfs.pikepdf.new()
    for size in ((72, 72), (14400, 14400)):
        pdfs.add_page(pdf, size, "")
    Path("plan.pdf").write_bytes(pdfs.saved(pdf))
    assert "plan.pdf: page 2: at 200 dpi" in cli("redact plan.pdf -o out.pdf", status=1).stderr
    assert "several pages" in cli("redact lease.pdf -o out.png", status=1).stderr
    assert "not a PDF" in cli("redact sign.png -o out.pdf", status=1).stderr
    assert not [*Path().glob("out.*"), *Path().glob(".*.part")]
    cli("redact lease.pdf -o out.tif")
    assert len(list(read_pages("out.tif"))) == 3


@pytest.mark.skipif(sys.platform == "win32", reason="signals a thread")
@pytest.mark.parametrize("name", ["book.pdf", "book.tif"])
def test_ctrl_c_stops_redact_within_a_long_file(cli, monkeypatch, name):
    page, searched = Image.new("L", (40, 40)), []
    page.save(name, save_all=True, append_images=[page] * 59)

    def in_still(_, picture):
        searched.append(picture.page)
        if picture.page == 20:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return boxes_of(np.zeros((0, 4, 2)), 0)

    monkeypatch.setattr(Finder, "in_still", in_still)
    with pytest.raises(KeyboardInterrupt):
        redact(name, f"out-{name}")
    assert len(searched) < 60
    assert not [*Path().glob("out-*"), *Path().glob(".*.part")]


COPY_PAGES = """
import resource
from gpudetect.io.frames import read_sized_pages
from gpudetect.io.pdf.writing import write_pdf

def pages():
    for (frame, number), size in read_sized_pages("book.pdf"):
        if number in (10, 100):
            print(resource.getpagesize() * int(open("/proc/self/statm").read().split()[1]))
        yield frame.pixels, size

with open("copy.pdf", "wb") as file:
    write_pdf(file, pages())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_is_level_over_many_pages(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (400, 400), np.uint8)
    (tmp_path / "book.pdf").write_bytes(pdfs.scanned([noise] * 100))
    printed = subprocess.check_output([sys.executable, "-c", COPY_PAGES], cwd=tmp_path)
    early, late = map(int, printed.split())
    assert late - early < 20 * noise.size
