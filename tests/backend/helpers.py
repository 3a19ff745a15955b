"""Ways to run one primitive on any backend, and the pictures to run it on."""

from functools import cache

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from gpudetect.backend.cpu import CPU
from gpudetect.backend.hog import NOISE, VOTE_UNIT
from gpudetect.backend.planes import CHANNELS, Frame, Planes
from gpudetect.backend.protocol import BRIGHT, DARK, PATCH, STRONG
from gpudetect.demo import sample

quick = settings(
    max_examples=25,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
rngs = st.integers(0, 2**32 - 1).map(np.random.default_rng)
# Around the edges of a 16-pixel chunk, of a 64-bit mask and of a 128x32 tile.
heights = st.sampled_from([1, 2, 3, 7, 31, 32, 33, 67])
widths = st.sampled_from([1, 2, 5, 15, 16, 17, 47, 63, 64, 65, 127, 128, 129, 150, 259])
batches = st.lists(st.tuples(heights, widths), min_size=1, max_size=3)


def fetch(backend, job):
    """The array that a job makes, or each of a tuple of them, on the host."""

    def downloaded(ops):
        def on_host(array):
            return array if isinstance(array, np.ndarray) else ops.download(array)

        made = job(ops)
        return tuple(map(on_host, made)) if isinstance(made, tuple) else on_host(made)

    return backend.run(downloaded)


def fetch_floats(backend, job):
    """`fetch`, and check that the floats are the CPU's bit for bit, which no oracle can."""
    found = fetch(backend, job)
    if backend.name != CPU.name:
        pairs = found, fetch(CPU, job)
        for ours, theirs in zip(*pairs, strict=True) if isinstance(found, tuple) else [pairs]:
            np.testing.assert_array_equal(ours, theirs, strict=True)
    return found


def assert_close(found, expected, atol=1e-6):
    """A float32 result is a float64 oracle's, but for rounding."""
    assert (found.dtype, found.shape) == (np.float32, expected.shape)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=atol)


def pack(images):
    """One plane an image, with junk between each row's width and its pitch."""
    planes = Planes.for_frames([Frame(image) for image in images], [CHANNELS["grey"]], 2**30)
    buffer = np.random.default_rng(0).integers(0, 256, planes.size, np.uint8)
    for index, image in enumerate(images):
        planes.view(buffer, index)[:] = image
    return buffer, planes


def unpack(buffer, planes):
    return [planes.view(buffer, index) for index in range(len(planes.info))]


def random_patches(rng, sources, corners, step):
    """A `PATCH` from each (y, x) corner, with up to ``step`` pixels from sample to sample."""
    patches = np.zeros(len(sources), PATCH)
    patches["source"] = sources
    patches["y0"], patches["x0"] = np.reshape(corners, (-1, 2)).T * 2**16
    for name in ("xu", "xv", "yu", "yv"):
        patches[name] = rng.integers(-step * 2**16, step * 2**16, len(patches))
    return patches


def positions(patch, shape):
    """(2, *shape): the fixed-point y and x of a `PATCH`'s samples."""
    v, u = np.indices(shape)
    return np.stack([patch[f"{a}0"] + patch[f"{a}u"] * u + patch[f"{a}v"] * v for a in "yx"])


def expected_histograms(greys, grid):
    """(N, rows, columns, bins) mean gradients of (N, *grid.samples) patches, without the table."""
    greys = greys.astype(float)
    gy, gx = greys[:, 2:, 1:-1] - greys[:, :-2, 1:-1], greys[:, 1:-1, 2:] - greys[:, 1:-1, :-2]
    position = np.arctan2(gy, gx) * (grid.bins / (2 * np.pi)) + grid.bins
    lower, votes = position.astype(int), np.hypot(gx, gy) * VOTE_UNIT
    upper_votes = np.rint(votes * (position - lower))
    patch, y, x = np.indices(gx.shape)
    cell = patch, y // grid.cell, x // grid.cell
    sums = np.zeros((len(greys), grid.rows, grid.columns, grid.bins))
    np.add.at(sums, (*cell, lower % grid.bins), np.rint(votes) - upper_votes)
    np.add.at(sums, (*cell, (lower + 1) % grid.bins), upper_votes)
    return sums / (VOTE_UNIT * grid.cell**2)


def normalised(histograms):
    """(N, D) histograms as their roots over their energy, and then the energy's logarithm."""
    energy = histograms.mean(axis=1, keepdims=True) + NOISE
    return np.hstack([np.sqrt(histograms / energy), np.log(energy)])


def random_classes(rng, shape):
    """A class map with blobs of some size, specks in them, and a few strong pixels."""
    shares = rng.dirichlet([2, 3, 3, 1])
    tall, wide = rng.choice([1, 2, 5, 20], 2)
    coarse = rng.choice(4, (shape[0] // tall + 1, shape[1] // wide + 1), p=shares)
    kind = coarse.repeat(tall, 0).repeat(wide, 1)[: shape[0], : shape[1]]
    kind = np.where(rng.random(shape) < 0.1, rng.choice(4, shape, p=shares), kind)
    strong = rng.random(shape) < rng.choice([0.02, 0.3, 1])
    return (kind | strong * STRONG | rng.integers(0, 32, shape) << 3).astype(np.uint8)


def spiral(height, width):
    """A one-pixel path that winds inwards, one pixel from itself."""
    mask = np.zeros((height, width), bool)
    for ring in range(0, min(height, width) // 2, 2):
        mask[ring, max(ring - 2, 0) : width - ring] = True
        mask[ring : height - ring, width - 1 - ring] = True
        mask[height - 1 - ring, ring : width - ring] = True
        mask[ring + 2 : height - ring, ring] = True
    return mask


def checkerboard(height, width):
    return np.indices((height, width)).sum(axis=0) % 2 == 0


def comb(height, width):
    """Teeth that are joined only by the last row."""
    mask = np.zeros((height, width), bool)
    mask[:, ::2] = mask[-1] = True
    return mask


def as_classes(mask):
    return (np.where(mask, DARK, BRIGHT) | STRONG).astype(np.uint8)


def first_pixels(ops, frames):
    """A small piece of work for a `Batcher`: each frame's first grey level."""
    planes = Planes.for_frames(frames, [CHANNELS["grey"]], 2**30)
    pixels = ops.download(ops.pyramid(frames, planes))
    ops.wait()
    return pixels[planes.info["offset"]].tolist()


def plain(value, shape=(20, 32)):
    return np.full(shape, value, np.uint8)


@cache
def sign():
    """A small part of the demo picture, in which every model finds text."""
    return sample()[0][120:190, 360:620].copy()


class CudaError(RuntimeError):
    """An error with a status, as CuPy gives for CUDA's runtime and driver, and for cuBLAS."""

    def __init__(self, status, name):
        super().__init__(name)
        self.status = status
