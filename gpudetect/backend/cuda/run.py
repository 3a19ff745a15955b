"""Running a job by launching its kernels one by one, again if a table was too small."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gpudetect import fusion
from gpudetect.backend.batches import Tables, Work
from gpudetect.backend.cuda.capacities import Capacities, with_headroom
from gpudetect.backend.cuda.device import Device
from gpudetect.backend.cuda.fused import forms_on
from gpudetect.backend.cuda.outputs import Outputs, Results
from gpudetect.backend.cuda.primitives import CudaPrimitives
from gpudetect.backend.protocol import Primitives
from gpudetect.planes import Frame

Job = Callable[[Primitives], Tables]
Finish = Callable[[], Results]
"""Waits for work that was queued."""


class Run:
    """A job, queued on the current stream. Keep it until `finish` returns or the stream drains."""

    def __init__(
        self,
        device: Device,
        capacities: Capacities,
        job: Job,
        primitives: type[CudaPrimitives] = CudaPrimitives,
    ) -> None:
        self._device, self._capacities, self._job = device, capacities, job
        self._primitives = primitives
        self._minimums: dict[str, int] = {}
        self._attempt()

    def finish(self) -> Results:
        """Wait for the results, growing tables and redoing the work until nothing is cut short."""
        while (results := self._download.wait()).short:
            self._minimums |= {name: with_headroom(results.needs[name]) for name in results.short}
            self._attempt()
        self._capacities.learn(results.needs, results.pixels)
        return results

    def _attempt(self) -> None:
        capacities, minimums = self._capacities, self._minimums
        batch = self._primitives(
            self._device, lambda name, pixels: capacities.rows(name, pixels, minimums.get(name, 0))
        )
        with fusion.using(forms_on(self._device)):
            tables = self._job(batch)
        self._download = Outputs(batch, tables).download()


class Runner:
    """Starts batches of frames that are on the device."""

    primitives = CudaPrimitives

    def __init__(self, device: Device, capacities: Capacities) -> None:
        self.device, self.capacities = device, capacities

    def start(self, work: Work, frames: Sequence[Frame]) -> Finish:
        """Queue the work on the current stream."""
        run = Run(self.device, self.capacities, lambda ops: work(ops, frames), self.primitives)
        return run.finish

    def release(self) -> None:
        """Give up any memory that is kept between batches."""
