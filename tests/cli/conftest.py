import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from gpudetect.cli import application
from gpudetect.demo import sample


@pytest.fixture(scope="session")
def shop_sign():
    """One shop sign of the demo: its pixels, and the box of its three words."""
    pixels, boxes = sample()
    left, top, right, bottom = 630, 215, 950, 295
    return pixels[top:bottom, left:right], boxes[2] - np.array([left, top] * 2)


@pytest.fixture
def run(tmp_path, monkeypatch, shop_sign):
    """Runs a command line on the CPU, in a folder that holds sign.png and blank.png."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPUDETECT_BACKEND", "numpy")
    Image.fromarray(shop_sign[0]).save("sign.png")
    Image.new("RGB", (64, 48), "white").save("blank.png")

    def invoke(line, status=0):
        result = CliRunner().invoke(application(), line.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke
