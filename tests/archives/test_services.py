"""Services that fail, and web servers with their quirks."""

import errno
import os
import random
import tempfile
import time
from email.utils import formatdate
from pathlib import Path
from types import SimpleNamespace

import pytest

from gpudetect import BackendError
from gpudetect.archives import faults, web
from gpudetect.archives.faults import Cause, RequestError
from gpudetect.archives.items import Item
from gpudetect.archives.storage import Storage, failed
from gpudetect.io import ImageError
from tests.archives.helpers import numbers, picture, pictures, tar_of, zip_of
from tests.archives.server import CUT, Answer, s3_error, serving


@pytest.fixture
def server():
    with serving() as server:
        yield server


@pytest.fixture
def waits(monkeypatch):
    """The waits of this process, on a clock that only they move."""
    waited = []
    clock = SimpleNamespace(sleep=waited.append, monotonic=lambda: sum(waited), time=time.time)
    monkeypatch.setattr(faults, "time", clock)
    return waited


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(faults, "BACKOFF_SECONDS", (0.001, 0.001))


@pytest.fixture(params=["http", "s3"])
def store(request, server):
    """A storage, and the URL of /bucket in it."""
    if request.param == "s3":
        return Storage(server.s3), "s3://bucket"
    return Storage(), f"{server.url}/bucket"


def publish(server, start, count):
    """Serve pictures, list them in a file, and return what `numbers` should give."""
    server.files |= {f"/bucket/{name}": data for name, data in pictures(count).items()}
    expected = {f"{start}/{number}.png": number % 100 for number in range(count)}
    Path("list").write_text("\n".join(expected))
    return expected


def cause_of_fetching(storage, url):
    try:
        storage.fetch(url)
    except Exception as error:
        return failed(Item(url, url), error).cause
    return None


def test_faults_are_retried_with_growing_waits(server, store, waits):
    storage, bucket = store
    server.files["/bucket/a"] = b"whole"
    server.fail_first(s3_error(503, "SlowDown"), Answer(500), Answer(429), CUT, Answer(502))
    assert storage.fetch(f"{bucket}/a") == b"whole"
    assert len(server.requests) == 6
    pauses = [wait for wait in waits if wait]
    assert len(pauses) == 5
    assert all(0.5 * 2**n <= pause <= 0.75 * 2**n for n, pause in enumerate(pauses))


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(server, store, waits, as_date):
    storage, bucket = store
    server.files["/bucket/a"] = b"whole"
    value = formatdate(time.time() + 201, usegmt=True) if as_date else "200"
    server.fail_first(Answer(429, b"", (("Retry-After", value),)))
    assert storage.fetch(f"{bucket}/a") == b"whole"
    assert sum(waits) == pytest.approx(200, abs=30 if as_date else 0.001)


def test_a_service_that_asks_for_hours_is_left_alone(server, waits):
    server.fail_first(Answer(503, b"", (("Retry-After", "7200"),)))
    storage = Storage()
    assert {cause_of_fetching(storage, f"{server.url}/{n}") for n in range(9)} == {Cause.OUTAGE}
    assert len(server.requests) == 1
    assert sum(waits) < 1


@pytest.mark.usefixtures("waits")
@pytest.mark.parametrize(
    ("answer", "cause", "requests"),
    [
        (s3_error(404, "NoSuchKey"), Cause.INPUT, 1),
        (s3_error(403, "AccessDenied"), Cause.REFUSAL, 1),
        (s3_error(500, "InternalError"), Cause.SERVER_ERROR, 7),
        (Answer(504, b"<html>"), Cause.OUTAGE, 7),
    ],
)
def test_what_an_answer_is_due_to(server, store, answer, cause, requests):
    storage, bucket = store
    server.fault = lambda path: answer
    assert cause_of_fetching(storage, f"{bucket}/a") == cause
    assert len(server.requests) == requests


