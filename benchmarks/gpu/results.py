"""The figures and the problems of a run, and the summary that is printed last."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from benchmarks.common import print_table

Figure = Literal["latency", "throughput", "peer throughput", "stock ratio"]


class _Target(NamedTuple):
    work: str
    floor: float
    target: float

    def verdict(self, value: float) -> str:
        sign = 1 if self.target > self.floor else -1
        if sign * value >= sign * self.target:
            return "target met"
        return "floor met" if sign * value >= sign * self.floor else "SHORT OF THE FLOOR"


@dataclass(frozen=True)
class Results:
    """A file of JSON lines. It keeps what a part had found, even if that part's process dies."""

    path: Path

    def add_figure(self, name: Figure, value: float, note: str) -> None:
        """Record a figure, with a few words on how it was got."""
        self._add({"figure": name, "value": float(value), "note": note})

    def add_problem(self, text: str) -> None:
        """Record something that was skipped or that failed."""
        self._add({"problem": text})

    def figures(self, name: Figure) -> list[tuple[float, str]]:
        """The values recorded under a name, with their notes."""
        return [(r["value"], r["note"]) for r in self._records() if r.get("figure") == name]

    def problems(self) -> list[str]:
        """Every problem so far."""
        return [record["problem"] for record in self._records() if "problem" in record]

    def _add(self, record: dict[str, Any]) -> None:
        with self.path.open("a") as file:
            file.write(json.dumps(record) + "\n")

    def _records(self) -> list[dict[str, Any]]:
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        return list(map(json.loads, lines))


def print_summary(results: Results) -> None:
    """Print the problems, and then the headline figures, each against the rival that did best."""
    problems = results.problems()
    print(f"\nSkipped or failed: {len(problems)}", *problems, sep="\n- ")
    throughput = results.figures("throughput")
    against_peer = [
        (ours / theirs, note)
        for ours, _ in throughput
        for theirs, note in results.figures("peer throughput")
    ]
    measured = {
        _Target("One 1080p frame, host array to boxes, median ms", 4, 1.5): (
            results.figures("latency")
        ),
        _Target("1080p frames per second, from pinned memory", 1000, 3000): throughput,
        _Target("Times as fast as the peer, at that size and batch", 2, 5): against_peer,
        _Target("Segment, label and measure: times as fast as stock libraries", 3, 10): (
            results.figures("stock ratio")
        ),
    }
    rows = []
    for target, figures in measured.items():
        cells = "", "not measured", ""
        if figures:
            value, note = min(figures)
            cells = f"{value:,.2f}", target.verdict(value), note
        rows.append([*target, *cells])
    header = ["Work", "Floor", "Target", "Measured", "Verdict", "Note"]
    print_table("Against the targets for an H100", header, rows)
