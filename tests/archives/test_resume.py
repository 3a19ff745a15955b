"""Second runs, and workers that die."""

import errno
import os
from dataclasses import replace
from pathlib import Path

import pytest

from gpudetect import BackendError, Detector
from gpudetect.archives import shards
from gpudetect.archives.cluster import local_cluster
from gpudetect.model import Model
from tests.archives.helpers import (
    Poison,
    detected,
    die,
    lines,
    numbers,
    picture,
    pictures,
    tar_of,
    write,
)


@pytest.fixture
def poisoned(client):
    client.register_plugin(Poison())
    yield
    client.wait_for_workers(2)
    client.unregister_worker_plugin(Poison.name)


def test_added_files_are_picked_up_however_the_source_is_spelt(run, tmp_path, monkeypatch):
    write("project/photos", pictures(2))
    Path("link").symlink_to("project/photos")
    monkeypatch.chdir("project")
    run("photos", "results")
    spellings = [(".", "link/"), ("project/photos", "."), (".", tmp_path / "project/./photos")]
    for number, (folder, source) in enumerate(spellings, 2):
        write(tmp_path / "project/photos", {f"{number}.png": picture(number)})
        monkeypatch.chdir(tmp_path / folder)
        assert run(source, tmp_path / "project/results").new == 1
    monkeypatch.chdir(Path("project").rename("moved"))
    assert run("photos", "results").new == 0
    assert lines("results") == detected("photos")


def test_errors_stay_until_they_are_retried(run):
    write("photos", {"1.png": picture(1), "2.png": b"junk", "3.png": b"junk"})
    assert run("photos", "results").failed == 2
    write("photos", {"2.png": picture(2)})
    assert run("photos", "results")[2:] == (2, 0)
    assert run("photos", "results", retry_errors=True)[2:] == (1, 2)
    assert lines("results") == detected("photos")


def test_another_job_is_refused_and_a_copy_of_the_model_is_not(run):
    write(".", {"photos/1.png": picture(1), "other/photos/1.png": picture(3)})
    run("photos", "results")
    model = Model.load("scene")
    name, part = next(iter(model.classifiers.items()))
    field, weights = next(iter(vars(part).items()))
    retrained = model.classifiers | {name: replace(part, **{field: weights + 1})}
    changes = {
        "model": {"detector": Detector(replace(model, classifiers=retrained))},
        "threshold": {"detector": Detector(threshold=0.0123)},
        "gamma": {"detector": Detector(gamma=1)},
        "heights": {"detector": Detector(heights=(5, 50))},
        "level line, not word": {"level": "word"},
        "roi": {"roi": (0, 0, 9, 9)},
        "format": {"format": "parquet"},
    }
    for told, change in changes.items():
        with pytest.raises(ValueError, match=rf"other settings \({told}"):
            run("photos", "results", **change)
    with pytest.raises(ValueError, match="another source"):
        run("other/photos", "results")
    model.save("copy.npz")
    assert run(["photos", "other"], "results", Detector("copy.npz")).new == 1


@pytest.mark.usefixtures("poisoned")
def test_a_worker_killed_in_mid_run_changes_no_record(run):
    write("photos", pictures(30) | {"once.png": picture(1)})
    run("photos", "results")
    assert Path("photos/once.died").exists()
    assert lines("results") == detected("photos")


@pytest.mark.usefixtures("poisoned")
def test_a_result_that_is_lost_with_two_workers_is_made_again(run):
    write("photos", {"late.png": picture(1)})
    run("photos", "results")
    assert Path("photos/late.lost").exists()
    assert Path("photos/late.died").exists()
    assert lines("results") == detected("photos")


@pytest.mark.usefixtures("poisoned")
def test_a_file_that_kills_its_worker_is_recorded_and_its_neighbours_are_done(run):
    write("photos", pictures(20) | {"poison.png": picture(1)})
    listed = [f"{number}.png" for number in range(20)]
    Path("photos/list").write_text("\n".join([*listed[:5], "poison.png", *listed[5:]]))
    assert run("photos/list", "results").failed == 1
    found = numbers("results")
    assert "its worker died" in found.pop("photos/poison.png")
    assert found == {f"photos/{number}.png": number for number in range(20)}


