import numpy as np
import pytest
from scipy import ndimage, special
from skimage import draw, measure

from gpudetect.backend.cpu import CPU
from gpudetect.backend.hog import Grid
from gpudetect.backend.planes import Frame
from gpudetect.backend.protocol import BRIGHT, DARK
from gpudetect.model.settings import Tmms
from gpudetect.pipeline.describe.patches import histograms
from gpudetect.pipeline.papers import letters
from gpudetect.pipeline.papers.descriptors import describe
from gpudetect.pipeline.papers.shapes import Shapes
from gpudetect.pipeline.papers.zernike import radial
from gpudetect.pipeline.regions import CUTOUT, Pyramid, half_extent, perimeter
from gpudetect.pipeline.scene.chain_features import letter_descriptors
from tests.pictures import bars, regions_of
from tests.stages.records import records

SHAPES = ["fourier", "pseudo-zernike", "polar"]
F = bars((40, 30, 50, 90), (40, 30, 80, 40), (40, 55, 70, 65), size=(120, 120))
T = bars((55, 30, 65, 90), (35, 30, 85, 40), size=(120, 120))


def described(mask, name):
    (row,) = describe(Shapes(*regions_of(mask)), {name: {}})[name]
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
        return letter_descriptors(*regions_of(mask))[1].dense()[0]

    np.testing.assert_array_equal(of(F | bars((60, 70, 80, 90), size=F.shape)), of(F))
    wider = ndimage.zoom(F.astype(float), (1, 1.6), order=1) > 0.5
    assert np.linalg.norm(of(F) - of(wider)) < 0.4 * np.linalg.norm(of(F) - of(T))


def test_fourier_is_the_spectrum_of_the_outline():
    outline = Shapes(*regions_of(F)).outline(30)[0]
    spectrum = np.abs(np.fft.fft(outline[:, 0] + 1j * outline[:, 1]))[1:]
    expected = spectrum / np.linalg.norm(spectrum)
    np.testing.assert_allclose(described(F, "fourier") ** 2, expected, atol=1e-5)


def test_polar_is_the_spectrum_of_each_ring():
    expected = np.abs(np.fft.rfft(Shapes(*regions_of(F)).polar(30)[0])) / 30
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
    shapes, (props,) = Shapes(*regions_of(mask)), measure.regionprops(mask.astype(int))
    edges = sum(np.abs(np.diff(mask.astype(int), axis=axis)).sum() for axis in (0, 1))
    assert perimeter(shapes.table)[0] == edges
    assert letters.solidity(shapes)[0] == pytest.approx(props.solidity, abs=0.04)
    assert letters.thickness(shapes)[0] == pytest.approx(10, abs=2)
    x, y = props.coords[:, ::-1].T
    for cos, sin in ((1, 0), (0, 1), (0.6, 0.8)):
        # A bar 2 h long has the variance h² / 3, and a pixel has 1 / 12 of its own.
        variance = np.var(x * cos + y * sin) + 1 / 12
        assert half_extent(shapes.table, cos, sin)[0] ** 2 / 3 == pytest.approx(variance, rel=1e-4)


@pytest.mark.parametrize("turn", [0, 0.7])
@pytest.mark.parametrize("direction", range(10))
def test_a_ramp_votes_for_its_direction_in_the_rectangles_axes(direction, turn):
    angle = turn + direction * 2 * np.pi / 10
    y, x = np.mgrid[-32:32, -32:32]
    ramp = np.rint(128 + 2 * (x * np.cos(angle) + y * np.sin(angle))).astype(np.uint8)
    pyramid = Pyramid.build(CPU, [Frame(ramp)], Tmms())
    rect = 32, 32, 24, 24, np.cos(turn), np.sin(turn)
    for polarity, expected in ((DARK, direction), (BRIGHT, (direction + 5) % 10)):
        cutouts = records(CUTOUT, polarity=polarity, rect=[rect])
        histogram = histograms(pyramid, cutouts, Grid(1, 1, 24, 10)).ravel()
        assert histogram.argmax() == expected
        assert histogram.sum() == pytest.approx(4, rel=0.08)
