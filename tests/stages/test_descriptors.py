import numpy as np
import pytest
from scipy import ndimage, special
from skimage import draw, measure

from gpudetect.pipeline import geometry
from gpudetect.describe import describe, letters
from gpudetect.describe.glyph import glyph
from gpudetect.describe.hog import histograms
from gpudetect.describe.zernike import radial
from gpudetect.backend.planes import Frame
from gpudetect.segment import Pyramid
from gpudetect.model.settings import Tmms
from gpudetect.table import Table
from tests.pictures import CPU, bars, regions_of

SHAPES = ["fourier", "pseudo-zernike", "polar"]
F = bars((40, 30, 50, 90), (40, 30, 80, 40), (40, 55, 70, 65), size=(120, 120))
T = bars((55, 30, 65, 90), (35, 30, 85, 40), size=(120, 120))


def described(mask, name):
    (row,) = describe(regions_of(mask), {name: {}})[name]
    return row


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize(("angle", "zoom"), [(90, 1), (37, 1), (0, 1.5), (200, 0.8)])
def test_turning_and_scaling_matter_less_than_shape(name, angle, zoom):
    moved = ndimage.zoom(ndimage.rotate(F.astype(float), angle), zoom, order=1) > 0.5
    own = described(F, name)
    assert np.linalg.norm(own - described(moved, name)) < 0.6 * np.linalg.norm(
        own - described(T, name)
    )


def test_a_glyph_is_the_same_at_any_size_and_beside_anything():
    def of(mask):
        return glyph(regions_of(mask), 5)[0]

    np.testing.assert_array_equal(of(F | bars((60, 70, 80, 90), size=F.shape)), of(F))
    wider = ndimage.zoom(F.astype(float), (1, 1.6), order=1) > 0.5
    assert np.linalg.norm(of(F) - of(wider)) < 0.4 * np.linalg.norm(of(F) - of(T))


def test_fourier_is_the_spectrum_of_the_outline():
    outline = regions_of(F).outline(30)[0][0]
    spectrum = np.abs(np.fft.fft(outline[:, 0] + 1j * outline[:, 1]))[1:]
    expected = spectrum / np.linalg.norm(spectrum)
    np.testing.assert_allclose(described(F, "fourier") ** 2, expected, atol=1e-5)


def test_polar_is_the_spectrum_of_each_ring():
    expected = np.abs(np.fft.rfft(regions_of(F).polar(30)[0])) / 30
    np.testing.assert_allclose(described(F, "polar"), expected.ravel(), atol=1e-5)


@pytest.mark.parametrize(("n", "m"), [(n, m) for n in range(7) for m in range(n + 1)])
def test_radial_polynomials_are_jacobi_polynomials(n, m):
    r = np.linspace(0, 1, 11)
    expected = r**m * special.eval_jacobi(n - m, 0, 2 * m + 1, 2 * r - 1)
    np.testing.assert_allclose(radial(n, m, r), expected, atol=1e-8)


def test_a_disc_has_only_the_first_moment():
    disc = np.zeros((60, 60), bool)
    disc[draw.disk((30, 30), 14)] = True
    moments = described(disc, "pseudo-zernike")
    assert moments[0] == pytest.approx(1, abs=0.08)
    assert moments[1:].max() < 0.2


@pytest.mark.parametrize("mask", [F, T])
def test_letter_measures_agree_with_scikit_image(mask):
    regions, (props,) = regions_of(mask), measure.regionprops(mask.astype(int))
    edges = sum(np.abs(np.diff(mask.astype(int), axis=axis)).sum() for axis in (0, 1))
    assert letters.perimeter(regions.table)[0] == edges
    assert letters.solidity(regions)[0] == pytest.approx(props.solidity, abs=0.04)
    assert letters.thickness(regions)[0] == pytest.approx(10, abs=2)
    xx, xy, yy = (moment[0] for moment in regions.spread)
    expected = props.moments_central / props.area
    assert (xx - 1 / 12, xy, yy - 1 / 12) == pytest.approx(
        (expected[0, 2], expected[1, 1], expected[2, 0]), rel=1e-4, abs=1e-4
    )


@pytest.mark.parametrize("turn", [0, 0.7])
@pytest.mark.parametrize("direction", range(10))
def test_a_ramp_votes_for_its_direction_in_the_rectangles_axes(direction, turn):
    angle = turn + direction * 2 * np.pi / 10
    y, x = np.mgrid[-32:32, -32:32]
    ramp = np.rint(128 + 2 * (x * np.cos(angle) + y * np.sin(angle))).astype(np.uint8)
    pyramid = Pyramid.build(CPU, [Frame(ramp)], Tmms())
    rect = geometry.rectangles(
        np, *np.array([[32], [32], [24], [24], [np.cos(turn)], [np.sin(turn)]])
    )
    for polarity, expected in ((1, direction), (2, (direction + 5) % 10)):
        table = Table({"plane": np.array([0]), "polarity": np.array([polarity])}, np.array([1]))
        histogram = histograms(pyramid, table, rect, (1, 1), 24, 10).ravel()
        assert histogram.argmax() == expected
        assert histogram.sum() == pytest.approx(4, rel=0.08)
