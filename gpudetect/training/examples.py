"""Examples for each of ``scene``'s classifiers, from one picture and the stages before it."""

from __future__ import annotations

import numpy as np
from scipy.ndimage import binary_dilation, binary_erosion
from scipy.spatial.distance import cdist

from gpudetect import geometry, pose
from gpudetect.backend.cpu import NumpyBackend
from gpudetect.classify import side_by_side
from gpudetect.describe import describe
from gpudetect.describe.regions import Regions
from gpudetect.geometry import COS, HEIGHT, LENGTH, SIN
from gpudetect.group import characters, links, spaces, tighten, traits
from gpudetect.group.strips import Strips
from gpudetect.group.words import text_columns
from gpudetect.io import ImageLike, load_frame
from gpudetect.model import Model
from gpudetect.pipeline import Pipeline
from gpudetect.relations import keep
from gpudetect.scanning import SLICE
from gpudetect.settings import Learned
from gpudetect.training import targets
from gpudetect.training.corpus import Examples, Picture
from gpudetect.training.labels import BACKGROUND, TEXT, UNKNOWN, shares
from gpudetect.training.truth import DRAWN, LINE, WORD, Truth, rects_of
from gpudetect.validate import describe_lines

CPU = NumpyBackend()


def regions(model: Model, depth: int, rng: np.random.Generator, picture: Picture) -> Examples:
    """For layer ``depth`` of the cascade, and for its change of pose where ``posed``."""
    truth, found = picture.truth, filtered(model, picture.image)
    found = found.of(found.table.assign(**targets.regions_in(found, truth)._asdict()))
    for layer in model.settings.layers[:depth]:
        found = Pipeline(model).classify(found, layer)
    judged = targets.Judged(found.table["label"], found.table["box"])
    found = found.of(keep(CPU, found.table, _quota(rng, judged, truth, 22, 22, 70), "examples"))
    x = side_by_side(CPU, list(describe(found, model.settings.layers[depth].descriptors).values()))
    text = found.table["label"] == TEXT
    box, change, posed = found.table["box"][text], np.zeros((len(x), 5)), text.copy()
    change[text] = pose.change_to(np, pose.of(np, found.table)[text], truth.rects[box])
    posed[text] = truth.kind[box] <= LINE
    return {"x": x.astype(np.float16), "y": text, "change": change, "posed": posed}


def letters(model: Model, rng: np.random.Generator, picture: Picture) -> Examples:
    """For ``letters``: regions that look like whole, single characters, and background."""
    truth, found = picture.truth, filtered(model, picture.image)
    found = found.of(found.table.assign(**targets.regions_in(found, truth)._asdict()))
    for layer in model.settings.layers[:2]:
        found = Pipeline(model).classify(found, layer)
    label, box, rect = found.table["label"].copy(), found.table["box"], found.table["rect"]
    text = np.flatnonzero(label == TEXT)
    whole = rect[text, HEIGHT] > np.maximum(
        0.6 * truth.rects[box[text], HEIGHT], 0.85 * rect[text, LENGTH]
    )
    label[text[~whole]] = UNKNOWN
    chosen = _quota(rng, targets.Judged(label, box), truth, 20, 30, 120)
    x = traits.silhouettes(found.of(keep(CPU, found.table, chosen, "examples")))
    return {"x": x.astype(np.float16), "y": label[chosen] == TEXT}


def pairs(model: Model, rng: np.random.Generator, picture: Picture) -> Examples:
    """For ``links``."""
    truth, found = picture.truth, filtered(model, picture.image)
    found = found.of(found.table.assign(**targets.regions_in(found, truth)._asdict()))
    found = Pipeline(model).cascade(found)
    candidates, x = links.candidates(links.described(found), learned(model).reach)
    judged = targets.Judged(found.table["label"], found.table["box"])
    label = targets.pairs_in(judged, found.table["pose"], candidates["a"], candidates["b"], truth)
    chosen = at_most(rng, label != UNKNOWN, 200)
    return {"x": x[chosen], "y": label[chosen] == TEXT}


