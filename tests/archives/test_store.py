"""The output folder, at every instant of a run, and when it cannot be used."""

import json
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from gpudetect.archives import index, store
from gpudetect.archives.items import Done
from gpudetect.archives.job import Job
from gpudetect.archives.store import open_store
from gpudetect.io import outputs
from tests.archives.helpers import lines, records, write

JOB = Job({"format": "jsonl"}, "/", False, ["/photos"])
NAMES = "abcde"


def opened(folder):
    return open_store(Path(folder), JOB, ["/photos"])


def good(name):
    pages = (json.dumps({"source": name, "page": page, "detections": []}) for page in (1, 2))
    return Done(name, "".join(f"{page}\n" for page in pages), 2, 0, None)


def work(folder, failing=""):
    with opened(folder) as results:
        results.delete_errors()
        for name in NAMES:
            if name not in results.index:
                results.add(Done.failure(name, "bad") if name in failing else good(name))
            if name == "c":
                results.flush()
        results.flush()
        return results.index.totals()


@contextmanager
def each_state_of(folder):
    """What a kill would leave, at each line of the code that writes."""
    states, watched, earlier = [], {m.__file__ for m in (index, store, outputs)}, sys.gettrace()

    def trace(frame, _event, _argument):
        if frame.f_code.co_filename not in watched:
            return None
        files = {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
        if files not in states[-1:]:
            states.append(files)
        return trace

    sys.settrace(trace)
    try:
        yield states
    finally:
        sys.settrace(earlier)


def test_a_kill_at_any_instant_of_a_run_or_a_retry_loses_and_repeats_nothing():
    with each_state_of(Path("results")) as states:
        work("results", failing="bd")
        work("results")
    expected = sorted(line for name in NAMES for line in good(name).lines.splitlines())
    assert len(states) > 20
    for files in states:
        shutil.rmtree("killed", ignore_errors=True)
        Path("killed").mkdir()
        write("killed", files)
        firsts = [record["source"] for record in records("killed") if record.get("page") != 2]
        assert len(firsts) == len(set(firsts))
        assert work("killed") == (10, 0, 0)
        assert lines("killed") == expected
        assert not [*Path("killed").rglob("*.part")]


@pytest.mark.parametrize("lost", ["part-000001.jsonl", ".gpudetect/index.sqlite"])
def test_what_is_deleted_is_made_again(lost):
    work("results")
    before = lines("results")
    Path("results", lost).unlink()
    assert work("results") == (10, 0, 0)
    assert lines("results") == before


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        (".gpudetect/job.json", b'{"version": 2}', "has format 2"),
        (".gpudetect/job.json", b"[", "job.json: is damaged"),
        (".gpudetect/index.sqlite", b"?" * 999, "delete it, and it will be rebuilt"),
        ("part-000001.jsonl", b'{"sour', "part-000001.jsonl: is damaged"),
    ],
)
def test_state_that_cannot_be_used_is_named(name, data, message):
    work("results")
    write("results", {name: data})
    with pytest.raises(ValueError, match=message):
        work("results")


def test_a_folder_with_other_results_is_left_alone():
    write("results", {"mine.jsonl": b"{}\n"})
    with pytest.raises(ValueError, match=r"holds mine\.jsonl and no job"):
        work("results")
    assert [path.name for path in Path("results").iterdir()] == ["mine.jsonl"]


def test_one_run_at_a_time_within_a_process_too():
    with opened("results"), pytest.raises(ValueError, match="another run"):
        work("./results/../results")
    work("results")
