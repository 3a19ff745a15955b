"""The manual's examples, run as they are written. Video, archives and recipes have their own."""

import json
import re
from pathlib import Path

import pytest
from PIL import Image

from gpudetect import Detector
from gpudetect.demo import sample
from tests.sets import labelled

ROOT = Path(__file__).parents[2]
PAGES = "README.md", *(f"docs/{p}.md" for p in ("api", "cli", "evaluation", "inputs", "training"))


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands(page):
    lines = (line.partition("#")[0] for block in blocks(page, "sh") for line in block.splitlines())
    parts = (part.strip() for line in lines for part in line.split("&&"))
    return [part.removeprefix("gpudetect ") for part in parts if part.startswith("gpudetect ")]


@pytest.fixture
def files(run):
    """All that the examples name, in the folder where they run."""
    street = Image.fromarray(sample()[0])
    for name in ("street.jpg", "photo.jpg", "new.jpg", "letter.png", "scan.tif"):
        street.save(name)
    street.resize((1920, 1080)).save("gate.png")
    labelled(Path("photos"), 5, 0)
    for name in ("DATASET", "data"):
        Path(name).symlink_to("photos")
    labelled(Path("plates"), 15, 1)
    run("detect photos --format icdar --output out")


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_commands(run, page):
    for line in commands(page):
        before = set(Path().rglob("*"))
        printed = run(line).stdout
        assert printed or set(Path().rglob("*")) > before, line
        if line.startswith("detect") and "--format" not in line:
            assert json.loads(printed)["detections"], line


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("page", "holds"),
    [
        ("README.md", lambda names: len(names["found"]) > 5),
        ("docs/api.md", lambda names: len(names["words_of_first_line"]) and names["ink"].any()),
        ("docs/evaluation.md", lambda names: names["f"] > 0.3),
        ("docs/inputs.md", lambda names: names["page"].frame.pixels.shape == sample()[0].shape),
    ],
)
def test_python(monkeypatch, page, holds):
    # An example sets Pillow's limit, which later tests must not inherit.
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", Image.MAX_IMAGE_PIXELS)
    names = {"detector": Detector()}
    for block in blocks(page, "python"):
        exec(block, names)
    assert holds(names)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target, section in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        other = page.parent / target if target else page
        assert other.exists(), target
        if section:
            titles = re.findall("^#+ (.*)", other.read_text(), re.MULTILINE)
            assert section in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
