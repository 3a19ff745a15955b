"""What a worker does with its inputs."""

import faulthandler
import json
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest
from numba.core import event
from PIL import Image

from gpudetect import Detector
from gpudetect.archives.items import Item
from gpudetect.archives.search import Search
from gpudetect.archives.storage import Storage
from gpudetect.archives.worker import DetectorPlugin
from gpudetect.backend import threads
from gpudetect.backend.batcher import Batcher
from gpudetect.backend.cpu import NumpyBackend
from gpudetect.demo import sample
from gpudetect.io import load_frame
from tests.archives.helpers import detected, picture, pictures, write


def items_of(folder):
    return [Item(str(path), str(path)) for path in sorted(Path(folder).iterdir())]


def plugin_on(backend):
    return DetectorPlugin(Detector(backend=backend), "line", None, Storage())


def test_a_gpu_is_given_batches_that_other_threads_have_read():
    write("photos", pictures(6) | {"bad.png": b"junk"})
    readers, batches, checks = set(), [], []

    def fetch(item):
        readers.add(threading.get_ident())
        return Path(item.path)

    def detect(_primitives, frames):
        batches.append(len(frames))
        if any(frame.pixels.shape[1] == 204 for frame in frames):
            raise IndexError("a fault")
        return [Detector()(frame.pixels) for frame in frames]

    gpu = NumpyBackend()
    gpu.name = "cuda"
    with Batcher(gpu, load_frame, detect) as batcher:
        done = Search(fetch, batcher, lambda: checks.append(1))(items_of("photos"))
    assert threading.get_ident() not in readers
    assert batches[0] == 6
    assert len(checks) == 1
    expected = detected("photos")
    expected[4] = json.dumps({"source": "photos/4.png", "error": "IndexError('a fault')"})
    assert [each.lines.strip() for each in done] == expected


def test_cuda_gives_the_boxes_of_the_cpu(cuda_backend):
    write("photos", {"0.png": picture(0), "1.png": picture(1)})
    done = plugin_on(cuda_backend).search(items_of("photos")).inputs
    for each, line in zip(done, detected("photos"), strict=True):
        ours, theirs = (
            [d["quad"] for d in json.loads(s)["detections"]] for s in (each.lines, line)
        )
        assert np.array(ours) == pytest.approx(np.array(theirs), abs=0.5)


def test_new_sizes_compile_nothing():
    street, plugin = Image.fromarray(sample()[0]), plugin_on("numpy")
    for folder, sizes in {"one": [(960, 600)], "many": [(1, 1), (31, 700), (333, 211)]}.items():
        Path(folder).mkdir()
        for size in sizes:
            street.resize(size).save(f"{folder}/{size}.bmp")
        # Numba takes this lock to compile a loop, and to load one from its cache.
        with event.install_recorder("numba:compiler_lock") as compilations:
            assert not any(done.error for done in plugin.search(items_of(folder)).inputs)
    assert not compilations.buffer


def test_the_last_of_two_overlapping_jobs_restores_the_threads_of_opencv():
    first, second, before = plugin_on("numpy"), plugin_on("numpy"), cv2.getNumThreads()
    cv2.setNumThreads(3)
    seen = []
    for step in (first.setup, second.setup, first.teardown, second.teardown):
        step(None)
        seen.append(cv2.getNumThreads())
    cv2.setNumThreads(before)
    assert seen == [1, 1, 1, 3]


def test_a_worker_in_the_process_of_the_caller_never_ends_it(monkeypatch):
    timers = []
    monkeypatch.setattr(faulthandler, "dump_traceback_later", lambda *_, **__: timers.append(1))
    write("photos", pictures(1))
    plugin = DetectorPlugin(Detector(backend="numpy"), "line", None, Storage(), timeout=9)
    assert plugin.search(items_of("photos")).inputs[0].images == 1
    assert not timers


def test_a_task_keeps_to_one_core(monkeypatch):
    monkeypatch.setattr(threads, "_allowed", lambda: 4)
    monkeypatch.setattr(threads, "_pool", None)
    Path("photos").mkdir()
    Image.fromarray(sample()[0]).save("photos/street.bmp")
    assert plugin_on("numpy").search(items_of("photos")).inputs[0].with_text
    assert threads.workers() == 4
