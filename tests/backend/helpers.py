"""Ways to run one primitive on any backend, and the pictures to run it on."""

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from gpudetect.backend.protocol import BRIGHT, DARK, STRONG
from gpudetect.backend.planes import CHANNELS, Frame, Planes
from gpudetect.table import Table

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
    """Run a job whose results are tables or whole arrays, and return them as dicts or arrays."""

    def as_tables(ops):
        return {
            name: value if isinstance(value, Table) else Table({"": value}, count_of(ops, value))
            for name, value in job(ops).items()
        }

    tables = backend.run(as_tables)
    return {name: table.columns.get("", table.columns) for name, table in tables.items()}


def count_of(ops, rows):
    return ops.upload(np.array([len(rows)], np.int32))


def padded(ops, array, fill=None):
    """A column as a backend might hold it: on a device, strided and with junk for padding."""
    if ops.xp is np:
        return array
    fill = np.array(-7 if fill is None else fill).astype(array.dtype)
    longer = np.concatenate([array, np.full((5, *array.shape[1:]), fill)])
    return ops.upload(np.stack([longer, longer], axis=-1))[..., 0]


def without_padding(array, rows):
    assert not array[rows:].any(), "padding must be zero"
    return array[:rows]


def pack(images):
    """One plane an image, with junk between each row's width and its pitch."""
    planes = Planes.for_frames([Frame(image) for image in images], [CHANNELS["grey"]], 2**30)
    buffer = np.random.default_rng(0).integers(0, 256, planes.size, np.uint8)
    for index, image in enumerate(images):
        planes.view(buffer, index)[:] = image
    return buffer, planes


def unpack(buffer, planes):
    return [planes.view(buffer, index) for index in range(len(planes.planes))]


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


def bright_pixels(ops, frames):
    """A small piece of work: each frame's first pixel, and where the batch is over 200."""
    planes = Planes.for_frames(frames, [CHANNELS["grey"]], 2**30)
    pixels = ops.pyramid(frames, planes)
    first = pixels[ops.upload(planes.as_array()[:, 0].copy())]
    flat = ops.xp.concatenate([view.ravel() for view in unpack(pixels, planes)])
    bright = ops.repeat(flat > 200, count_of(ops, flat), "bright")
    return {"first": Table({"": first}, count_of(ops, first)), "bright": bright.only("row")}


def plain(value, shape=(20, 32)):
    return Frame(np.full(shape, value, np.uint8))


def firsts(batches):
    """The first pixels that `bright_pixels` saw, as a list for each batch."""
    return [tables["first"][""].tolist() for _, tables in batches]