def test_a_mount_that_has_lost_its_server_is_not_the_fault_of_the_image():
    error = ImageError("a.png: Stale file handle")
    error.__cause__ = OSError(errno.ESTALE, os.strerror(errno.ESTALE))
    assert faults.cause_of(error) == Cause.REFUSAL
    assert faults.cause_of(ImageError("a.png: damaged")) == Cause.INPUT


@pytest.mark.usefixtures("waits")
def test_a_service_that_is_down_is_spared_and_found_again(monkeypatch):
    monkeypatch.setattr(faults, "random", random.Random(1))
    retrier, sent, down = faults.Retrier(faults.BACKOFF_SECONDS), [], True

    def request():
        sent.append(1)
        if down:
            raise ConnectionRefusedError

    def succeeds(url):
        try:
            retrier.call(url, request)
        except RequestError:
            return False
        return True

    assert not any(succeeds("s3://one/a") for _ in range(1000))
    assert len(sent) < 60
    down = False
    assert succeeds("s3://other/a")
    outcomes = [succeeds("s3://one/a") for _ in range(5000)]
    assert all(outcomes[outcomes.index(True) :])


@pytest.mark.usefixtures("waits")
def test_a_listing_goes_on_from_the_page_that_failed(server):
    def page(key, more):
        entry = f"<Contents><Key>{key}</Key><Size>1</Size></Contents>"
        return Answer(200, f"<ListBucketResult>{entry}{more}</ListBucketResult>".encode())

    more = "<IsTruncated>true</IsTruncated><NextContinuationToken>next</NextContinuationToken>"
    server.fail_first(page("a", more), Answer(503), page("b", ""))
    assert [*Storage(server.s3).objects("s3://bucket")] == [("a", 1), ("b", 1)]
    assert ["token=next" in path for path in server.requests] == [False, True, True]


def test_an_expired_token_stops_the_run_and_a_plain_rerun_resumes(run, server):
    expected = publish(server, "s3://bucket", 40)
    server.fault = lambda path: len(server.requests) > 30 and s3_error(400, "ExpiredToken")
    with pytest.raises(BackendError, match=r"ExpiredToken.*run again to resume"):
        run("list", "results", storage_options=server.s3)
    assert numbers("results").items() < expected.items()
    server.fail_first()
    assert run("list", "results", storage_options=server.s3).failed == 0
    assert numbers("results") == expected


@pytest.mark.usefixtures("impatient")
def test_an_outage_stops_the_run_and_a_plain_rerun_resumes(run, server):
    server.files = {f"/{number}.png": picture(0) for number in range(150)}
    Path("list").write_text("\n".join(server.url + path for path in server.files))
    server.fault = lambda path: Answer(503)
    with pytest.raises(BackendError, match=rf"{server.url} is down.*503.*run again to resume"):
        run("list", "results")
    server.fail_first()
    assert run("list", "results").failed == 0
    assert numbers("results") == {server.url + path: 0 for path in server.files}


@pytest.mark.usefixtures("impatient")
def test_only_a_missing_input_stays_an_error(run, server):
    expected = publish(server, f"{server.url}/bucket", 6)
    answers = {"/bucket/1.png": Answer(403), "/bucket/2.png": Answer(500), "/bucket/3.png": CUT}
    server.fault = (answers | {"/bucket/4.png": Answer(404)}).get
    assert run("list", "results").failed == 4
    server.fail_first()
    assert run("list", "results")[2:] == (1, 3)
    missing = {f"{server.url}/bucket/4.png": "No such file or directory"}
    assert numbers("results") == expected | missing


