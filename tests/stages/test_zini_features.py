import numpy as np
import pytest
from scipy import ndimage, special
from skimage import measure

from gpudetect.backend.planes import Frame
from gpudetect.model import Model
from gpudetect.model.settings import ZINI_FEATURES
from gpudetect.pipeline.papers.descriptors import describe
from gpudetect.pipeline.papers.pipeline import PaperPipeline
from gpudetect.pipeline.papers.shapes import Shapes
from gpudetect.pipeline.papers.zernike import zernike_radial
from tests.pictures import bars, lettered, regions_of

# These are 28 pixels high, so their glyphs are their own pixels.
BAR = bars((40, 30, 45, 58))
B = bars((40, 30, 58, 58)) & ~bars((44, 34, 54, 42), (44, 46, 54, 54))
RAGGED = bars((40, 30, 46, 58), (46, 35, 58, 36), (46, 38, 55, 39), (46, 50, 50, 58))
CROSS = ndimage.generate_binary_structure(2, 1)


def feature(mask, name):
    return describe(Shapes(*regions_of(mask)), {name: {}})[name][0]


@pytest.mark.parametrize("mask", [BAR, B, RAGGED])
def test_shape_features_agree_with_scikit_image_and_scipy(mask):
    (props,) = measure.regionprops(mask.astype(int))
    area, (height, width) = props.area, props.image.shape
    across, down = ((np.diff(mask * 1, axis=axis) > 0).sum() for axis in (1, 0))
    continued = np.roll(ndimage.binary_dilation(mask, np.ones((1, 3))), 1, axis=0)
    moments = props.moments_normalized.T
    orders = (2, 0), (1, 1), (0, 2), (3, 0), (2, 1), (1, 2), (0, 3)
    expected = {
        "aspect ratio": np.log(width / height),
        "occupy ratio": props.extent,
        "run length": np.log([across / height, down / width, area / across / 28, area / down / 28]),
        "roughness (open)": 1 - ndimage.binary_opening(mask, CROSS).sum() / area,
        "roughness (close)": ndimage.binary_closing(mask, CROSS).sum() / area - 1,
        "holes": 1 - measure.euler_number(mask, connectivity=1),
        "perimeter length": np.log(2 * (across + down) / np.sqrt(area)),
        "correlation 1": (across + down) / 2 / area,
        "correlation 2": min(across, down) / area,
        "correlation 3": (mask & ~continued).sum() / area,
        "central moments": np.cbrt([moments[order] for order in orders]),
    }
    for name, value in expected.items():
        np.testing.assert_allclose(feature(mask, name), value, atol=1e-3, err_msg=name)
    hu = feature(mask, "hu moments").astype(float) ** np.array([2, 4, 4, 4, 8, 6, 8])
    np.testing.assert_allclose(hu, np.abs(props.moments_hu), rtol=1e-3, atol=1e-12)


def test_stroke_width_and_direction_variations():
    width, unevenness = feature(BAR, "stroke width")
    assert width == pytest.approx(5 / 28, rel=0.2)
    assert unevenness < feature(RAGGED, "stroke width")[1]
    # A convex outline turns once round, and any other turns more.
    assert feature(B, "direction variations") == pytest.approx(2 * np.pi / 32, abs=1e-3)
    assert feature(RAGGED, "direction variations") > 4 * np.pi / 32


def test_a_clean_letter_is_sharp_even_and_symmetric():
    assert feature(B, "edge contrast") > 0.95
    assert feature(B, "edge symmetry") > 0.9
    assert feature(B, "homogeneity") < 0.3
    assert feature(BAR, "homogeneity (variant)") < 0.3
    wedge = np.tril(np.ones((60, 60), bool)) & bars((15, 15, 45, 45), size=(60, 60))
    assert feature(wedge, "edge symmetry") < 0.4


def test_generic_fourier_is_the_spectrum_of_the_polar_mask():
    spectrum = np.abs(np.fft.fft2(Shapes(*regions_of(RAGGED)).polar(24)[0]))[:4, :9].ravel()
    expected = [spectrum[0] / 24**2, *spectrum[1:] / spectrum[0]]
    np.testing.assert_allclose(feature(RAGGED, "generic fourier"), expected, atol=1e-4)


@pytest.mark.parametrize(("n", "m"), [(n, m) for n in range(9) for m in range(n % 2, n + 1, 2)])
def test_zernike_polynomials_are_jacobi_polynomials(n, m):
    r = np.linspace(0, 1, 11)
    expected = r**m * special.eval_jacobi((n - m) // 2, 0, m, 2 * r * r - 1)
    np.testing.assert_allclose(zernike_radial(n, m, r), expected, atol=1e-9)


def test_both_backends_give_the_same_twenty_features(cuda_backend, numpy_backend):
    pipeline = PaperPipeline(Model.load("zini"))
    image = lettered((9, 9, "MSKU 4827"), size=(260, 70))[0]

    def job(ops):
        regions = pipeline.segment(ops, [Frame(image)])
        ops.wait()
        shapes = Shapes(regions, pipeline.filter(regions))
        described = describe(shapes, {name: {} for name in ZINI_FEATURES})
        return {name: ops.download(x) for name, x in described.items()}

    found, expected = (backend.run(job) for backend in (cuda_backend, numpy_backend))
    assert len(expected) == 20
    for name in ZINI_FEATURES:
        assert len(expected[name]) >= 8
        np.testing.assert_allclose(found[name], expected[name], atol=2e-3, err_msg=name)
