"""PP-OCRv4's network on the same card, in half precision and channels last, through PyTorch.

Only the network is timed, with its input and output on the device. That leaves out the peer's
upload, normalisation and box fitting. The runtime is not TensorRT.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np

from benchmarks.common import print_table
from benchmarks.gpu import carried
from benchmarks.gpu.bench import Bench, UnavailableError, name_of, repeated, require

TEXT = 0.3
"""The peer's own threshold on its map of probabilities."""
_EAGER, _GRAPH, _COMPILED = "eager", "in a CUDA graph", "compiled, in a CUDA graph"


def report(bench: Bench) -> None:
    """Each way to run it, on a batch as large as ours and on one frame."""
    import onnx
    import torch

    from benchmarks.gpu.onnx_torch import as_function, placed

    # A rehearsal traces the network but generates no code, and most CPUs crawl in half precision.
    device, precision, compiler = (
        ("cpu", torch.float32, "aot_eager")
        if bench.plan.is_rehearsal
        else ("cuda", torch.float16, "inductor")
    )
    if not (carried.PEER.is_file() and carried.PEER_CHECK.is_file()):
        raise UnavailableError(f"{carried.PEER} and its check are missing: run {carried.GATHER}")
    if device == "cuda" and not torch.cuda.is_available():
        raise UnavailableError(f"PyTorch {torch.__version__} finds no GPU")
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    model, check = onnx.load(carried.PEER), np.load(carried.PEER_CHECK)
    exact, timed = (as_function(model, dtype, device) for dtype in (torch.float32, precision))

    def in_float32(frame: np.ndarray) -> np.ndarray:
        return exact(placed(as_input(frame)[None], torch.float32, device)).cpu().numpy()

    _overlap(in_float32(check["frame"]), check["output"], "ONNX Runtime's")
    frames = bench.frames(bench.plan.size)
    inputs, expected = list(map(as_input, frames)), np.concatenate(list(map(in_float32, frames)))
    compiled = torch.compile(timed, fullgraph=True, dynamic=False, backend=compiler)
    batch_size = bench.batch_size(bench.plan.size)

    def measured(way: str, batch: int) -> list[str]:
        x = placed(np.stack(repeated(inputs, batch)), precision, device)
        launch = partial(compiled if way == _COMPILED else timed, x)
        if way != _EAGER and device == "cuda":
            launch = _in_graph(launch)

        def run(_: object) -> Any:
            output = launch()
            torch.get_device_module(device).synchronize()
            return output

        spent = np.median(bench.milliseconds(run, [None]))
        overlap = _overlap(run(None)[: len(frames)].cpu().numpy(), expected[:batch], "float32's")
        rate = 1000 * batch / spent
        if batch == batch_size:
            note = f"PP-OCRv4's network alone, {precision}, PyTorch {torch.__version__}, {way}"
            bench.results.add_figure("peer throughput", rate, f"{note}; not TensorRT")
        return [f"{overlap:.3f}", f"{spent:.2f}", f"{rate:.1f}"]

    rows = (
        bench.row([way, str(batch)], 3, partial(measured, way, batch))
        for way in (_EAGER, _GRAPH, _COMPILED)
        for batch in (batch_size, 1)
    )
    title = f"PP-OCRv4's network alone at {name_of(bench.plan.size)}, in {precision}"
    header = ["Run", "Batch", "IoU with float32", "Median ms", "Frames per second"]
    print_table(f"{title}, by PyTorch {torch.__version__}", header, rows)


def as_input(rgb: np.ndarray) -> np.ndarray:
    """(3, H, W), as RapidOCR prepares a picture: BGR from -1 to 1, with sides multiples of 32."""
    size = [max(round(side / 32), 1) * 32 for side in rgb.shape[1::-1]]
    return (cv2.resize(rgb, size)[..., ::-1].astype(np.float32) / 127.5 - 1).transpose(2, 0, 1)


def _overlap(output: np.ndarray, expected: np.ndarray, whose: str) -> float:
    """The IoU of the text in two maps of probabilities, which must be nearly the same."""
    text, true = output > TEXT, expected > TEXT
    overlap = ((text & true).sum() + 1) / ((text | true).sum() + 1)
    require(overlap >= 0.95, f"its text has an IoU of only {overlap:.2f} with {whose}")
    return overlap


def _in_graph(launch: Callable[[], Any]) -> Callable[[], Any]:
    """Capture the work of a function as a CUDA graph, and return a function that replays it."""
    import torch

    # Compiling and cuDNN's search for algorithms must be over before the capture.
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            launch()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = launch()

    def replay() -> Any:
        graph.replay()
        return output

    return replay
