"""Models and half-done jobs that an earlier release stored still work. See stored/README.md.

Only the documented interface is used here, so these tests hold across any change of internals.
"""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from shapely import Polygon

from gpudetect import Detector, batch


class Stored(NamedTuple):
    folder: Path
    images: str
    models: dict


@pytest.fixture(params=["repository", "shared"])
def stored(request):
    if request.param == "repository":
        folder = Path(__file__).parent / "stored"
        return Stored(folder, "pictures", {"scene": "scene.npz", "zini": "zini.npz"})
    folder = request.getfixturevalue("shared_data") / "stored"
    return Stored(folder, "photos", {"scene": "tuned.npz", "zini": "zini.npz"})


def records(*files):
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def iou(one, other):
    one, other = Polygon(one), Polygon(other)
    return one.intersection(other).area / one.union(other).area


def assert_same_boxes(quads, record):
    expected = [box["quad"] for box in record["detections"]]
    assert len(quads) == len(expected), record["source"]
    for quad in expected:
        assert max(iou(quad, found) for found in quads) >= 0.9, record["source"]


def writable_copy(source, target):
    """`copytree` would keep the modes of a read-only source."""
    for file in filter(Path.is_file, source.rglob("*")):
        copy = target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


@pytest.mark.parametrize("kind", ["scene", "zini"])
def test_a_stored_model_finds_the_words_that_it_found(stored, kind):
    model = stored.folder / stored.models[kind]
    detector = Detector(model=model, backend="numpy")
    expected = records(model.with_suffix(".jsonl"))
    assert sum(len(record["detections"]) for record in expected) >= 10
    for record in expected:
        assert_same_boxes(detector(stored.folder / record["source"], level="word").quads, record)


def test_a_half_done_batch_resumes(stored, tmp_path, monkeypatch):
    writable_copy(stored.folder, tmp_path)
    monkeypatch.chdir(tmp_path)
    output = Path("half-done")
    job = output / ".gpudetect" / "job.json"
    job.write_text(job.read_text().replace('"FOLDER"', json.dumps(str(tmp_path.resolve()))))
    shards = {shard: shard.read_bytes() for shard in output.glob("*.jsonl")}
    images = sorted(image.as_posix() for image in Path(stored.images).iterdir())
    detector = Detector(model=stored.models["scene"], backend="numpy")

    summary = batch(stored.images, output, detector, workers=1)

    assert (summary.images, summary.failed, summary.new) == (len(images), 0, 2)
    assert {shard: shard.read_bytes() for shard in shards} == shards
    results = records(*output.glob("*.jsonl"))
    assert sorted(record["source"] for record in results) == images
    for record in results:
        assert_same_boxes(detector(record["source"]).quads, record)