@pytest.mark.usefixtures("impatient")
def test_a_fault_inside_an_archive_is_not_taken_for_damage(run, server):
    inside = [*pictures(2).items()]
    server.files = {"/a.tar": tar_of(inside), "/b.tgz": tar_of(inside, "gz")}
    server.files["/c.zip"] = zip_of(inside)
    Path("list").write_text("\n".join(server.url + path for path in server.files))
    server.fault = lambda path: server.requests.count(path) > 3 and Answer(503)
    assert run("list", "results").failed >= 3
    assert all("503" in error for error in numbers("results").values())
    server.fail_first()
    run("list", "results")
    assert numbers("results") == {
        f"{server.url}{path}/{n}.png": n for path in server.files for n in (0, 1)
    }


@pytest.mark.parametrize("ranges", [True, False])
def test_archives_and_lists_on_a_server_with_or_without_ranges(run, server, ranges):
    inside = [*pictures(4).items()]
    archives = {"a.tar": tar_of(inside), "b.tgz": tar_of(inside, "gz"), "c.zip": zip_of(inside)}
    server.files = {f"/{name}": data for name, data in archives.items()}
    server.files["/list"], server.ranges = "\n".join(archives).encode(), ranges
    run(f"{server.url}/list", "results")
    assert numbers("results") == {
        f"{server.url}/{name}/{n}.png": n for name in archives for n in range(4)
    }
    assert ranges or server.requests.count("/a.tar") <= 5


@pytest.mark.parametrize("ranges", [True, False])
def test_a_range_is_right_whatever_the_server_sends(server, ranges):
    data = random.Random(0).randbytes(300_000)
    server.files, server.ranges = {"/a": data, "/empty": b""}, ranges
    for start, size in ((0, 5), (200_000, 70_000), (299_999, 9), (300_000, 1)):
        assert Storage().read(f"{server.url}/a", start, size) == data[start : start + size]
    with Storage().open(f"{server.url}/empty") as file:
        assert file.read() == b""


@pytest.mark.usefixtures("waits")
def test_a_download_that_breaks_off_starts_afresh(server):
    server.files, server.ranges = {"/a": b"all"}, False
    server.fail_first(None, CUT)
    with Storage().open(f"{server.url}/a") as file:
        assert file.read() == b"all"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_download_that_fills_the_disk_stops_the_run(server, monkeypatch):
    server.files, server.ranges = {"/a": bytes(100_000)}, False
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: open("/dev/full", "r+b"))  # noqa: PTH123, SIM115
    with pytest.raises(BackendError, match="temporary folder"):
        Storage().open(f"{server.url}/a")


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ("/a%2Fb%3A.png?key=c%2Fd%3D%7e&e=f+g", None),
        ("/a//b;c.png", None),
        ("/é 100%.png#part", "/%C3%A9%20100%25.png"),
        ("/lists/../a.png", "/a.png"),
    ],
)
def test_a_url_is_sent_as_written_after_a_redirect_too(server, given, sent):
    sent = sent or given
    server.files[sent] = b"found"
    assert Storage().fetch(server.url + given) == b"found"
    server.fail_first(Answer(302, b"", (("Location", sent),)))
    assert Storage().fetch(f"{server.url}/moved") == b"found"


def test_storage_options_reach_a_web_server(server):
    server.files["/a"] = b"abc"
    assert Storage({"headers": {"X-Key": "open"}}).read(f"{server.url}/a", 1, 1) == b"b"
    assert server.last_headers["X-Key"] == "open"


def test_a_web_folder_is_listed_from_its_links(server):
    def index(*names):
        links = "".join(f'<a href="{name}">' for name in names)
        return Answer(200, links.encode(), (("Content-Type", "text/html"),))

    pages = {"/set": index("1.png", "day/"), "/set/day": index("2.png", "../")}
    server.fault = lambda path: pages[path.rstrip("/")]
    assert dict(Storage().objects(f"{server.url}/set/")).keys() == {"1.png", "day/2.png"}


def test_a_huge_download_is_refused(server, monkeypatch):
    monkeypatch.setattr(web, "MAX_BYTES", 9)
    server.files["/a"] = bytes(10)
    assert cause_of_fetching(Storage(), f"{server.url}/a") == Cause.INPUT
