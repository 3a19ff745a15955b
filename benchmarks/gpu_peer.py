"""PP-OCR's networks on the same card, in half precision: by ONNX Runtime, or else by PyTorch.

Only the network is timed, with its input and output on the device. That leaves out the peer's
upload, normalisation and box fitting. Neither runtime is TensorRT.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from benchmarks import peer
from benchmarks.common import milliseconds, print_table
from benchmarks.gpu_bench import Bench, Size, UnavailableError, name_of, require

_TEXT = 0.3
"""The peer's own threshold on its map of probabilities."""
_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


class Loaded(NamedTuple):
    """A network with its input on the device. ``run`` waits for it."""

    runtime: str
    run: Callable[[], object]
    output: Callable[[], np.ndarray]


def peers(bench: Bench) -> None:
    """Each of the peer's models at each size, in batches as large as ours."""
    bench.backend.cupy.get_default_memory_pool().free_all_blocks()
    rows = (
        bench.row([name, name_of(size)], 5, partial(_measured, bench, name, size))
        for name in peer.NAMES
        for size in bench.sizes
    )
    header = ["Model", "Size", "Runtime", "IoU with float32", "ms for one frame", "Batch"]
    title = "PP-OCR's network alone, in half precision, not by TensorRT"
    print_table(title, [*header, "Frames a second"], rows)


def _measured(bench: Bench, name: str, size: Size) -> list[str]:
    if (path := peer.weights(name)) is None:
        raise UnavailableError(f"the package that holds {name} is not installed")
    model, reference = _simplified(path)
    frames = np.stack([_tensor(frame) for frame in bench.frames(size, bench.batch(size))])
    expected = reference.run(None, {model.graph.input[0].name: frames[:1]})[0] > _TEXT
    times = []
    for tensor in (frames[:1], frames):
        loaded = _load(model, tensor.astype(np.float16), bench.emulated)
        loaded.run()
        text = loaded.output()[:1] > _TEXT
        overlap = ((text & expected).sum() + 1) / ((text | expected).sum() + 1)
        require(overlap >= 0.95, f"its text has an IoU of only {overlap:.2f} with float32's")
        times.append(milliseconds(lambda run: run(), [loaded.run], bench.rounds))
    rate = 1000 * len(frames) / times[1]
    return [loaded.runtime, f"{overlap:.3f}", f"{times[0]:.2f}", str(len(frames)), f"{rate:.1f}"]


def _tensor(rgb: np.ndarray) -> np.ndarray:
    """As RapidOCR prepares a picture: BGR from -1 to 1, with sides that are multiples of 32."""
    size = [max(round(side / 32), 1) * 32 for side in rgb.shape[1::-1]]
    return (cv2.resize(rgb, size)[..., ::-1].astype(np.float32) / 127.5 - 1).transpose(2, 0, 1)


def _simplified(path: Path) -> tuple[Any, Any]:
    """The model with its constants and normalisations folded, and a float32 session on the CPU."""
    import onnx
    import onnxruntime

    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(Path(folder) / path.name)
        session = onnxruntime.InferenceSession(path, options, providers=[_CPU])
        return onnx.load(options.optimized_model_filepath), session


def _load(model: Any, tensor: np.ndarray, emulated: bool) -> Loaded:
    """Under the emulator, the CPU stands for the card."""
    import onnxruntime

    has_torch = find_spec("torch") is not None
    on_cuda = not emulated and _CUDA in onnxruntime.get_available_providers()
    if on_cuda or (emulated and not has_torch):
        try:
            return _by_onnx_runtime(model, tensor, _CUDA if on_cuda else _CPU)
        except UnavailableError:
            if not has_torch:
                raise
    if not has_torch:
        raise UnavailableError("needs onnxruntime-gpu or PyTorch")
    from benchmarks.gpu_torch import load

    return Loaded(*load(model, tensor, "cpu" if emulated else "cuda"))


def _by_onnx_runtime(model: Any, tensor: np.ndarray, provider: str) -> Loaded:
    import onnxruntime
    from onnxruntime.transformers.float16 import convert_float_to_float16

    half = type(model)()
    half.CopyFrom(model)
    half = convert_float_to_float16(half)
    session = onnxruntime.InferenceSession(half.SerializeToString(), providers=[provider])
    if provider not in session.get_providers():
        raise UnavailableError("ONNX Runtime could not load its CUDA libraries")
    device, binding = "cuda" if provider == _CUDA else "cpu", session.io_binding()
    value = onnxruntime.OrtValue.ortvalue_from_numpy(np.ascontiguousarray(tensor), device, 0)
    binding.bind_ortvalue_input(session.get_inputs()[0].name, value)
    binding.bind_output(session.get_outputs()[0].name, device)

    def run(_input: object = value) -> None:
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()

    name = f"ONNX Runtime {onnxruntime.__version__}, {device}"
    return Loaded(name, run, lambda: binding.copy_outputs_to_cpu()[0])
