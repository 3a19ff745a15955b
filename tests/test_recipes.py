"""The examples of docs/recipes.md, run as they are written."""

import re
import shutil
from pathlib import Path

import pytest

from gpudetect.demo import sample

SECTIONS = (Path(__file__).parents[1] / "docs" / "recipes.md").read_text().split("\n## ")
CODE = {
    part.partition("\n")[0]: re.search("```python(.*?)```", part, re.DOTALL)[1] for part in SECTIONS
}


def run(recipe):
    names = {}
    exec(CODE["# Recipes"] + CODE[recipe], names)
    return names


@pytest.mark.parametrize(
    ("recipe", "package"), [("Tesseract", "pytesseract"), ("RapidOCR", "rapidocr")]
)
def test_an_engine_reads_the_crops(recipe, package):
    pytest.importorskip(package)
    if recipe == "Tesseract" and not shutil.which("tesseract"):
        pytest.skip("needs the tesseract program")
    read = " ".join(run(recipe)["texts"])
    for word in ("Harbour", "BAKERY", "Maps", "PARKING", "OPEN", "RXN"):
        assert word in read


def test_supervision_draws_the_boxes():
    names = run("supervision")
    changed = (names["picture"] != names["image"]).any(axis=2)
    assert len(names["boxes"]) == len(sample()[1])
    for x, y in names["found"].quads.reshape(-1, 2).astype(int):
        assert changed[y - 1 : y + 2, x - 1 : x + 2].any()
