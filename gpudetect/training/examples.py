"""Examples for each of ``scene``'s classifiers, from one picture and the stages before it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_dilation, binary_erosion
from scipy.spatial.distance import cdist

from gpudetect.backend.arrays import Features
from gpudetect.backend.cpu import CPU
from gpudetect.backend.hog import SLICE
from gpudetect.io import ImageLike, load_frame
from gpudetect.model import Model
from gpudetect.pipeline import geometry
from gpudetect.pipeline.choice import pipeline_for
from gpudetect.pipeline.geometry import COS, HEIGHT, LENGTH, Box, columns_of, rows_of
from gpudetect.pipeline.regions import Regions
from gpudetect.pipeline.scene import characters, linking, pose, spaces, tighten
from gpudetect.pipeline.scene.cascade import Candidates, describe, run_layer
from gpudetect.pipeline.scene.chain_features import letter_descriptors
from gpudetect.pipeline.scene.chains import members_of
from gpudetect.pipeline.scene.pipeline import ScenePipeline
from gpudetect.pipeline.scene.strips import HALF_WINDOW, Strips, text_columns
from gpudetect.training import targets
from gpudetect.training.corpus import Examples, Picture
from gpudetect.training.labels import BACKGROUND, TEXT, UNKNOWN, shares
from gpudetect.training.targets import Labelled
from gpudetect.training.truth import DRAWN, LINE, WORD, Truth, rects_of


class _StripExamples(NamedTuple):
    """A picture's strips, with a square on each of their columns, and the columns' targets."""

    regions: Regions
    chains: np.ndarray
    strips: Strips
    squares: np.ndarray
    wanted: targets.Columns


def regions(model: Model, depth: int, rng: np.random.Generator, picture: Picture) -> Examples:
    """For layer ``depth`` of the cascade, and for its pose deltas where ``posed``."""
    truth, (found, candidates, labelled) = picture.truth, _candidates(model, picture, depth)
    rows = np.flatnonzero(_quota(rng, labelled, truth, 22, 22, 70))
    candidates, text = candidates.take(rows), labelled.label[rows] == TEXT
    x = _side_by_side(*describe(found, candidates, model.settings.layers[depth]).values())
    box, deltas, posed = labelled.box[rows][text], np.zeros((len(x), 5)), text.copy()
    deltas[text] = pose.deltas_to(
        columns_of(candidates.poses["rect"][text]), columns_of(truth.rects[box])
    )
    posed[text] = truth.kind[box] <= LINE
    return {"x": x, "y": text, "deltas": deltas, "posed": posed}


def letters(model: Model, rng: np.random.Generator, picture: Picture) -> Examples:
    """For ``letters``: regions that look like whole, single characters, and background."""
    truth, (found, candidates, (label, box)) = picture.truth, _candidates(model, picture, 2)
    rect, text = found.cutouts(candidates.ids)["rect"], np.flatnonzero(label == TEXT)
    whole = rect[text, HEIGHT] > np.maximum(
        0.6 * truth.rects[box[text], HEIGHT], 0.85 * rect[text, LENGTH]
    )
    label[text[~whole]] = UNKNOWN
    chosen = _quota(rng, Labelled(label, box), truth, 20, 30, 120)
    x = _side_by_side(*letter_descriptors(found, candidates.ids[chosen]))
    return {"x": x, "y": label[chosen] == TEXT}


def pairs(model: Model, rng: np.random.Generator, picture: Picture) -> Examples:
    """For ``links``."""
    found, (ids, poses, scores, _), labelled = _candidates(
        model, picture, len(model.settings.layers)
    )
    members, reach = members_of(found, ids, poses, scores), ScenePipeline(model).grouping.reach
    ends, x = linking.candidate_pairs(members, reach)
    label = targets.pairs_in(labelled, poses["rect"], ends[:, 0], ends[:, 1], picture.truth)
    chosen = at_most(rng, label != UNKNOWN, 200)
    return {"x": x[chosen], "y": label[chosen] == TEXT}


def slices(model: Model, rng: np.random.Generator, picture: Picture) -> Examples:
    """For the slice encoder of ``text``."""
    _, _, strips, _, wanted = _strips(model, rng, picture, 0)
    chosen = _quota(rng, wanted.text, picture.truth, 50, 50, 100)
    x = strips.windows(SLICE // 2)[0][chosen]
    return {"x": x.astype(np.float16), "y": wanted.text.label[chosen] == TEXT}


def columns(model: Model, rng: np.random.Generator, picture: Picture) -> Examples:
    """For ``text``, and where ``in_words`` for ``gaps`` and ``edges``."""
    truth, (_, _, strips, _, wanted) = picture.truth, _strips(model, rng, picture, 0)
    rows = np.flatnonzero(_quota(rng, wanted.text, truth, 38, 32, 60))
    encoded = strips.encoded_slices(model.slice_encoder("text"))
    x = _side_by_side(Features(strips.windows()[0], rows), Features(encoded, rows))
    text = wanted.text.label[rows] == TEXT
    in_words = text.copy()
    in_words[text] = truth.kind[wanted.text.box[rows][text]] <= WORD
    return {
        "x": x,
        "y": text,
        "in_words": in_words,
        "gap": wanted.gap[rows],
        "edges": wanted.edges[rows],
    }


def possible_spaces(model: Model, rng: np.random.Generator, picture: Picture) -> Examples:
    """For ``spaces``: the columns inside lines of known words that might end one."""
    found, chains, strips, _, wanted = _strips(model, rng, picture, 0)
    text, settings = wanted.text.label == TEXT, ScenePipeline(model).grouping
    text[text] = picture.truth.kind[wanted.text.box[text]] <= WORD
    known, gap = binary_erosion(text), binary_dilation(wanted.gap & text)
    scored = text_columns(found.pyramid, model, chains, settings)
    rows, x = spaces.possible_spaces(scored, spaces.split_runs(scored, float(settings.bridge)))
    among_all = (
        strips.chain.searchsorted(scored["chain"][rows]) + scored["position"][rows] - HALF_WINDOW
    )
    return {"x": x[known[among_all]], "y": gap[among_all][known[among_all]]}


def orientations(model: Model, rng: np.random.Generator, picture: Picture) -> Examples:
    """For ``orientation``, from drawn characters on strips of which half run backward.

    The targets are 1 or -1 for letters that run with the strip or against it, and 1 for stacked.
    """
    _, _, strips, squares, wanted = _strips(model, rng, picture, 0.5)
    characters = rects_of(picture.truth.characters)
    chosen = _quota(rng, wanted.text, picture.truth, 0, 60, 0)
    own = squares[chosen]
    nearest = cdist(own[:, :2], characters[:, :2]).argmin(axis=1) if len(own) else np.zeros(0, int)
    along = (characters[nearest, COS:] * own[:, COS:]).sum(axis=1)
    x = strips.windows()[0][chosen]
    return {"x": x.astype(np.float16), "y": np.column_stack([along, 1 - along * along])}


def lines(model: Model, _rng: np.random.Generator, picture: Picture) -> Examples:
    """For ``validation``."""
    pipeline, truth, found = ScenePipeline(model), picture.truth, segmented(model, picture.image)
    ((text, x),) = pipeline.decode(found, pipeline.link(found, pipeline.cascade(found)[1]))
    label = targets.lines_in(text.lines["rect"], truth)
    drawn = shares(text.lines["rect"], truth.rects[truth.kind == DRAWN]).sum(axis=1) > 0.2
    known = label != UNKNOWN
    return {"x": x[known], "y": label[known] == TEXT, "drawn": drawn[known]}


def parts(model: Model, rng: np.random.Generator, picture: Picture) -> Examples:
    """For ``parts``, from synthetic characters, and for ``boxes``, from photographed words."""
    pipeline, found = ScenePipeline(model, threshold=0.3), segmented(model, picture.image)
    ids, candidates = pipeline.cascade(found)
    text = pipeline.validate(*pipeline.decode(found, pipeline.link(found, candidates)))
    # Words are placed better on pictures that were learnt from than they will be on others.
    text.words["rect"] = _nudged(rng, text.words["rect"])
    words, ((own, _),) = text.words["rect"], pipeline.parts(found, ids, [text])
    joints = characters.find_joints(text.words, own)
    x = _side_by_side(*characters.joint_descriptors(found.pyramid, joints.boxes, joints.squares))
    rects = rows_of(geometry.from_local(columns_of(words[own["word"]]), Box(*own["box"].T)))
    a, b = targets.characters_of(rects, picture.truth)[joints.pairs.T]
    known, true = (a >= 0) & (b >= 0), picture.truth.rects[picture.truth.kind == WORD]
    word, box = np.nonzero(shares(words, true) * shares(true, words).T > 0.4)
    deltas = tighten.deltas_to(columns_of(words[word]), columns_of(true[box]))
    close = np.abs(deltas).max(axis=1) < 0.45
    return {
        "x": x[known],
        "y": (a == b)[known],
        "words": tighten.box_features(text.words, own)[word[close]],
        "deltas": deltas[close],
    }


def segmented(model: Model, image: ImageLike) -> Regions:
    """Every region of a picture, on the CPU."""
    return pipeline_for(model)(model).segment(CPU, [load_frame(image)])


def filtered(model: Model, image: ImageLike) -> tuple[Regions, np.ndarray]:
    """A picture's regions, and the ids of those that pass a model's filters."""
    found = segmented(model, image)
    return found, pipeline_for(model)(model).filter(found)


def _candidates(model: Model, picture: Picture, depth: int) -> tuple[Regions, Candidates, Labelled]:
    """The regions that the first ``depth`` layers accept, and their labels."""
    found, ids = filtered(model, picture.image)
    candidates = Candidates.of(found, ids)
    for layer in model.settings.layers[:depth]:
        candidates = run_layer(found, model, candidates, layer)
    (label, box) = targets.regions_in(found, ids, picture.truth)
    rows = ids.searchsorted(candidates.ids)
    return found, candidates, Labelled(label[rows], box[rows])


def _strips(
    model: Model, rng: np.random.Generator, picture: Picture, backward: float
) -> _StripExamples:
    """A picture's strips, of which the share ``backward`` run against their text."""
    pipeline, found = ScenePipeline(model), segmented(model, picture.image)
    chains = pipeline.link(found, pipeline.cascade(found)[1])[0].chains
    # Chains are placed better on pictures that were learnt from than they will be on others.
    chains["rect"] = _shaken(rng, chains["rect"])
    chains["rect"][rng.random(len(chains)) < backward, COS:] *= -1
    strips = Strips(found.pyramid, chains, pipeline.grouping.extension)
    axis, u = columns_of(chains["rect"][strips.chain]), strips.u
    box = geometry.scaled(Box(u - 0.5, -0.5, u + 0.5, 0.5), axis.height)
    squares = rows_of(geometry.from_local(axis, box))
    on_chain = np.abs(u) * axis.height < axis.length / 2
    return _StripExamples(
        found, chains, strips, squares, targets.columns_in(squares, on_chain, picture.truth)
    )


