"""Every shipped model, from pixels to boxes, on the CUDA backend."""

import sys

import numpy as np
import pytest
from skimage import data

from gpudetect import Detector
from gpudetect.backend.cuda import CudaBackend, graphs
from gpudetect.demo import sample
from gpudetect.detections import LEVELS
from gpudetect.model import DEFAULT_MODEL, shipped_models
from tests.emulator import StandIn, emulated_backend, rules
from tests.pictures import matches

pytestmark = pytest.mark.parametrize("model", shipped_models())


def test_both_backends_find_the_same_boxes(model, cuda_backend, numpy_backend):
    noise = np.random.default_rng(0).integers(0, 256, (61, 131, 3), np.uint8)
    images = [sample()[0][120:380, :620], data.page(), data.astronaut()[200:], noise, noise[:, :1]]
    detectors = [Detector(model, backend) for backend in (cuda_backend, numpy_backend)]
    for level in LEVELS:
        found, expected = ([d.xyxy for d in each.batch(images, level=level)] for each in detectors)
        assert sum(map(len, expected)) >= 4
        for these, those in ((found, expected), (expected, found)):
            assert sum(map(matches, these, those)) >= 0.995 * sum(map(len, these)), level


def test_an_image_on_the_device_gives_the_same_boxes(model, cuda_backend, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", cuda_backend.cupy)
    image = sample()[0][120:190, 360:620]
    on_device, on_host = Detector(model, cuda_backend).batch(
        [cuda_backend.cupy.asarray(image), image]
    )
    assert len(on_host)
    np.testing.assert_allclose(on_device.quads, on_host.quads, atol=0.01)


def test_launches_and_waits_do_not_grow_with_frames_or_regions(model):
    backend = emulated_backend()
    detector, cupy = Detector(model, backend), backend.cupy

    def cost(images):
        detector.batch(images)  # Uploads the weights, and sizes the tables.
        cupy.launches = cupy.copies = cupy.synchronisations = 0
        found = detector.batch(images)
        return sum(map(len, found)), cupy.launches, cupy.copies, cupy.synchronisations

    page = data.page()
    nothing, *idle = cost([np.full_like(page, 200)])
    assert (nothing, idle[-1]) == (0, 1)
    variants = set(cupy.variants)
    lines, *busy = cost([page, page[:150], page[:, :300], sample()[0][120:320, :620]])
    assert lines >= 4
    assert busy == idle
    if model == DEFAULT_MODEL:
        assert cupy.variants == variants, "other sizes would make CuPy compile other kernels"


def test_a_graph_gives_the_same_boxes_in_three_launches(model, cuda_backend, monkeypatch):
    cupy, emulated = cuda_backend.cupy, isinstance(cuda_backend.cupy, StandIn)
    if emulated and model == "fabrizio":
        pytest.skip("its thousands of support vectors are too slow to emulate")
    monkeypatch.setattr(graphs, "RUNS_BEFORE_RECORDING", 1)
    backend, picture = CudaBackend(cupy, graphs=True), sample()[0]
    detector = Detector(model, backend)
    detector(picture[110:180, 380:640], level="char")
    before = cupy.launches if emulated else 0
    found = detector(picture[120:190, 360:620], level="char")
    assert backend.runner.replays == 1
    assert not emulated or cupy.launches - before == 3
    expected = Detector(model, "numpy")(picture[120:190, 360:620], level="char")
    assert matches(found.xyxy, expected.xyxy) == len(found) == len(expected) > 0


def test_cupy_has_every_name_that_the_stages_use(model):
    cupy = pytest.importorskip("cupy")
    backend = emulated_backend()
    # With the stand-in's own guard off, a name that CuPy lacks gets as far as the check below.
    backend.cupy.admit = backend.cupy.names.add
    Detector(model, backend)(data.page()[:60])
    assert {"where", "maximum", "ndarray.astype"} <= backend.cupy.names
    for name in backend.cupy.names:
        assert rules.lookup(cupy, name) is not None
