"""PDFs in folders, archives and lists, and by URL."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests import pdfs
from tests.archives.helpers import detected, lines, records, tar_of, write, zip_of
from tests.video.servers import serving

BOOK = pdfs.scanned([pdfs.lettered("Rent is due"), np.full((40, 60), 255, np.uint8)], form="JPEG")


def pages(folder):
    return {(record["source"], record.get("page") or record["error"]) for record in records(folder)}


def test_every_page_wherever_the_pdf_is(run):
    members = [("a.pdf", BOOK)]
    packed = {"t.tar": tar_of(members), "t.tgz": tar_of(members, "gz"), "z.zip": zip_of(members)}
    write(".", {"in/a.PDF": BOOK, "no-suffix": BOOK, "web/1234": BOOK})
    write("in", packed)
    with serving(Path("web").absolute()) as server:
        summary = run(["in", "no-suffix", f"{server.url}/1234"], "out")
    names = "in/a.PDF", "no-suffix", f"{server.url}/1234", *(f"in/{name}/a.pdf" for name in packed)
    assert pages("out") == {(name, page) for name in names for page in (1, 2)}
    assert summary[:3] == (12, 6, 0)
    assert set(detected("in/a.PDF")) < set(lines("out"))


def test_a_bad_page_is_an_error_beside_the_good_ones(run):
    pdf = pdfs.pikepdf.new()
    for size in ((72, 72), (14400, 14400), (72, 72)):
        pdfs.add_page(pdf, size, "")
    write("in", {"plan.pdf": pdfs.saved(pdf), "cut.pdf": BOOK[:-500]})
    assert run("in", "out").failed == 2
    too_large = "at 200 dpi, 40000x40000 pixels is over the limit of 268 megapixels"
    assert pages("out") == {
        ("in/plan.pdf", 1),
        ("in/plan.pdf", f"page 2: {too_large}: give a lower dpi"),
        ("in/plan.pdf", 3),
        ("in/cut.pdf", "the PDF is cut short, so pages may be missing"),
    }


def test_dpi_is_a_setting_of_the_job(run):
    write("in", {"a.pdf": BOOK})
    run("in", "out", dpi=50)
    assert sorted(record["width"] for record in records("out")) == [30, 180]
    with pytest.raises(ValueError, match="dpi 50, not None"):
        run("in", "out")

    state = Path("out/.gpudetect/job.json")
    job = json.loads(state.read_text())
    del job["settings"]["dpi"]  # As in a job that began before there was such a setting.
    state.write_text(json.dumps(job))
    assert run("in", "out").new == 0
