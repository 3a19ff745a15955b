"""Tars against Python's own reader, at every kind of cut."""

import io
import tarfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gpudetect.archives.items import MAX_BYTES, Item, Kind
from gpudetect.archives.members import ArchiveReader, SequentialTarReader
from gpudetect.archives.storage import Storage
from tests.archives.helpers import tar_of, zip_of

NAMES = st.text("abé \udce9", min_size=1, max_size=150).map("{}.jpg".format)
MEMBERS = st.lists(st.tuples(NAMES, st.binary(max_size=1500)), min_size=1, max_size=5)
FORMS = st.sampled_from([tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
seeded = settings(
    max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)


def contents(data):
    """The name of each input of an archive, with its bytes or its error."""
    Path("a").write_bytes(data)
    archives, stream = ArchiveReader(Storage()), SequentialTarReader(Storage())
    items, rest = archives.list_members(Item("a", "a", Kind.ARCHIVE))
    if rest:
        items = [
            item if item.error else stream.load(item)
            for item in [*SequentialTarReader(Storage()).members(rest)]
        ]
        stream.close()
    return [(i.name, i.error or (archives.read(i) if i.data is None else i.data)) for i in items]


def named(members):
    return [(f"a/{name}", data) for name, data in members]


@seeded
@given(MEMBERS, MEMBERS, FORMS, st.sampled_from(["", "gz"]))
def test_joined_tars_give_every_member(first, second, form, compression):
    joined = tar_of(first, compression, form) + tar_of(second, compression, form)
    assert contents(joined) == named(first + second)


@seeded
@given(MEMBERS, FORMS, st.data())
def test_a_cut_tar_gives_its_whole_members_and_a_failure(members, form, choices):
    data = tar_of(members, form=form)
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        ends = [info.offset_data + -(-info.size // 512) * 512 for info in tar]
    cut = choices.draw(st.integers(0, ends[-1]) | st.sampled_from(ends))
    *whole, (name, error) = contents(data[:cut])
    assert whole == named(members[: sum(end <= cut for end in ends)])
    assert name == "a"
    assert "truncated" in error


def test_a_damaged_header_is_not_taken_for_the_end():
    data = bytearray(tar_of([("1.jpg", b"one"), ("2.jpg", b"two")]))
    data[data.index(b"2.jpg")] ^= 1
    assert contents(data)[1] == ("a", "damaged or truncated tar: unreadable from byte 1024")


def test_a_link_in_a_tar_is_reported():
    link = tarfile.TarInfo("2.jpg")
    link.type, link.linkname = tarfile.LNKTYPE, "1.jpg"
    assert contents(link.tobuf() + bytes(1024)) == [("a/2.jpg", "is a link to 1.jpg in its tar")]


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [(8, b"\1", "is encrypted"), (24, (MAX_BYTES + 1).to_bytes(4, "little"), "over the limit")],
)
def test_a_zip_member_is_refused_from_its_directory(place, value, message):
    data = bytearray(zip_of([("1.jpg", b"one"), ("2.jpg", b"two")]))
    start = data.index(b"PK\1\2") + place
    data[start : start + len(value)] = value
    first, second = contents(data)
    assert message in first[1]
    assert second == ("a/2.jpg", b"two")


def test_zstandard_is_named():
    assert "Zstandard" in contents(b"\x28\xb5\x2f\xfd" + bytes(600))[0][1]
