"""Every kind of source, through a real cluster."""

import codecs
import json
import os
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from PIL import Image

from gpudetect.archives import members
from gpudetect.demo import sample
from tests.archives.helpers import (
    detected,
    lines,
    numbers,
    picture,
    pictures,
    records,
    tar_of,
    write,
    zip_of,
)

COMPRESSIONS = ("", ""), (".", "gz"), (".", "bz2"), (".", "xz")
NOT_UTF8 = os.fsdecode(b"caf\xe9.png")


@pytest.fixture
def mixed():
    odd = ["a b/ünï.PNG", "new\nline.zip?.png", NOT_UTF8, "deep/er/still.png", "quote\"'.png"]
    write("photos", pictures(6) | {name: picture(11 + n) for n, name in enumerate(odd)})
    write("photos", {"a.jpg": picture(3, "JPEG"), "cut.jpg": picture(3, "JPEG")[:900]})
    write("photos", {"empty.png": b"", "notes.txt": b"", "._a.jpg": b"", ".git/x.png": b""})
    sign = Image.fromarray(sample()[0][215:295, 640:940])
    thumbnail = Image.fromarray(sample()[0][336:366, 84:176])
    sign.save("photos/scan.tif", save_all=True, append_images=[thumbnail, sign.rotate(180)])
    thumbnail.save("photos/thumbnail.png")
    Image.new("L", (9, 9)).save("photos/dot.png")


@pytest.mark.usefixtures("mixed")
def test_a_folder_gives_the_lines_of_detect(run):
    told = []
    summary = run("photos", "photos/results", progress=lambda *counts: told.append(counts))
    expected = detected("photos")
    assert lines("photos/results") == expected
    parsed = [*map(json.loads, expected)]
    with_text = sum(bool(record.get("detections")) for record in parsed)
    assert with_text > 0
    assert summary == (17, with_text, 2, 17)
    assert told[-1] == (17, 17)
    assert run("photos", "photos/results") == summary._replace(new=0)


@pytest.mark.usefixtures("mixed")
def test_parquet_holds_the_same_records_and_resumes_without_its_index(run):
    summary = run("photos", "results", format="parquet")
    rows = pq.read_table("results").to_pylist()
    for row in rows:
        if raw := row.pop("raw_source"):
            row["source"] = raw.decode(errors="surrogatepass")
    filled = [json.dumps({k: v for k, v in row.items() if v is not None}) for row in rows]
    assert sorted(filled) == detected("photos")
    Path("results/.gpudetect/index.sqlite").unlink()
    assert run("photos", "results", format="parquet") == summary._replace(new=0)


def test_links_loops_and_pipes(run):
    write(".", {"photos/day/1.png": picture(1), "elsewhere/2.png": picture(2)})
    links = {
        "photos/day/up": "..",
        "photos/again": "day",
        "photos/out": "../elsewhere",
        "elsewhere/back": "../photos",
        "photos/alias.png": "day/1.png",
        "photos/dangling.png": "nothing",
        "photos/self.png": "self.png",
    }
    for link, target in links.items():
        Path(link).symlink_to(target)
    pipes = [f"photos/pipe.{suffix}" for suffix in ("png", "tar", "tgz", "zip")]
    for pipe in [*pipes, "photos/pipe"]:
        os.mkfifo(pipe)
    run("photos", "results")
    assert numbers("results") == {
        "photos/day/1.png": 1,
        "photos/alias.png": 1,
        "elsewhere/2.png": 2,
        "photos/dangling.png": "No such file or directory",
        "photos/self.png": "Too many levels of symbolic links",
        **dict.fromkeys(pipes, "not a regular file"),
    }


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_archives_in_a_folder(run):
    inside = [("./a/1.png", picture(1)), ("a/1.json", b"{}"), ("a/._1.png", b"junk")]
    inside += [("__MACOSX/2.png", b"junk"), ("2.png", picture(2)), ("2.png", picture(3))]
    archives = {f"s.tar{dot}{kind}": tar_of(inside, kind) for dot, kind in COMPRESSIONS}
    archives |= {"s.zip": zip_of(inside), "misnamed.tar": tar_of(inside, "gz")}
    write("shards", archives)
    assert run("shards", "results").images == 3 * len(archives)
    found = numbers("results")
    for name in archives:
        (twin,) = (source for source in found if source.startswith(f"shards/{name}/2.png#"))
        assert [found[f"shards/{name}/{n}"] for n in ("a/1.png", "2.png")] == [1, 2]
        assert found[twin] == 3
    write(".", {"1.png": picture(1)})
    alone = json.loads(detected("1.png")[0])["detections"]
    assert all(r["detections"] == alone for r in records("results") if r["width"] == 201)
    assert run([f"shards/{name}" for name in archives] + ["shards"], "results").new == 0