@pytest.mark.usefixtures("poisoned")
def test_a_file_that_hangs_its_decoder_times_out_and_its_neighbours_are_done(run):
    write("photos", pictures(4) | {"hang.png": picture(1)})
    assert run("photos", "results", timeout=1).failed == 1
    found = numbers("results")
    assert found.pop("photos/hang.png") == "timed out: not decoded in 1 seconds"
    assert found == {f"photos/{number}.png": number for number in range(4)}


@pytest.mark.parametrize("form", ["jsonl", "parquet"])
def test_an_error_of_listing_goes_once_the_listing_is_good(run, form):
    whole = {"a.tar": tar_of(pictures(1).items()), "b.tgz": tar_of(pictures(1).items(), "gz")}
    write(".", {"a.tar": b"cut", "b.tgz": whole["b.tgz"][:30], "c.tgz": whole["b.tgz"][:30]})
    bad = os.fsdecode(b"caf\xe9.png")
    write(".", {bad: b"", "list": b"a.tar\nb.tgz\nc.tgz\nlater\ncaf\xe9.png"})
    assert run("list", "results", format=form).failed == 5
    write(".", whole | {"later/1.png": picture(1)})
    summary = run("list", "results", format=form)
    assert (summary.images, summary.failed, summary.new) == (3, 2, 3)
    errors = (done for shard in Path("results").glob("errors-*") for done in shards.read(shard))
    assert sorted(done.name for done in errors) == ["c.tgz", bad]


def test_a_scheduler_that_dies_with_a_result_stops_the_run_and_it_resumes(run, monkeypatch):
    write("photos", pictures(4))
    monkeypatch.setenv("TMPDIR", str(Path.cwd()))
    with local_cluster("numpy", 1) as doomed:
        doomed.run_on_scheduler(lambda dask_scheduler: dask_scheduler.handlers.update(gather=die))
        with pytest.raises(BackendError, match="the cluster has gone: run again"):
            run("photos", "results", scheduler=doomed)
    run("photos", "results")
    assert lines("results") == detected("photos")


def test_a_full_disk_stops_the_run_and_it_resumes(run, monkeypatch):
    write("photos", pictures(2))
    run("photos", "results")
    write("photos", pictures(5))

    def full(_file):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(
            ValueError, match=r"part-\d+\.jsonl: No space left on device.*run again"
        ):
            run("photos", "results")
    assert run("photos", "results").new == 3
    assert lines("results") == detected("photos")


def test_an_interrupt_keeps_what_was_done(run, client):
    write("photos", pictures(40))
    seen = []

    def interrupt(done, _total):
        if done:
            seen.append(done)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("photos", "results", progress=interrupt)
    assert [len(lines("results"))] == seen
    assert run("photos", "results").new == 40 - seen[0]
    assert lines("results") == detected("photos")
    plugins = client.run_on_scheduler(lambda dask_scheduler: [*dask_scheduler.worker_plugins])
    assert not [name for name in plugins if name.startswith("gpudetect")]


def test_work_in_flight_is_bounded(run, client):
    write("photos", {f"{number}.png": picture(0) for number in range(100)})
    held, earlier = [], set(client.futures)
    run("photos", "results", progress=lambda *_: held.append(len(set(client.futures) - earlier)))
    assert 2 <= max(held) <= 12


def test_workers_that_cannot_work_blame_no_image(run, client):
    if any(client.run(_has_a_gpu).values()):
        pytest.skip("needs a machine without a GPU")
    write("photos", pictures(2))
    with pytest.raises(BackendError, match="cuda backend cannot run"):
        run("photos", "results", Detector(backend="cuda"))
    assert not lines("results")


def _has_a_gpu():
    return Path("/dev/nvidiactl").exists()
