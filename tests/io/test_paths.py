"""Listing inputs, naming outputs, and writing them safely."""

import os
import stat
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudetect.io.errors import OutputError
from gpudetect.io.listing import InputFile, list_images
from gpudetect.io.names import output_stems, page_stem
from gpudetect.io.outputs import Outputs


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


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
