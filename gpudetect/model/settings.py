"""What a model asks of each stage. A model file holds these as JSON, by the fields' names."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from gpudetect.backend.planes import CHANNELS
from gpudetect.backend.protocol import MAX_NIBLACK_WINDOW

Parameters = dict[str, Any]

ZINI_FEATURES = (
    *("aspect ratio", "occupy ratio", "edge contrast", "homogeneity", "homogeneity (variant)"),
    *("edge symmetry", "run length", "direction variations", "roughness (open)"),
    *("roughness (close)", "holes", "perimeter length", "correlation 1", "correlation 2"),
    *("correlation 3", "stroke width", "zernike", "generic fourier", "central moments"),
    "hu moments",
)
"""The twenty features of Zini's Table 1, in its order."""


@dataclass(frozen=True)
class Tmms:
    """Toggle-mapping segmentation (Fabrizio, section 3.2)."""

    channels: tuple[str, ...] = ("grey",)
    smallest_side: int = 24
    """The pyramid stops before a side would fall below this."""
    window: int = 9
    p: tuple[int, int] = (4, 5)
    weak: int = 16
    strong: int = 32
    merge_area: int = 0
    """Homogeneous regions of up to this many pixels join the region that bounds them."""

    def __post_init__(self) -> None:
        if not 0 < len(self.channels) == len(set(self.channels) & set(CHANNELS)):
            raise ValueError(f"channels must be different ones of {', '.join(CHANNELS)}")
        if self.window not in range(3, 32, 2) or not 0 < self.p[0] <= self.p[1] <= 100:
            raise ValueError("the window must be odd, from 3 to 31, and p a fraction of at most 1")
        if self.smallest_side < 1:
            raise ValueError("the pyramid's smallest side must be positive")


@dataclass(frozen=True)
class Niblack:
    """Three-class Niblack segmentation (Zini, section 2.1), of the grey pyramid."""

    channels: ClassVar = ("grey",)

    smallest_side: int = 100
    window: int = 41
    k: tuple[int, int] = (1, 5)
    strong: int = 0
    """A region needs a pixel this far from its window's mean."""

    def __post_init__(self) -> None:
        if self.window not in range(3, MAX_NIBLACK_WINDOW + 1, 2):
            raise ValueError(f"the window must be odd, from 3 to {MAX_NIBLACK_WINDOW}")
        if self.smallest_side < 1 or self.k[0] < 0 or self.k[1] < 1:
            raise ValueError("k must not be negative, and the pyramid's smallest side is positive")


@dataclass(frozen=True)
class Filters:
    """Geometric filters (Fabrizio, section 4.1), in the pixels of a region's own plane."""

    width: tuple[int, int]
    height: tuple[int, int]
    min_area: int
    min_length: int = 0
    """The least that the longer side may be."""
    dilation: int = 0
    max_crowd: int = 0
    """The most regions that ``dilation`` may connect. 0 turns the density filter off."""
    isolation: float = 0.0
    """How near, in heights, another region must be. 0 turns the isolation filter off."""


@dataclass(frozen=True)
class Layer:
    """One step of the cascade: describe the regions still alive, and drop those scoring low."""

    name: str
    """The name of the stage, and of its classifier."""
    descriptors: dict[str, Parameters]
    threshold: float = 0.0
    late_fusion: bool = False
    """Score each descriptor alone, by ``<name>.<descriptor>``, and classify those scores."""
    carry: tuple[str, ...] = ()
    """The descriptors to hand on to the next layer, which asks for the same ones."""
    pose: bool = False
    """Refine each survivor's estimate of its line, by the regressor ``<name>.pose``."""
    scan: bool = False
    """Also classify by the pooled features of ``<name>.slice_encoder`` on slices of ``context``."""


@dataclass(frozen=True)
class RuleGrouping:
    """Grouping by three rules (Fabrizio, section 4.3), and the splitting of lines into words."""

    similarity: float = 1.1
    alignment: float = 0.7
    vicinity: float = 1.0
    min_letters: int = 2
    gap_per_mean_gap: float = 1.5
    gap_per_height: float = 0.1
    """A gap ends a word when it exceeds these multiples of the line's mean gap and height."""
    margin: float = 0.0
    """Added on each side of a box, in heights."""
    columns: bool = False
    """Also apply the rules downward, to the letters that are in no level line."""


