"""An ONNX model as a PyTorch function. It knows the operators of PP-OCRv4's detector, no more."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch.nn import functional

_ELEMENTWISE = {
    "Add": operator.add,
    "Mul": operator.mul,
    "Div": operator.truediv,
    "Clip": torch.clamp,
    "Relu": torch.relu,
    "Sigmoid": torch.sigmoid,
}


def placed(array: np.ndarray, dtype: torch.dtype, device: str) -> torch.Tensor:
    """An array as a tensor. Images and filters are channels last, which suits the tensor cores."""
    tensor = torch.tensor(array, device=device).to(dtype)
    return tensor.contiguous(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor


def as_function(
    model: onnx.ModelProto, dtype: torch.dtype, device: str
) -> Callable[[torch.Tensor], torch.Tensor]:
    """The model's output for its one input. Its constants must have been made initializers."""
    graph, steps = model.graph, []
    arrays = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    last_use = {name: index for index, node in enumerate(graph.node) for name in node.input}

    def argument(node: onnx.NodeProto, name: str) -> Any:
        """The name of a value that is still to be worked out, or else a constant."""
        if name not in arrays:
            return name
        # PyTorch has its fastest kernels for an operand that is a Python number.
        is_number = node.op_type in _ELEMENTWISE and arrays[name].size == 1
        return arrays[name].item() if is_number else placed(arrays[name], dtype, device)

    for index, node in enumerate(graph.node):
        inputs = node.input[:1] if node.op_type == "Resize" else node.input
        arguments = [argument(node, name) for name in inputs]
        spent = sorted({name for name in inputs if last_use[name] == index} - arrays.keys())
        steps.append((_operator(node, arrays), arguments, node.output[0], spent))
    first, last = graph.input[0].name, graph.output[0].name

    def run(x: torch.Tensor) -> torch.Tensor:
        values = {first: x}
        for call, arguments, output, spent in steps:
            values[output] = call(*[values[a] if isinstance(a, str) else a for a in arguments])
            for name in spent:
                del values[name]
        return values[last]

    return run


def _operator(node: onnx.NodeProto, arrays: dict[str, np.ndarray]) -> Callable[..., Any]:
    given = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    match node.op_type:
        case "Conv" | "ConvTranspose":
            call = functional.conv2d if node.op_type == "Conv" else functional.conv_transpose2d
            stride, padding = given["strides"], given["pads"][:2]
            return partial(call, stride=stride, padding=padding, groups=given["group"])
        case "BatchNormalization":
            return lambda x, scale, bias, mean, variance: functional.batch_norm(
                x, mean, variance, scale, bias, eps=given["epsilon"]
            )
        case "HardSigmoid":
            return lambda x: (x * given["alpha"] + given["beta"]).clamp(0, 1)
        case "GlobalAveragePool":
            return partial(torch.mean, dim=(2, 3), keepdim=True)
        case "Resize":
            return partial(functional.interpolate, scale_factor=arrays[node.input[2]][2:].tolist())
        case "Concat":
            return lambda *parts: torch.cat(parts, given["axis"])
    return _ELEMENTWISE[node.op_type]
