import io
import json
import tracemalloc
import zipfile

import numpy as np
import pytest

from gpudetect import Detector, ModelError
from gpudetect.demo import sample
from gpudetect.model import Model, shipped_models
from gpudetect.model.files import FORMAT_VERSION


def saved(name="scene"):
    file = io.BytesIO()
    Model.load(name).save(file)
    return file.getvalue()


def edited(path, edit):
    with np.load(io.BytesIO(saved())) as file:
        arrays = dict(file)
    header = json.loads(arrays["header"].tobytes())
    edit(header, arrays)
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    return path


@pytest.mark.parametrize("name", shipped_models())
def test_a_saved_model_gives_the_same_boxes(name, tmp_path):
    (tmp_path / "copy.npz").write_bytes(saved(name))
    found = [Detector(model, "numpy")(sample()[0]).quads for model in (name, tmp_path / "copy.npz")]
    assert len(found[0])
    np.testing.assert_array_equal(*found)


def test_shipped_weights_total_under_ten_megabytes():
    assert sum(len(saved(name)) for name in shipped_models()) < 10e6


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ModelError, match=r"sene: neither .* \(fabrizio, scene, zini\)"):
        Detector("sene")


@pytest.mark.parametrize(
    "damage",
    [
        lambda good: b"",
        lambda good: b"not a model",
        lambda good: good[: len(good) // 2],
        lambda good: good[:20_000] + bytes(64) + good[20_064:],
    ],
)
def test_a_damaged_file_is_named(damage, tmp_path):
    (tmp_path / "bad.npz").write_bytes(damage(saved()))
    with pytest.raises(ModelError, match=r"bad\.npz: damaged, or not a gpudetect model"):
        Detector(tmp_path / "bad.npz")


@pytest.mark.parametrize(
    "edit",
    [
        lambda header, arrays: arrays.pop("text/first"),
        lambda header, arrays: arrays.update({"text/first": np.array([print], object)}),
        lambda header, arrays: arrays.update({"text/first": arrays["text/first"][1:]}),
        lambda header, arrays: arrays["text/mean"].fill(np.nan),
        lambda header, arrays: header["classifiers"].pop("gaps"),
        lambda header, arrays: header["settings"]["segment"].update(window=8),
        lambda header, arrays: header["settings"]["layers"][0].update(descriptors={"sift": {}}),
    ],
)
def test_a_model_that_does_not_hold_together_is_refused(edit, tmp_path):
    with pytest.raises(ModelError, match=r"odd\.npz: damaged"):
        Detector(edited(tmp_path / "odd.npz", edit))


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    newer = edited(tmp_path / "new.npz", lambda header, _: header.update(format=FORMAT_VERSION + 1))
    with pytest.raises(ModelError, match="upgrade gpudetect"):
        Detector(newer)


def with_member(path, shape, dtype, zeros=0, method=zipfile.ZIP_DEFLATED):
    """A model whose ``text/first`` declares this shape and type, and holds so many zero bytes."""
    edited(path, lambda header, arrays: arrays.pop("text/first"))
    with zipfile.ZipFile(path, "a", method) as archive, archive.open("text/first.npy", "w") as file:
        header = {"descr": dtype, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        file.write(bytes(zeros))
    return path


@pytest.mark.parametrize(
    ("shape", "dtype", "zeros"),
    [
        ((3000, 1000), "<f4", 12_000_000),
        ((3000, 1000), "|u1", 3_000_000),
        ((10**6, 10**6), "<f4", 0),
        ((10**6, 10**3), "|V0", 0),
        ((10,), "<f4", 12_000_000),
    ],
)
def test_huge_arrays_are_refused_before_they_are_inflated(
    shape, dtype, zeros, tmp_path, monkeypatch
):
    monkeypatch.setattr("gpudetect.model.files.MAX_BYTES", 10_000_000)
    path = with_member(tmp_path / "bomb.npz", shape, dtype, zeros)
    tracemalloc.start()
    with pytest.raises(ModelError, match=r"bomb\.npz: its arrays are over the limit of 10 MB"):
        Model.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000


def test_compression_that_inflates_without_limit_is_refused(tmp_path):
    with pytest.raises(ModelError, match="not compressed as NumPy does it"):
        Model.load(with_member(tmp_path / "odd.npz", (1,), "<f4", 4, zipfile.ZIP_BZIP2))


def test_settings_of_megabytes_are_refused(tmp_path):
    with pytest.raises(ModelError, match="far too long"):
        Model.load(edited(tmp_path / "odd.npz", lambda header, _: header.update(x=[[]] * 300_000)))
