import io
import json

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