@dataclass(frozen=True)
class LearnedGrouping:
    """Grouping by learned links, and the decoding of each straightened line column by column.

    Lengths are in heights of the line, and thresholds are logits.
    """

    reach: float = 3.0
    """The widest gap that a link may span."""
    link: float = 0.0
    """Two regions are linked when ``links`` scores them over this."""
    scatter: float = 0.25
    """How far its regions may stray from a chain's line before it needs surer links."""
    evidence: float = 0.5
    """The least sum of its regions' probabilities for which a chain gets a strip."""
    extension: float = 1.75
    """How far a strip reaches past its chain's outermost regions."""
    text: float = 0.0
    word: float = 0.0
    """A word's columns all score over ``text``, and one of them over this."""
    gap: float = 0.0
    """A column ends a word when ``spaces`` scores it over this."""
    bridge: float = 1.0
    """The longest stretch without text that does not end a line."""
    word_margin: float = 0.0
    line_margin: float = 0.0
    """Added on each side of a box."""


@dataclass(frozen=True)
class Settings:
    """The settings of every stage. A model has those of one of the two subclasses."""

    region_descriptors: ClassVar[frozenset[str]]
    line_descriptors: ClassVar[frozenset[str]]
    """The descriptors that its layers, and its validation, may name."""
    fixed_classifiers: ClassVar[frozenset[str]] = frozenset()
    """The classifiers that it needs whatever its layers are."""

    segment: Tmms | Niblack
    filters: Filters
    layers: tuple[Layer, ...]
    group: RuleGrouping | LearnedGrouping
    validation: dict[str, Parameters] = field(default_factory=dict)
    """The line descriptors that the classifier named ``validation`` takes.

    Without any there is no validation, and a line's score comes from its letters'.
    """
    threshold: float = 0.5

    def missing(self, classifiers: set[str]) -> set[str]:
        """The descriptors that are named and do not exist, and the classifiers not among these."""
        unknown = set(self.validation) - self.line_descriptors
        needed = {*self.fixed_classifiers, *["validation"] * bool(self.validation)}
        for layer in self.layers:
            unknown |= set(layer.descriptors) - self.region_descriptors
            parts = [*layer.descriptors] * layer.late_fusion + ["pose"] * layer.pose
            parts += ["slice_encoder"] * layer.scan
            needed |= {layer.name, *(f"{layer.name}.{part}" for part in parts)}
        return unknown | needed - classifiers

    def lenient(self, logit: float) -> Self:
        """The settings with this much taken off each threshold that is a logit, if any is."""
        return self


@dataclass(frozen=True)
class PaperSettings(Settings):
    """The settings of a model after Fabrizio or Zini."""

    region_descriptors = frozenset({*ZINI_FEATURES, "fourier", "pseudo-zernike", "polar"})
    line_descriptors = frozenset({"hog", "letters", "confidence"})

    group: RuleGrouping


@dataclass(frozen=True)
class SceneSettings(Settings):
    """The settings of a model like ``scene``."""

    region_descriptors = frozenset({"shape", "context", "detail"})
    line_descriptors = frozenset({"reading", "traits"})
    fixed_classifiers = frozenset(
        {"links", "letters", "text", "text.slice_encoder", "gaps", "edges", "orientation"}
        | {"spaces", "parts", "boxes"}
    )

    group: LearnedGrouping

    def __post_init__(self) -> None:
        gate = self.layers[0] if self.layers else None
        if not (gate and list(gate.descriptors) == ["shape"] and not gate.pose and self.validation):
            raise ValueError("it must begin with a gate on shape alone, and end with validation")

    def lenient(self, logit: float) -> Self:
        """See `Settings.lenient`."""
        layers = tuple(replace(each, threshold=each.threshold - logit) for each in self.layers)
        group = replace(
            self.group,
            evidence=self.group.evidence / 2**logit,
            text=self.group.text - logit / 2,
            word=self.group.word - logit,
        )
        return replace(self, layers=layers, group=group)


def settings_from_json(data: dict[str, Any]) -> Settings:
    """The inverse of `dataclasses.asdict` and a trip through JSON."""

    def build(kind: type, fields: dict[str, Any]) -> Any:
        return kind(**{k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()})

    learned = "link" in data["group"]
    parts = {
        "segment": build(Niblack if "k" in data["segment"] else Tmms, data["segment"]),
        "filters": build(Filters, data["filters"]),
        "layers": tuple(build(Layer, layer) for layer in data["layers"]),
        "group": build(LearnedGrouping if learned else RuleGrouping, data["group"]),
    }
    return (SceneSettings if learned else PaperSettings)(**(data | parts))
