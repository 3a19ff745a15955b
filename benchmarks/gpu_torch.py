"""Runs an ONNX model in eager PyTorch. It knows the operators of PP-OCR's detectors, no more."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from onnx import helper, numpy_helper
from torch.nn import functional

from benchmarks.gpu_bench import UnavailableError

_PLAIN = {
    "Add": torch.add,
    "Mul": torch.mul,
    "Div": torch.div,
    "Erf": torch.erf,
    "Relu": torch.relu,
    "Sigmoid": torch.sigmoid,
    "Clip": torch.clamp,
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
}


def load(
    model: Any, tensor: np.ndarray, device: str
) -> tuple[str, Callable[[], None], Callable[[], np.ndarray]]:
    """The fields of `benchmarks.gpu_peer.Loaded`, for a float16 tensor."""
    if device == "cuda" and not torch.cuda.is_available():
        raise UnavailableError("neither ONNX Runtime nor PyTorch has CUDA")
    torch.backends.cudnn.benchmark = True

    def placed(array: np.ndarray) -> Any:
        value = torch.tensor(array, dtype=torch.float16, device=device)
        return value.contiguous(memory_format=torch.channels_last) if value.ndim == 4 else value

    graph, outputs = model.graph, []
    arrays = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    given = {name: placed(array) for name, array in arrays.items()}
    given[graph.input[0].name] = placed(tensor)
    last_use = {name: index for index, node in enumerate(graph.node) for name in node.input}
    steps = [
        (
            _operator(node, arrays),
            list(node.input[: 1 if node.op_type == "Resize" else None]),
            node.output[0],
            {name for name in node.input if last_use[name] == index},
        )
        for index, node in enumerate(graph.node)
    ]

    def run() -> None:
        values = dict(given)
        with torch.inference_mode():
            for operator, inputs, output, spent in steps:
                values[output] = operator(*(values[name] for name in inputs))
                for name in spent:
                    values.pop(name, None)
        outputs[:] = [values[graph.output[0].name]]
        if device == "cuda":
            torch.cuda.synchronize()

    return f"PyTorch {torch.__version__}, eager, {device}", run, lambda: outputs[0].cpu().numpy()


def _operator(node: Any, arrays: dict[str, np.ndarray]) -> Callable[..., Any]:
    given = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    match node.op_type:
        case "Conv" | "ConvTranspose":
            call = functional.conv2d if node.op_type == "Conv" else functional.conv_transpose2d
            pads, stride = given.get("pads", [0] * 4)[:2], given["strides"]
            return _padded(partial(call, stride=stride, padding=pads, groups=given["group"]), given)
        case "MaxPool":
            window, stride = given["kernel_shape"], given["strides"]
            pool = partial(functional.max_pool2d, kernel_size=window, stride=stride)
            return _padded(pool, given, -torch.inf)
        case "BatchNormalization":
            return lambda x, scale, bias, mean, variance: functional.batch_norm(
                x, mean, variance, scale, bias, eps=given["epsilon"]
            )
        case "HardSigmoid":
            return lambda x: (x * given["alpha"] + given["beta"]).clamp_(0, 1)
        case "ReduceMean":
            return partial(torch.mean, dim=given["axes"], keepdim=bool(given["keepdims"]))
        case "Resize":
            return partial(functional.interpolate, scale_factor=arrays[node.input[2]][2:].tolist())
        case "Concat":
            return lambda *parts: torch.cat(parts, given["axis"])
    return _PLAIN[node.op_type]


def _padded(call: Callable[..., Any], given: dict[str, Any], fill: float = 0) -> Callable[..., Any]:
    """The padding that keeps a size at stride 1, with the odd pixel at the end, if it is asked."""
    if given.get("auto_pad") != b"SAME_UPPER":
        return call
    pads = [pad for side in given["kernel_shape"][::-1] for pad in ((side - 1) // 2, side // 2)]
    return lambda x, *rest: call(functional.pad(x, pads, value=fill), *rest)
