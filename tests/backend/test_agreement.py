"""The CUDA backend gives the NumPy backend's results bit for bit."""

import numpy as np
import pytest
from skimage import data

from gpudetect.backend.cuda import CudaBackend
from gpudetect.backend.protocol import Toggle
from gpudetect.backend.planes import CHANNELS, Frame, Planes
from gpudetect.table import Table
from tests.backend.helpers import checkerboard, comb, fetch, spiral, unpack
from tests.emulator import emulated_backend

POINTS = np.random.default_rng(0).integers(-(2**16), 2**16, (20, 2))
VOTES = np.random.default_rng(1).integers(0, 2**32, (511, 511), np.uint32) & ~np.uint32(8)


def noise(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def drawn(mask):
    return np.where(mask, 30, 220).astype(np.uint8)


BATCHES = {
    "photograph": lambda: [data.astronaut()],
    "page": lambda: [data.page()],
    "noise": lambda: [noise(97, 203, 3)],
    "spiral": lambda: [drawn(spiral(150, 301))],
    "checkerboard": lambda: [drawn(checkerboard(66, 130))],
    "one pixel wide": lambda: [noise(300, 1), noise(1, 300, 3), noise(1, 1)],
    "blank": lambda: [np.full((40, 50, 3), 128, np.uint8)],
    "mixed": lambda: [data.text(), noise(33, 129, 3), noise(1, 1, 3), data.chelsea()[:127, :255]],
}


def through_every_primitive(backend, images, to_frame=lambda ops, index, image: Frame(image)):
    planes = Planes.for_frames([Frame(image) for image in images], list(CHANNELS.values()), 8)

    def job(ops):
        xp = ops.xp
        pixels = ops.pyramid([to_frame(ops, *pair) for pair in enumerate(images)], planes)
        classes = ops.toggle(pixels, planes, Toggle(9, (4, 5), 16, 32))
        ops.merge_flat(classes, planes, 30)
        found = ops.label(classes, planes)
        kept = ops.repeat(found.regions["area"] > 5, found.regions.count, "kept")
        row, count = kept["row"], kept.count
        x0, y0, x1, y1, plane = (found.regions[n][row] for n in ("x0", "y0", "x1", "y1", "plane"))
        affine = xp.stack([x0 << 16, (x1 - x0) << 14, x0 * 9, y0 << 16, y0 * 9, (y1 - y0) << 14], 1)
        patches = ops.sample(pixels, planes, plane, affine, row % 2 == 0, (6, 10), count)
        boxes = xp.stack([x0, y0, x1, y1], axis=1)
        pairs = ops.neighbours(boxes, plane, count, "pairs")
        roots = ops.components(pairs, (pairs["a"] + pairs["b"]) % 3 > 0, len(row))
        outlines, lengths = found.outlines(row, 16, count)
        columns = {
            "samples": found.sample(row, affine, POINTS, count),
            "outlines": outlines,
            "lengths": lengths,
            "patches": patches,
            "hog": ops.hog(patches, 4, VOTES, 8, count),
            "roots": roots,
            "extents": ops.reduce("max", boxes, roots, count, len(row)),
        }
        images_made = {"pixels": pixels, "classes": classes, "labels": found.labels()}
        return images_made | {"regions": found.regions, "kept": Table(columns, count)}

    results = fetch(backend, job)
    for name in ("pixels", "classes", "labels"):
        results[name] = dict(enumerate(unpack(results[name], planes)))
    return results


def assert_same(found, expected):
    for table, columns in expected.items():
        for name, column in columns.items():
            np.testing.assert_array_equal(found[table][name], column, (table, name), strict=True)


@pytest.mark.parametrize("name", BATCHES)
def test_backends_agree(cuda_backend, numpy_backend, name):
    images = BATCHES[name]()
    expected = through_every_primitive(numpy_backend, images)
    assert (len(expected["regions"]["area"]) == 0) == (name == "blank")
    assert_same(through_every_primitive(cuda_backend, images), expected)


def test_every_primitive_survives_a_run_that_overflows(cuda_backend, numpy_backend):
    """The comb has more runs than a new backend expects, so its teeth are cut off at first."""
    images, attempts = [drawn(comb(350, 400))], []

    def to_frame(ops, index, image):
        attempts.append(ops)
        return Frame(image)

    found = through_every_primitive(CudaBackend(cuda_backend.cupy), images, to_frame)
    assert len(attempts) > 1
    assert_same(found, through_every_primitive(numpy_backend, images))


def test_frames_may_be_on_the_host_or_the_device(cuda_backend, numpy_backend):
    def to_frame(ops, index, image):
        if index == 1:
            return Frame(image)
        # A caller's array may start at any byte.
        shifted = ops.xp.asarray(np.concatenate([np.zeros(index, np.uint8), image.ravel()]))
        return Frame(shifted[index:].reshape(image.shape))

    images = BATCHES["mixed"]()
    found = through_every_primitive(cuda_backend, images, to_frame)
    assert_same(found, through_every_primitive(numpy_backend, images))


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_order_of_threads_does_not_matter(numpy_backend, seed):
    images = [drawn(spiral(70, 140)), noise(40, 140, 3)]
    found = through_every_primitive(emulated_backend(seed), images)
    assert_same(found, through_every_primitive(numpy_backend, images))


def test_launches_and_waits_do_not_grow_with_frames_or_regions():
    def cost(images):
        backend = emulated_backend()
        through_every_primitive(backend, images)
        backend.cupy.launches = backend.cupy.synchronisations = 0
        through_every_primitive(backend, images)
        return backend.cupy.launches, backend.cupy.synchronisations

    launches, waits = cost(BATCHES["blank"]())
    assert waits == 1
    assert cost([noise(40 + size, 90 - size, 3) for size in range(9)]) == (launches, 1)
