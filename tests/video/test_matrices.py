"""Video in the colour matrices that FFmpeg cannot convert."""

import av
import numpy as np
import pytest

from gpudetect.io.errors import VideoError
from gpudetect.video.encoding import upright_copy
from gpudetect.video.matrices import RARE_MATRICES
from gpudetect.video.sources import resolve
from gpudetect.video.stream import Stream
from tests.video.clips import Scripted

RGB = np.random.default_rng(0).integers(0, 256, (16, 32, 3), np.uint8)
YCGCO = 8


def tagged(path, planes, matrix, *, primaries=1, full_range=False, layout="yuv444p"):
    """A lossless video of these (3, H, W) planes."""
    frame = av.VideoFrame.from_ndarray(np.rint(planes).clip(0, 255).astype(np.uint8), "yuv444p")
    frame = frame.reformat(format=layout)
    with av.open(path, "w") as container:
        video = container.add_stream("libx264", 25, {"qp": "0"}, width=32, height=16)
        video.pix_fmt = layout
        for target in video.codec_context, frame:
            target.colorspace, target.color_primaries = matrix, primaries
            target.color_range = 2 if full_range else 1
        container.mux(video.encode(frame) + video.encode(None))
    return path


def shown(path):
    (found,) = Scripted().stream(path, images=True)
    return found.image.astype(int)


@pytest.mark.parametrize("layout", ["yuv444p", "yuv444p10le"])
@pytest.mark.parametrize("full_range", [False, True])
def test_ycgco_gives_back_its_rgb(tmp_path, full_range, layout):
    red, green, blue = np.moveaxis(RGB if full_range else 16 + RGB * (219 / 255), 2, 0) * 1.0
    planes = (
        green / 2 + (red + blue) / 4,
        128 + green / 2 - (red + blue) / 4,
        128 + (red - blue) / 2,
    )
    path = tagged(tmp_path / "a.mp4", planes, YCGCO, full_range=full_range, layout=layout)
    np.testing.assert_allclose(shown(path), RGB, atol=4)


@pytest.mark.parametrize(("rare", "primaries", "like"), [(10, 9, 9), (12, 9, 9), (12, 1, 1)])
def test_a_matrix_that_matches_a_common_one_decodes_as_ffmpeg_does_that(
    tmp_path, rare, primaries, like
):
    planes = np.moveaxis(RGB, 2, 0) // 2 + 64
    common = shown(tagged(tmp_path / "common.mp4", planes, like))
    path = tagged(tmp_path / "rare.mp4", planes, rare, primaries=primaries)
    np.testing.assert_allclose(shown(path), common, atol=2)


def test_a_matrix_without_a_conversion_is_named(tmp_path):
    path = tagged(tmp_path / "a.mp4", np.moveaxis(RGB, 2, 0), 14)
    with pytest.raises(VideoError, match="colour matrix, ICtCp, is not supported"):
        shown(path)


@pytest.mark.parametrize("matrix", [YCGCO, 14])
def test_luma_and_yuv_copies_need_no_matrix(tmp_path, matrix):
    assert matrix in RARE_MATRICES
    path = tagged(tmp_path / "a.mp4", np.moveaxis(RGB, 2, 0), matrix, full_range=True)
    detector = Scripted(channels=("grey",))
    seen, _ = Stream(detector, resolve(path)).events()
    np.testing.assert_allclose(detector.batches[0][0].astype(int), RGB[..., 0], atol=1)
    assert upright_copy(seen.picture.pixels).colorspace == matrix
