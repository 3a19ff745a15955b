"""How text is hidden, and how the result is written."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf
from typing import Literal, get_args

Style = Literal["fill", "mosaic", "blur"]

THRESHOLD = 0.02
"""The minimum score of a small line to hide, which costs less than missing a plate."""
PADDING = 0.4
"""The margin above and below a box, as a fraction of its height."""
QUALITY = 90


@dataclass(frozen=True)
class RedactionSettings:
    """The checked options of `gpudetect.redact`, which describes them."""

    style: Style = "fill"
    padding: float = PADDING
    quality: int = QUALITY
    keep_metadata: bool = False

    def __post_init__(self) -> None:
        if self.style not in (styles := get_args(Style)):
            raise ValueError(f"style must be one of {', '.join(styles)}, not {self.style!r}")
        if not 0 <= self.padding < inf:
            raise ValueError(f"padding must be 0 or more, not {self.padding}")
        if not 1 <= self.quality <= 100:
            raise ValueError(f"quality must be from 1 to 100, not {self.quality}")
