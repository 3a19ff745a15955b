"""Scalars that labelling has all but measured already: the cheapest descriptor."""

from __future__ import annotations

from gpudetect.backend.protocol import DARK
from gpudetect.describe.letters import perimeter
from gpudetect.describe.regions import Regions
from gpudetect.fusion import fusable
from gpudetect.table import Array


@fusable
def shape(regions: Regions) -> Array:
    """(N, 16): size, fill, stroke, crossings, moments, contrast, and where the region was found."""
    xp, table = regions.xp, regions.table
    width, height, area = table["x1"] - table["x0"], table["y1"] - table["y0"], table["area"]
    counts = [width, height, area, perimeter(regions.table), table["runs"], area - table["joins"]]
    counts.append(table["contrast"])
    logs = xp.log(xp.maximum(xp.stack(counts).astype(xp.float32), 1))
    width, height, area = xp.maximum(width, 1), xp.maximum(height, 1), xp.maximum(area, 1)
    (x, y), (xx, xy, yy) = regions.centroid, regions.spread
    columns = [
        logs[0],
        logs[1],
        logs[2] - logs[0] - logs[1],
        logs[2] - logs[3],
        logs[4] - logs[1],
        logs[5] - logs[0],
        logs[6] - logs[2],
        table["strong"] / area,
        xx / (width * width),
        yy / (height * height),
        xp.abs(xy) / (width * height),
        xp.abs((x + 0.5 - table["x0"]) / width - 0.5),
        xp.abs((y + 0.5 - table["y0"]) / height - 0.5),
        table["scale"] > 1,
        regions.pyramid.facts["channel"][table["plane"]] > 0,
        table["polarity"] == DARK,
    ]
    return xp.stack([column.astype(xp.float32, copy=False) for column in columns], axis=1)
