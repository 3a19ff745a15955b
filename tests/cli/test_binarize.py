import numpy as np
import pytest
from PIL import Image, ImageSequence
from skimage import data

from gpudetect import binarize

PAGES = [data.page(), data.text()]


@pytest.mark.parametrize(
    ("options", "ink"),
    [
        ("", binarize.tmms),
        ("--method sauvola --window 15 --k 0.3", lambda p: binarize.sauvola(p, window=15, k=0.3)),
        ("--method niblack", lambda p: binarize.niblack(p) < 0),
    ],
)
def test_ink_is_written_black(run, options, ink):
    Image.fromarray(PAGES[0]).save("page.png")
    run(f"binarize page.png -o out.png {options}")
    with Image.open("out.png") as written:
        np.testing.assert_array_equal(np.asarray(written), ~ink(PAGES[0]))


def test_no_page_of_a_tiff_is_lost(run):
    first, second = map(Image.fromarray, PAGES)
    first.save("book.tif", save_all=True, append_images=[second])
    assert "several pages" in run("binarize book.tif -o out.png", status=2).stderr
    run("binarize book.tif -o out.tif")
    with Image.open("out.tif") as written:
        for page, source in zip(ImageSequence.Iterator(written), PAGES, strict=True):
            np.testing.assert_array_equal(np.asarray(page), ~binarize.tmms(source))


def test_the_input_is_not_overwritten(run):
    assert "is an input" in run("binarize sign.png -o sign.png", status=2).stderr
