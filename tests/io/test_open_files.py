"""Open binary files are images too."""

import gzip
import io
import os
import tempfile
import zipfile

import numpy as np
import pytest

from gpudetect.io import ImageError, load_rgb, read_pages
from gpudetect.io.frames import image_size
from tests.io.pictures import encoded, sign

TIFF = encoded(sign(), "TIFF", compression="tiff_lzw")


def assert_is_the_sign(file):
    position = file.tell()
    assert np.array_equal(load_rgb(file), sign())
    assert image_size(file) == (128, 48)
    assert len(list(read_pages(file))) == 1
    assert (file.closed, file.tell()) == (False, position)


@pytest.mark.parametrize("make", [io.BytesIO, tempfile.TemporaryFile, tempfile.NamedTemporaryFile])
def test_a_file_that_was_just_written_is_read_from_its_start_and_left_as_it_was(make):
    with make() as file:
        file.write(TIFF)
        assert_is_the_sign(file)


def test_files_within_archives(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(TIFF))
    with gzip.open(tmp_path / "a.gz") as file:
        assert_is_the_sign(file)
    with zipfile.ZipFile(io.BytesIO(), "w") as archive:
        archive.writestr("a.tif", TIFF)
        assert_is_the_sign(archive.open("a.tif"))


def test_a_file_that_cannot_seek():
    reader, writer = os.pipe()
    os.write(writer, encoded(sign()[:8], "PNG"))
    os.close(writer)
    with os.fdopen(reader, "rb") as file:
        assert np.array_equal(load_rgb(file), sign()[:8])


@pytest.mark.parametrize(("mode", "cause"), [("r", "binary"), ("ab", "reading"), ("rb", "known")])
def test_errors_name_the_file_and_the_cause(tmp_path, mode, cause):
    (path := tmp_path / "a.png").write_text("not a picture")
    with path.open(mode) as file, pytest.raises(ImageError, match=rf"a\.png: .*{cause}"):
        load_rgb(file)
    with pytest.raises(ImageError, match="is closed"):
        load_rgb(file)
