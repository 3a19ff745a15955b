"""Listing inputs, naming outputs, and writing them safely."""

import os
import resource
import stat
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudetect.io.errors import OutputError
from gpudetect.io.listing import InputFile, list_images
from gpudetect.io.names import output_stems, page_stem
from gpudetect.io.outputs import OutputFileError, Outputs


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@contextmanager
def file_size_limit(size):
    """As on a full disk, a write that passes this size is made in part, and the next one fails."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def stems(*paths):
    return [
        stem.as_posix()
        for stem in output_stems([InputFile(Path(p), Path(Path(p).name)) for p in paths])
    ]


def test_folders_give_their_images_in_natural_order(tmp_path):
    images = ["[a]*.PNG", "img_2.jpg", "img_10.JPG", "sub/deep/看板.tiff"]
    strays = ["._img_2.jpg", "notes.txt", "Thumbs.db", ".git/a.png", "__MACOSX/a.png", "out/a.png"]
    touch(tmp_path, *images, *strays)
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    found = list(list_images([tmp_path, tmp_path / "notes.txt"], skip=[tmp_path / "out"]))
    assert [source.name.as_posix() for source in found] == [*images, "notes.txt"]
    assert [source.path for source in found] == [tmp_path / n for n in [*images, "notes.txt"]]


def test_stems_change_only_where_they_would_collide():
    assert stems("a.jpg", "b.v2.png") == ["a", "b.v2"]
    assert stems("a.jpg", "A.png", "b.jpg") == ["a.jpg", "A.png", "b"]
    assert stems("day/1/a.jpg", "day/2/a.jpg") == ["1/a", "2/a"]
    assert stems("a.jpg", "a.jpg") == ["a", "a~2"]
    assert stems("scan.tif", "scan_p2.png") == ["scan", "scan_p2~2"]


NAMES = st.tuples(
    st.sampled_from(["", "x/", "y/", "../", "/x/"]),
    st.sampled_from(["a", "A", "a~2", "a.jpg", "a_p1", "b"]),
    st.sampled_from(["", ".jpg", ".JPG", ".png", ".tif"]),
).map("".join)


@given(st.lists(NAMES, max_size=8))
def test_stems_are_distinct_and_stay_inside_the_output_folder(paths):
    found = stems(*paths)
    assert len({stem.lower() for stem in found}) == len(paths)
    assert not any(stem.startswith("/") or ".." in stem.split("/") for stem in found)
    pages = [
        page_stem(Path(s), 1).as_posix()
        for s, p in zip(found, paths, strict=True)
        if p.endswith(".tif")
    ]
    assert not {page.lower() for page in pages} & {stem.lower() for stem in found}


def test_a_file_appears_whole_or_not_at_all(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    path.chmod(0o600)

    def interrupted():
        with Outputs().open(path) as file:
            file.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
    with Outputs().open(path) as file:
        file.write(b"new")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("new", [path])
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize("name", ["a.jpg", "link.jpg", "sub/../a.jpg", "new/../a.jpg"])
def test_an_input_is_never_overwritten(tmp_path, name):
    touch(tmp_path, "a.jpg", "sub/b")
    (tmp_path / "link.jpg").symlink_to("a.jpg")
    with (
        pytest.raises(OutputError, match="is an input"),
        Outputs([tmp_path / "a.jpg"]).open(tmp_path / name),
    ):
        pass


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with Outputs().open(pipe) as file:
        file.write(b"boxes")
    assert os.read(reader, 9) == b"boxes"
    os.close(reader)
    assert pipe.is_fifo()


def test_an_error_names_the_file_that_met_it_and_no_other(tmp_path):
    def write_both():
        with Outputs().open(tmp_path / "big") as big, Outputs().open(tmp_path / "small"):
            big.write(bytes(100_000))

    with pytest.raises(OutputFileError, match="big: File too large"), file_size_limit(1000):
        write_both()
    with pytest.raises(FileNotFoundError), Outputs().open(tmp_path / "out"):
        (tmp_path / "input").read_bytes()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("old", [[], ["old"]])
def test_a_run_that_fails_before_its_first_record_changes_nothing(tmp_path, live, old):
    for text in old:
        (tmp_path / "out").write_text(text)
    with pytest.raises(KeyboardInterrupt), Outputs(live=live).open_records(tmp_path / "out"):
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == old


def test_a_live_run_s_files_reach_the_disk_without_a_further_write(tmp_path, monkeypatch):
    synced, event = {}, threading.Event()

    def fsync(descriptor):
        status = os.fstat(descriptor)
        synced[status.st_ino] = status.st_size
        if status.st_size == len("record"):
            event.set()

    monkeypatch.setattr(os, "fsync", fsync)
    with Outputs(live=True).open(tmp_path / "crop") as file:
        file.write(b"png")
    with Outputs(live=True).open_records(tmp_path / "records") as records:
        records.append(b"record")
        assert event.wait(60)
        assert synced == {path.stat().st_ino: path.stat().st_size for path in tmp_path.iterdir()}
