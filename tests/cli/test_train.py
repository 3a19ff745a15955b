from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gpudetect import Detector
from gpudetect.evaluation import metrics
from gpudetect.evaluation.datasets import load_dataset
from gpudetect.model import Model
from gpudetect.pipeline.papers.pipeline import PaperPipeline
from gpudetect.training import driver, zini
from gpudetect.training.labels import BACKGROUND, TEXT
from gpudetect.training.truth import WORD, Truth
from tests.sets import FONT, labelled


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    root = tmp_path_factory.mktemp("sets")
    (root / "fonts").mkdir()
    (root / "fonts" / "sans.ttf").write_bytes(FONT.font_bytes)
    labelled(root / "learn", 20, 0)
    labelled(root / "test", 6, 1)
    labelled(root / "few", 2, 2)
    (root / "blank").mkdir()
    for number in range(10):
        Image.new("L", (1 + 9 * number, 1 + 7 * number), 200).save(root / "blank" / f"{number}.png")
        (root / "blank" / f"gt_{number}.txt").touch()
    return root


def coverage(model, folder):
    detector = Detector(model, "numpy")
    return metrics.coverage([(s, detector(s.image).quads) for s in load_dataset(folder)])


@pytest.mark.parametrize(("recipe", "least"), [("fabrizio", 0.4), ("scene", 0.5)])
def test_a_fresh_model_finds_text_that_it_has_not_seen(run, sets, recipe, least):
    result = run(f"train {sets}/learn --fresh {recipe} --fonts {sets}/fonts --views 5 -o new.npz")
    assert "coverage precision" in result.stdout
    assert coverage("new.npz", sets / "test").f > least


def test_all_holds_nothing_out(run, sets, monkeypatch):
    given = []
    monkeypatch.setattr(driver, "train", lambda *parts, **_: given.extend(parts) or parts[2])
    assert not run(f"train {sets}/learn --all -o a.npz").stdout
    assert [len(source.samples) for source in given[0] + given[1]] == [20]
    assert "leave out --all" in run(f"train {sets}/learn --all --fresh scene -o b.npz", 2).stderr


def test_keeping_all_the_starting_weights_changes_none(run, sets):
    run(f"train {sets}/test {sets}/blank --views 0 --all --keep 1 -o kept.npz")
    before, after = (Model.load(name).classifiers["text"] for name in ("scene", "kept.npz"))
    np.testing.assert_array_equal(before.first, after.first)


def test_tuning_on_a_partial_set_is_repeatable_and_keeps_what_was_known(run, sets):
    for name in "ab":
        result = run(f"train --partial {sets}/learn --views 1 -o {name}.npz")
    assert "before" in result.stdout
    assert "precision" not in result.stdout
    assert Path("a.npz").read_bytes() == Path("b.npz").read_bytes()
    tuned, shipped = (Model.load(name).classifiers["text"].first for name in ("a.npz", "scene"))
    assert not np.array_equal(tuned, shipped)
    before, after = (coverage(name, sets / "test") for name in ("scene", "a.npz"))
    assert after.f > before.f - 0.1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "name a labelled set"),
        ("nowhere", "nowhere"),
        ("{0}/learn --fresh scene", "needs fonts"),
        ("{0}/learn --fresh scene --fonts {0}/fonts --views 0", "at least one view"),
        ("{0}/few --fresh scene --fonts {0}/fonts", "at least 5 photographs"),
        ("{0}/blank", "no boxes to learn from"),
        ("{0}/blank --fresh fabrizio --fonts {0}/fonts", "have regions that are text"),
        ("{0}/blank --fresh zini --fonts {0}/fonts", "too few characters"),
        ("{0}/learn --fresh scene --model scene", "leave out --model"),
        ("{0}/learn --fonts {0}/test", "no font with Latin letters"),
        ("{0}/learn --model fabrizio", "cannot be tuned"),
        ("{0}/test --fresh fabrizio", "at least 8 photographs"),
        ("--partial {0}/learn --fresh fabrizio", "all text is labelled"),
    ],
)
def test_bad_usage_leaves_an_earlier_model_alone(run, sets, arguments, message):
    Path("my.npz").write_bytes(b"earlier")
    assert message in run(f"train {arguments.format(sets)} -o my.npz", status=2).stderr
    assert Path("my.npz").read_bytes() == b"earlier"


@pytest.mark.parametrize(
    ("options", "layers"),
    [
        ("", [3]),
        ("--architecture single --kernel linear", [1]),
        ("--architecture cascade --hit-rate 0.999", [20]),
        ("--architecture pairs", range(10, 20)),
    ],
)
def test_each_of_zinis_architectures(run, sets, options, layers):
    run(f"train {sets}/learn --fresh zini {options} -o new.npz")
    model = Model.load("new.npz")
    settings = model.settings
    assert len(settings.layers) in layers
    assert sum(len(layer.descriptors) for layer in settings.layers) == 20
    labels, passed = [], []
    for sample in load_dataset(sets / "test"):
        shapes, label = zini.labelled(sample.image, Truth.of(sample, WORD, complete=True))
        labels.append(label)
        accepted, _ = PaperPipeline(model).cascade(shapes.regions, shapes.ids)
        passed.append(np.isin(shapes.ids, accepted))
    label, passed = np.concatenate(labels), np.concatenate(passed)
    assert passed[label == TEXT].mean() > 0.65
    assert passed[label == BACKGROUND].mean() < 0.45
