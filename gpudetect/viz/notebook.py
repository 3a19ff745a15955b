"""How `Detections` shows itself in a notebook."""

from __future__ import annotations

import numpy as np

_WIDTH = 480
_MOST_SHAPES, _MOST_ROWS = 2000, 10


def as_html(
    quads: np.ndarray, scores: np.ndarray, ids: np.ndarray, level: str, size: tuple[int, int]
) -> str:
    """A map of the boxes, which needs no image, and a table of the first few."""
    (width, height), boxes = size, np.hstack([quads.min(axis=1), quads.max(axis=1)])
    shapes = "".join(
        f'<polygon points="{" ".join(f"{x:.0f},{y:.0f}" for x, y in quad)}" '
        f'fill-opacity="{score / 2:.2f}" vector-effect="non-scaling-stroke"/>'
        for quad, score in zip(quads[:_MOST_SHAPES], scores, strict=False)
    )
    rows = "".join(
        f"<tr><td>{number}</td><td>{score:.2f}</td>{''.join(f'<td>{v:.0f}</td>' for v in box)}</tr>"
        for number, score, box in zip(ids[:_MOST_ROWS], scores, boxes, strict=False)
    )
    header = "".join(f"<th>{name}</th>" for name in ("id", "score", "x0", "y0", "x1", "y1"))
    limits = (("drawn", _MOST_SHAPES), ("listed", _MOST_ROWS))
    cuts = "".join(f"; the first {most} are {verb}" for verb, most in limits if len(quads) > most)
    return (
        f"<div><p>{len(quads)} {level}{'' if len(quads) == 1 else 's'} in a "
        f"{width}x{height} image{cuts}</p>"
        f'<svg viewBox="0 0 {width} {height}" width="{_WIDTH}" fill="#0a4" '
        f'stroke="#0a4" style="max-height:{_WIDTH}px;border:1px solid #888">{shapes}</svg>'
        f"<table><tr>{header}</tr>{rows}</table></div>"
    )
