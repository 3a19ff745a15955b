"""Array operations: NumPy does the arithmetic."""

import numpy as np

from tests.emulator import rules
from tests.emulator.array import DeviceArray
from tests.emulator.memory import Lease


def operand(value, sequences=True):
    """What NumPy is to be given for an argument."""
    if isinstance(value, DeviceArray):
        return value._host
    if isinstance(value, np.ndarray) or (isinstance(value, list | tuple) and not sequences):
        raise TypeError(f"a host {type(value).__name__} cannot be mixed with device arrays")
    if isinstance(value, list | tuple):
        return type(value)(map(operand, value))
    return value


def apply(cupy, path, function, /, *args, **options):
    """Call a NumPy function as CuPy would its own."""
    rules.check_call(path, function, args, options)
    name = function.__name__ if path == "operator" else path.rpartition(".")[2]
    elementwise = isinstance(function, np.ufunc) or path in ("operator", "where", "clip")
    operands = [operand(arg, sequences=not elementwise) for arg in args]
    keywords = {key: operand(value) for key, value in options.items()}
    inputs = list(_arrays([args, list(options.values())]))
    if rules.waits(name, args, lambda arg: isinstance(arg, DeviceArray)):
        cupy.stream.synchronize()
    if name == "matmul" and cupy.cublas_error:
        raise cupy.cublas_error

    def compute():
        with np.errstate(all="ignore"):  # A device raises no floating-point warnings.
            return function(*operands, **keywords)

    if name in rules.MAY_BE_VIEWS and _is_view(result := compute(), inputs):
        return inputs[0]._view(result)
    result = cupy.execute(name, compute, inputs)
    if name in rules.IN_PLACE or options.get("out") is not None:
        return options.get("out", args[0])

    def wrap(part):
        if not isinstance(part, np.ndarray | np.generic):
            return part
        part = np.asarray(part)
        if _is_view(part, inputs):
            return inputs[0]._view(part)
        return DeviceArray(cupy, part, Lease(cupy.heap, part.nbytes))

    return type(result)(map(wrap, result)) if isinstance(result, list | tuple) else wrap(result)


def _is_view(result, inputs):
    return inputs and (result is inputs[0]._host or np.may_share_memory(result, inputs[0]._host))


def _arrays(value):
    if isinstance(value, DeviceArray):
        yield value
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _arrays(part)