def slices(model: Model, rng: np.random.Generator, picture: Picture) -> Examples:
    """For the scanner of ``text``."""
    strips, _, wanted = _strips(model, rng, picture, 0)
    chosen = _quota(rng, wanted.text, picture.truth, 50, 50, 100)
    x = strips.windows(keep(CPU, strips.columns, chosen, "examples"), SLICE // 2)
    return {"x": x.astype(np.float16), "y": wanted.text.label[chosen] == TEXT}


def columns(model: Model, rng: np.random.Generator, picture: Picture) -> Examples:
    """For ``text``, and where ``in_words`` for ``gaps`` and ``edges``."""
    truth = picture.truth
    strips, _, wanted = _strips(model, rng, picture, 0)
    chosen = _quota(rng, wanted.text, truth, 38, 32, 60)
    found = strips.scan(model.classifiers["text.scanner"])
    x = strips.scanned_windows(found, keep(CPU, strips.columns, chosen, "examples"))
    text = wanted.text.label[chosen] == TEXT
    in_words = text.copy()
    in_words[text] = truth.kind[wanted.text.box[chosen][text]] <= WORD
    gap, edges = wanted.gap[chosen], wanted.edges[chosen]
    return {"x": x.astype(np.float16), "y": text, "in_words": in_words, "gap": gap, "edges": edges}


def possible_spaces(model: Model, rng: np.random.Generator, picture: Picture) -> Examples:
    """For ``spaces``: the columns inside lines of known words that might end one."""
    strips, _, wanted = _strips(model, rng, picture, 0)
    text = wanted.text.label == TEXT
    text[text] = picture.truth.kind[wanted.text.box[text]] <= WORD
    known, gap = binary_erosion(text), binary_dilation(wanted.gap & text)
    strips.columns = strips.columns.assign(known=known, gap=gap)
    found = text_columns(strips, learned(model), model.classifiers)
    possible, x = spaces.candidates(CPU, found)
    return {"x": x[possible & found["known"]], "y": found["gap"][possible & found["known"]]}


def bearings(model: Model, rng: np.random.Generator, picture: Picture) -> Examples:
    """For ``bearing``, from drawn characters on strips of which half are read backward.

    The targets are 1 or -1 for letters that run with the strip or against it, and 1 for stacked.
    """
    strips, squares, wanted = _strips(model, rng, picture, 0.5)
    characters = rects_of(picture.truth.characters)
    chosen = _quota(rng, wanted.text, picture.truth, 0, 60, 0)
    own = squares[chosen]
    nearest = cdist(own[:, :2], characters[:, :2]).argmin(axis=1) if len(own) else np.zeros(0, int)
    along = (characters[nearest, COS:] * own[:, COS:]).sum(axis=1)
    x = strips.windows(keep(CPU, strips.columns, chosen, "examples"))
    return {"x": x.astype(np.float16), "y": np.column_stack([along, 1 - along * along])}


def _strips(
    model: Model, rng: np.random.Generator, picture: Picture, backward: float
) -> tuple[Strips, np.ndarray, targets.Columns]:
    """A picture's strips, and their columns' squares and targets."""
    found, settings = Pipeline(model).cascade(filtered(model, picture.image)), learned(model)
    chains = links.link(found, settings, model.classifiers)
    # Chains are placed better on pictures that were learnt from than they will be on others.
    rect = _shaken(rng, chains["rect"])
    rect[rng.random(len(rect)) < backward, COS:] *= -1
    strips = Strips(found.pyramid, chains.assign(rect=rect), settings.extension)
    axis, u = rect[strips.columns["chain"]], strips.columns["u"]
    half = np.full_like(u, 0.5)
    box = np.column_stack([u - half, -half, u + half, half]) * axis[:, HEIGHT, None]
    on_chain = np.abs(u) * axis[:, HEIGHT] < axis[:, LENGTH] / 2
    squares = geometry.within(np, axis, box)
    return strips, squares, targets.columns_in(squares, on_chain, picture.truth)


def lines(model: Model, _rng: np.random.Generator, picture: Picture) -> Examples:
    """For ``validation``."""
    pipeline, truth = Pipeline(model), picture.truth
    found = pipeline.cascade(filtered(model, picture.image))
    text = pipeline.group(found)
    label = targets.lines_in(text.lines["rect"], truth)
    x = describe_lines(found, text, model.settings.validation)
    drawn = shares(text.lines["rect"], truth.rects[truth.kind == DRAWN]).sum(axis=1) > 0.2
    known = label != UNKNOWN
    return {"x": x[known], "y": label[known] == TEXT, "drawn": drawn[known]}


def parts(model: Model, rng: np.random.Generator, picture: Picture) -> Examples:
    """For ``parts``, from synthetic characters, and for ``boxes``, from photographed words."""
    pipeline, every = Pipeline(model, threshold=0.3), filtered(model, picture.image)
    found = pipeline.cascade(every)
    text = pipeline.validate(found, pipeline.group(found))
    # Words are placed better on pictures that were learnt from than they will be on others.
    text = text._replace(words=text.words.assign(rect=_nudged(rng, text.words["rect"])))
    table = characters.parts_of(every, text)
    candidates, x = characters.candidates(every.of(table))
    owner = targets.characters_of(geometry.within(np, table["axis"], table["box"]), picture.truth)
    a, b = owner[candidates["a"]], owner[candidates["b"]]
    known = (a >= 0) & (b >= 0)
    words, true = text.words["rect"], picture.truth.rects[picture.truth.kind == WORD]
    word, box = np.nonzero(shares(words, true) * shares(true, words).T > 0.4)
    change = tighten.change_to(np, words[word], true[box])
    close = np.abs(change).max(axis=1) < 0.45
    return {
        "x": x[known].astype(np.float16),
        "y": (a == b)[known],
        "words": tighten.features(CPU, text.words, table)[word[close]],
        "change": change[close],
    }


def filtered(model: Model, image: ImageLike) -> Regions:
    """A picture's regions that pass a model's filters."""
    pipeline = Pipeline(model)
    return pipeline.filter(pipeline.segment(CPU, [load_frame(image)]))


def learned(model: Model) -> Learned:
    """The settings of a model's learned grouping."""
    assert isinstance(model.settings.group, Learned)
    return model.settings.group


def _quota(
    rng: np.random.Generator, judged: targets.Judged, truth: Truth, real: int, drawn: int, rest: int
) -> np.ndarray:
    """At most so many photographed, synthetic and background examples.

    A short line has few examples to give, so each of them is the likelier to be taken.
    """
    text = judged.label == TEXT
    synthetic = text.copy()
    synthetic[text] = truth.kind[judged.box[text]] == DRAWN
    background = at_most(rng, judged.label == BACKGROUND, rest)
    line, weight = truth.line[judged.box[text]], np.ones(len(text))
    weight[text] = np.bincount(line)[line] ** -0.7
    photographed = at_most(rng, text & ~synthetic, real, weight)
    return photographed | at_most(rng, synthetic, drawn, weight) | background


def at_most(
    rng: np.random.Generator, wanted: np.ndarray, most: int, weight: np.ndarray | None = None
) -> np.ndarray:
    """A random ``most`` of the wanted rows, drawn in proportion to their weights."""
    rows, chosen = np.flatnonzero(wanted), np.zeros_like(wanted)
    wait = rng.exponential(size=len(rows)) / (1 if weight is None else weight[rows])
    chosen[rows[np.argsort(wait)[:most]]] = True
    return chosen


def _nudged(rng: np.random.Generator, rect: np.ndarray) -> np.ndarray:
    half = rect[:, LENGTH:COS] / 2
    moves = rng.normal(0, (0.05, 0.035, 0.05, 0.035), (len(rect), 4)) * rect[:, HEIGHT, None]
    return geometry.within(np, rect, np.hstack([-half, half]) + moves)


def _shaken(rng: np.random.Generator, rect: np.ndarray) -> np.ndarray:
    shift, growth, turn = rng.standard_normal((3, len(rect)))
    length, height = rect[:, LENGTH], rect[:, HEIGHT]
    middle, half = 0.06 * shift * height, np.exp(0.08 * growth) * height / 2
    box = np.column_stack([-length / 2, middle - half, length / 2, middle + half])
    rect = geometry.within(np, rect, box)
    angle = np.arctan2(rect[:, SIN], rect[:, COS]) + 0.12 * turn * height / (length + height)
    rect[:, COS], rect[:, SIN] = pose.direction(np, angle)
    return rect
