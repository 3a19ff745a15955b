"""Every shipped model, from pixels to boxes, on the CUDA backend."""

import sys

import numpy as np
import pytest
from skimage import data

from gpudetect import Detector
from gpudetect.backend.cuda import CudaBackend
from gpudetect.backend.limits import MAX_FRAMES
from gpudetect.model import shipped_models
from tests.backend.helpers import sign
from tests.emulator import emulated_backend, rules

every_model = pytest.mark.parametrize("model", shipped_models())


def pictures():
    noise = np.random.default_rng(0).integers(0, 256, (61, 131, 3), np.uint8)
    return [noise[:, :1], sign(), noise, data.page(), data.astronaut()[330:480, 100:400]]


def assert_identical(found, expected):
    for name in ("quads", "scores", "parents"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), name)
    np.testing.assert_array_equal(found.mask(), expected.mask())


@every_model
def test_both_backends_find_the_same_boxes(model, cuda_backend):
    """Only ``scene`` is the same bit for bit: the papers' SVMs round as cuBLAS and CuPy do."""
    lines = 0
    for image in pictures():
        found, expected = (Detector(model, each).levels(image) for each in (cuda_backend, "numpy"))
        lines += len(expected["line"])
        for level, boxes in expected.items():
            if model == "scene":
                assert_identical(found[level], boxes)
            np.testing.assert_allclose(found[level].quads, boxes.quads, atol=0.5)
            np.testing.assert_allclose(found[level].scores, boxes.scores, atol=0.01)
    assert lines >= 4


@every_model
def test_a_result_does_not_depend_on_its_batch(model, backend):
    detector = Detector(model, backend)
    images = [sign(), np.zeros((1, 1), np.uint8), data.page()[:60, :250]]
    together = detector.batch([*images, images[0]], level="char")
    alone = [detector(image, level="char") for image in images]
    assert [len(each) > 0 for each in alone] == [True, False, True]
    for found, expected in zip(together, [*alone, alone[0]], strict=True):
        assert_identical(found, expected)


def test_an_image_on_the_device_gives_the_same_boxes(cuda_backend, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", cuda_backend.cupy)
    found = Detector(backend=cuda_backend)(cuda_backend.cupy.asarray(sign()))
    assert len(found)
    assert_identical(found, Detector(backend="numpy")(sign()))


def test_a_batch_too_dense_for_one_block_gives_the_same_boxes(cuda_backend):
    backend, images = CudaBackend(cuda_backend.cupy), [sign(), data.page()[:60, :250]]
    backend.device.memory = 2**21
    found, expected = (Detector(backend=b).batch(images, level="char") for b in (backend, "numpy"))
    for pair in zip(found, expected, strict=True):
        assert_identical(*pair)


@pytest.mark.parametrize("seed", [1, 2])
def test_the_order_of_threads_does_not_matter(seed):
    found = Detector(backend=emulated_backend(seed))(sign(), level="char")
    assert_identical(found, Detector(backend="numpy")(sign(), level="char"))


@pytest.mark.parametrize(("level", "most_waits"), [("line", 8), ("word", 8), ("char", 9)])
def test_scene_takes_few_launches_and_waits_for_one_frame_or_many(level, most_waits):
    backend = emulated_backend()
    detector, cupy = Detector(backend=backend), backend.cupy

    def cost(images):
        """A copy counts as a launch."""
        cupy.launches = cupy.copies = cupy.synchronisations = 0
        assert sum(map(len, detector.batch(images, level=level)))
        return cupy.launches + cupy.copies, cupy.synchronisations

    cost([sign()])  # Uploads the weights.
    blanks = [np.full((20, 20 + extra), 200, np.uint8) for extra in range(MAX_FRAMES - 3)]
    launches, waits = cost([sign()])
    assert launches <= 50
    assert waits <= most_waits
    assert cost([sign(), data.page()[:60], *blanks, sign()[:, ::-1]]) == (launches, waits)


@every_model
def test_cupy_has_every_name_that_the_stages_use(model):
    cupy = pytest.importorskip("cupy")
    backend = emulated_backend()
    # With the stand-in's own guard off, a name that CuPy lacks gets as far as the check below.
    backend.cupy.admit = backend.cupy.names.add
    Detector(model, backend)(sign(), level="char")
    assert {"empty", "ascontiguousarray"} <= backend.cupy.names
    for name in backend.cupy.names:
        assert rules.lookup(cupy, name) is not None