def test_archives_of_more_than_a_page(run):
    count = members._MEMBERS_PER_PAGE + 1
    Image.new("L", (2, 2)).save("dot.png")
    inside = [(f"{number}.png", Path("dot.png").read_bytes()) for number in range(count)]
    write(".", {"a.tar": tar_of(inside), "b.zip": zip_of(inside)})
    run(["a.tar", "b.zip"], "results")
    assert set(numbers("results")) == {f"{a}/{n}" for a in ("a.tar", "b.zip") for n, _ in inside}


def test_truncated_archives_are_finished_once_they_are_whole(run):
    inside = [*pictures(4).items()]
    whole = {"a.tar": tar_of(inside), "b.tgz": tar_of(inside, "gz"), "c.zip": zip_of(inside)}
    cuts = {name: data[:-2000] for name, data in whole.items()}
    write("shards", cuts | {"a.tar": whole["a.tar"][: whole["a.tar"].index(picture(3)) + 99]})
    assert run("shards", "results").failed == 3
    found = numbers("results")
    assert all("truncated" in found[f"shards/{name}"] for name in whole)
    assert [found.get(f"shards/a.tar/{n}.png") for n in range(4)] == [0, 1, 2, None]
    write("shards", whole)
    run("shards", "results", retry_errors=True)
    assert numbers("results") == {f"shards/{a}/{n}.png": n for a in whole for n in range(4)}


@pytest.mark.parametrize(
    ("mark", "encoding", "newline"),
    [
        (b"", "utf-8", "\n"),
        (codecs.BOM_UTF8, "utf-8", "\r\n"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n"),
    ],
)
def test_a_list_file(run, tmp_path, mark, encoding, newline):
    write(".", {"set/é.png": picture(1), "2.data": picture(2), "set/more/3.png": picture(3)})
    write(".", {"set/4.zip": zip_of([("4.png", picture(4))]), "set/unlisted.png": picture(5)})
    entries = ["é.png", "", "2.data ", f'"{tmp_path}/set/é.png"', "more/", "4.zip", "./more/3.png"]
    Path("set/list.txt").write_bytes(mark + newline.join([*entries, "gone.png"]).encode(encoding))
    run("set/list.txt", "results")
    assert numbers("results") == {
        "set/é.png": 1,
        "2.data": 2,
        "set/more/3.png": 3,
        "set/4.zip/4.png": 4,
        "set/gone.png": "No such file or directory",
    }


def test_a_list_of_absolute_paths_gives_them_back_and_names_a_wrong_encoding(run, tmp_path):
    write(".", {"1.png": picture(1), "café.png": picture(2)})
    Path("list").write_bytes(f"{tmp_path}/1.png\n{tmp_path}/café.png".encode("latin-1"))
    run("list", "results")
    assert numbers("results") == {
        f"{tmp_path}/1.png": 1,
        f"{tmp_path}/{NOT_UTF8}": "not found, and its line is not UTF-8",
    }


@pytest.mark.parametrize(
    ("data", "message"), [(b"Rar!\x1a\x07\0", "line 1 is not text"), (b"\n", "no images")]
)
def test_a_source_without_inputs_is_refused_and_fixes_nothing(run, data, message):
    write(".", {"source": data, "1.png": picture(1)})
    with pytest.raises(ValueError, match=message):
        run("source", "results")
    assert run("1.png", "results", level="word").images == 1
