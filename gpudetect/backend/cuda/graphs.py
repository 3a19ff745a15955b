"""When to record a batch as a CUDA graph, when to replay it, and when to drop it."""

from __future__ import annotations

import logging
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from gpudetect.backend.batches import Work
from gpudetect.backend.cuda.capacities import Capacities
from gpudetect.backend.cuda.device import Device
from gpudetect.backend.cuda.graph import Graph
from gpudetect.backend.cuda.outputs import Results
from gpudetect.backend.cuda.recordable import RecordablePrimitives
from gpudetect.backend.cuda.run import Finish, Runner
from gpudetect.planes import Frame

RUNS_BEFORE_RECORDING = 3
REPLAYS_BETWEEN_REVIEWS = 256
_MOST_KINDS = 4
_MOST_PADDING = 4

log = logging.getLogger("gpudetect")


@dataclass(eq=False)
class _Kind:
    """Batches of one work and one list of shapes."""

    work: Work
    shapes: list[tuple[tuple[int, ...], bool]]
    graph: Graph | None = None
    runs: int = 0
    replays: int = 0
    refused: bool = False


class Graphs(Runner):
    """Replays the latest few kinds of batch from graphs, and counts its ``replays``.

    A graph is kept only if its first replay gives the very bits that plain launches gave.
    """

    primitives = RecordablePrimitives

    def __init__(self, device: Device, capacities: Capacities) -> None:
        super().__init__(device, capacities)
        self.replays = 0
        self._kinds: deque[_Kind] = deque(maxlen=_MOST_KINDS)
        self._lock = threading.Lock()

    def start(self, work: Work, frames: Sequence[Frame]) -> Finish:
        """See `Runner.start`."""
        kind, launch = self._kind_of(work, frames), super().start
        if (graph := kind.graph) is None:
            finish = launch(work, frames)
            return lambda: self._after_run(kind, frames, finish())
        download = graph.replay(frames)

        def replayed() -> Results:
            results = download.wait()
            self._after_replay(kind, results)
            return launch(work, frames)() if results.short else results

        return replayed

    def release(self) -> None:
        """See `Runner.release`."""
        with self._lock:
            for kind in self._kinds:
                kind.graph, kind.runs = None, 0

    def _kind_of(self, work: Work, frames: Sequence[Frame]) -> _Kind:
        shapes = [(frame.pixels.shape, frame.bgr) for frame in frames]
        with self._lock:
            kind = next((k for k in self._kinds if k.shapes == shapes and k.work == work), None)
            if kind is None:
                kind = _Kind(work, shapes)
            else:
                self._kinds.remove(kind)
            self._kinds.append(kind)
        return kind

    def _after_run(self, kind: _Kind, frames: Sequence[Frame], results: Results) -> Results:
        with self._lock:
            kind.runs += 1
            due = kind.runs == RUNS_BEFORE_RECORDING and not kind.refused
        if due and (fault := self._record(kind, frames, results)):
            kind.refused = True
            log.warning("Not using a CUDA graph for batches of this shape: %s", fault)
        return results

    def _record(self, kind: _Kind, frames: Sequence[Frame], expected: Results) -> str | None:
        """Give a kind its graph, or say why not."""
        try:
            with self.device.working_on(self.device.current_stream()):
                graph = Graph(self.device, kind.work, frames, expected.guesses)
                found = graph.replay(frames).wait()
        except Exception as error:  # Whatever the cause, plain launches have just worked.
            return str(error) or type(error).__name__
        if _bits(found) != _bits(expected):
            return "its replay gave other results"
        kind.graph, kind.replays = graph, 0
        return None

    def _after_replay(self, kind: _Kind, results: Results) -> None:
        """Drop a graph whose tables have turned out too small, or far too large."""
        self.capacities.learn(results.needs, results.pixels)
        with self._lock:
            self.replays += not results.short
            kind.replays += 1
        wasteful = kind.replays % REPLAYS_BETWEEN_REVIEWS == 0 and any(
            rows >= _MOST_PADDING * self.capacities.rows(name, results.pixels)
            for name, rows in results.guesses.items()
        )
        if results.short or wasteful:
            kind.graph, kind.runs = None, 0


def _bits(results: Results) -> tuple[dict[str, int], list[bytes]]:
    columns = (column for table in results.tables.values() for column in table.columns.values())
    return results.needs, [column.tobytes() for column in columns]
