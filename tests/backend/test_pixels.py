"""The pyramid, the two thresholdings and merging, against their definitions."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.transform import integral_image

from gpudetect.backend.planes import CHANNELS, Channel, Frame, Planes
from gpudetect.backend.protocol import (
    BRIGHT,
    DARK,
    FLAT,
    MAX_NIBLACK_WINDOW,
    MIDDLE,
    STRONG,
    Toggle,
)
from tests.backend.helpers import batches, fetch, pack, quick, random_classes, rngs, unpack

RNG, ONE_PIXEL = np.random.default_rng(0), [(1, 1)]


def block_sums(image, side):
    height, width = image.shape[0] // side, image.shape[1] // side
    return sum(image[y::side, x::side][:height, :width] for y, x in np.ndindex(side, side))


def mixed(frame, channel):
    """A channel's first plane."""
    rgb = np.dstack([frame.pixels] * 3) if frame.pixels.ndim == 2 else frame.pixels
    weighted = (rgb[..., ::-1] if frame.bgr else rgb) @ np.array(channel.weights, np.int32)
    sums, n = block_sums(weighted, 2**channel.first_level), 4**channel.first_level
    return np.clip((sums + 128 * n) // (256 * n) + channel.offset, 0, 255)


def check_pyramid(backend, frames, channels, smallest_side):
    planes = Planes.for_frames(frames, channels, smallest_side)
    pixels = fetch(backend, lambda ops: ops.pyramid(frames, planes))
    for index, plane in enumerate(planes.info):
        if index == plane["first"]:
            expected = mixed(frames[plane["frame"]], channels[plane["channel"]])
        else:
            expected = (block_sums(expected, 2) + 2) // 4
        np.testing.assert_array_equal(planes.view(pixels, index), expected, str(plane))


@quick
@given(rngs, batches, st.sampled_from([1, 4, 16]), st.booleans())
@example(RNG, ONE_PIXEL, 1, False)
def test_pyramid(backend, rng, shapes, smallest_side, saturating):
    frames = [
        Frame(rng.integers(0, 256, shape + depth, np.uint8), bgr=rng.random() < 0.5)
        for shape in shapes
        for depth in [(), (3,)]
    ]
    channels = [Channel((400, -300, 100), 20, 0)] * saturating + list(CHANNELS.values())
    check_pyramid(backend, frames, channels, smallest_side)


def test_pyramid_of_twelve_levels(backend):
    rng = np.random.default_rng(0)
    coarse = rng.integers(0, 200, (33, 33), np.uint8).repeat(64, 0).repeat(64, 1)[:2051, :2070]
    frame = Frame(coarse + rng.integers(0, 56, coarse.shape, np.uint8))
    check_pyramid(backend, [frame], [CHANNELS["grey"]], 1)


def expected_classes(image, toggle):
    low = ndimage.minimum_filter(image, toggle.window, mode="constant", cval=255).astype(int)
    high = ndimage.maximum_filter(image, toggle.window, mode="constant", cval=0).astype(int)
    tones = np.arange(256) if toggle.tones is None else toggle.tones.astype(int)
    contrast, down, up = tones[high] - tones[low], image - low, high - image
    above, below = toggle.p
    tests = [contrast < toggle.weak, down * below < up * above, up * below < down * above]
    kind = np.select(tests, [FLAT, DARK, BRIGHT], MIDDLE)
    return kind + STRONG * (contrast >= toggle.strong) + contrast // 8 * 8


@quick
@given(
    rngs,
    batches,
    st.sampled_from([3, 5, 9, 17, 29, 31]),
    st.sampled_from([(4, 5), (1, 1), (1, 100), (99, 100)]),
    st.sampled_from([None, 0.45, 2.2]),
)
@example(RNG, ONE_PIXEL, 31, (4, 5), None)
def test_toggle(backend, rng, shapes, window, p, gamma):
    # Heavy tails make the extremes differ from window to window, even for the widest.
    images = [np.clip(128 + 3 * rng.standard_t(3, s), 0, 255).astype(np.uint8) for s in shapes]
    tones = gamma and np.round(255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8)
    toggle = Toggle(window, p, window + 8, 2 * window + 16, tones)
    pixels, planes = pack(images)
    found = fetch(backend, lambda ops: ops.toggle(ops.upload(pixels), planes, toggle))
    for image, classes in zip(images, unpack(found, planes), strict=True):
        np.testing.assert_array_equal(classes, expected_classes(image, toggle))


def window_sums(values, window):
    mirrored = np.pad(values, window // 2, mode="reflect")
    table = np.pad(integral_image(mirrored), (1, 0))
    rows = table[window:] - table[:-window]
    return rows[:, window:] - rows[:, :-window]


def expected_niblack(image, window, k, strong):
    """In units of 1 / window², in which the mean and the variance are whole numbers."""
    image, area = image.astype(np.int64), window**2
    sums = window_sums(image, window)
    excess, variance = area * image - sums, area * window_sums(image**2, window) - sums**2
    beyond = (float(k[1]) * excess) ** 2 > float(k[0]) ** 2 * variance
    contrast = np.abs(excess) // area
    kind = np.select([~beyond, excess < 0], [FLAT, DARK], BRIGHT)
    return kind + STRONG * (contrast >= strong) + contrast // 8 * 8


def check_niblack(backend, images, *settings):
    pixels, planes = pack(images)
    found = fetch(backend, lambda ops: ops.niblack(ops.upload(pixels), planes, *settings))
    for image, classes in zip(images, unpack(found, planes), strict=True):
        np.testing.assert_array_equal(classes, expected_niblack(image, *settings))


@quick
@given(
    rngs,
    batches,
    st.sampled_from([3, 25, 33, 41, 129]),
    st.sampled_from([(0, 1), (3, 10), (1, 1), (999, 1000)]),
)
@example(RNG, ONE_PIXEL, 41, (3, 10))
@example(RNG, [(70, 259)], 25, (3, 10))
@example(RNG, [(170, 259)], 129, (3, 10))
def test_niblack(backend, rng, shapes, window, k):
    check_niblack(backend, [rng.integers(0, 256, s, np.uint8) for s in shapes], window, k, 24)


def test_the_widest_niblack_window_does_not_overflow(backend):
    image = np.full((9, 20), 255, np.uint8)
    image[4, 7], image[2, 2] = 0, 254
    check_niblack(backend, [image], MAX_NIBLACK_WINDOW, (3, 10), 24)


def test_a_whole_contrast_is_not_rounded_down_to_the_one_below(backend):
    image = np.zeros((15, 15), np.uint8)
    image[7, 7] = 49
    check_niblack(backend, [image], 7, (3, 10), 1)


def merged(backend, maps, max_area):
    buffer, planes = pack(maps)

    def job(ops):
        classes = ops.upload(buffer.copy())
        ops.merge_flat(classes, planes, max_area)
        return classes

    return unpack(fetch(backend, job), planes)


def expected_merge(classes, max_area):
    kinds = np.pad(classes & 3, 1, constant_values=MIDDLE)
    labels, _ = ndimage.label(kinds == FLAT)
    result = np.pad(classes, 1)
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        box = tuple(slice(side.start - 1, side.stop + 1) for side in box)
        region = labels[box] == number
        around = set(kinds[box][ndimage.binary_dilation(region) & ~region].tolist())
        if region.sum() <= max_area and around in ({DARK}, {BRIGHT}):
            result[box][region] |= around.pop()
    return result[1:-1, 1:-1]


@quick
@given(rngs, batches, st.sampled_from([0, 1, 6, 50, 10**6]))
@example(RNG, ONE_PIXEL, 1)
def test_merge_flat(backend, rng, shapes, max_area):
    maps = [random_classes(rng, shape) for shape in shapes]
    for classes, found in zip(maps, merged(backend, maps, max_area), strict=True):
        np.testing.assert_array_equal(found, expected_merge(classes, max_area))


@pytest.mark.parametrize(("max_area", "kind"), [(239, FLAT), (240, BRIGHT)])
def test_merge_flat_adds_up_an_area_that_spans_tiles(backend, max_area, kind):
    classes = np.full((40, 160), BRIGHT, np.uint8)
    classes[29:35, 108:148] = FLAT
    assert (merged(backend, [classes], max_area)[0][29:35, 108:148] == kind).all()