def _side_by_side(*inputs: Features) -> np.ndarray:
    """A network's inputs as one matrix, in half precision to save memory."""
    return np.hstack([each.dense() for each in inputs], dtype=np.float16)


def _quota(
    rng: np.random.Generator, labelled: Labelled, truth: Truth, real: int, drawn: int, rest: int
) -> np.ndarray:
    """At most so many photographed, synthetic and background examples.

    A short line has few examples to give, so each of them is the likelier to be taken.
    """
    text = labelled.label == TEXT
    synthetic = text.copy()
    synthetic[text] = truth.kind[labelled.box[text]] == DRAWN
    background = at_most(rng, labelled.label == BACKGROUND, rest)
    line, weight = truth.line[labelled.box[text]], np.ones(len(text))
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
    """Rectangles with each side moved a little, at random."""
    half = rect[:, LENGTH:COS] / 2
    moves = rng.normal(0, (0.05, 0.035, 0.05, 0.035), (len(rect), 4)) * rect[:, HEIGHT, None]
    return rows_of(
        geometry.from_local(columns_of(rect), Box(*(np.hstack([-half, half]) + moves).T))
    )


def _shaken(rng: np.random.Generator, rects: np.ndarray) -> np.ndarray:
    """Rectangles shifted across their line, scaled in height and turned a little, at random."""
    (shift, growth, turn), rect = rng.standard_normal((3, len(rects))), columns_of(rects)
    middle, half = 0.06 * shift * rect.height, np.exp(0.08 * growth) * rect.height / 2
    moved = geometry.from_local(
        rect, Box(-rect.length / 2, middle - half, rect.length / 2, middle + half)
    )
    angle = np.arctan2(rect.sin, rect.cos) + 0.12 * turn * rect.height / (rect.length + rect.height)
    cos, sin = geometry.direction(angle)
    return rows_of(moved._replace(cos=cos, sin=sin))
