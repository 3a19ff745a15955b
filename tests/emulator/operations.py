"""Array operations: NumPy does the arithmetic, at once or each time that a graph is launched."""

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
    if cupy.stream.is_capturing() and (cause := rules.unrecordable(path, name, operands)):
        cupy.stream.refuse_in_capture(cause)

    def compute(operands=operands):
        # A device raises no floating-point warnings, and padding would set off many.
        with np.errstate(all="ignore"):
            return function(*operands, **keywords)

    if name in rules.IN_PLACE or options.get("out") is not None:
        cupy.execute(name, compute, inputs)
        return options.get("out", args[0])
    if name not in rules.MAY_BE_VIEWS:
        cupy.stream.catch_up()
    kind = next(
        (type(a) for a in inputs if elementwise and type(a) is not DeviceArray), DeviceArray
    )
    try:
        result = compute()
    except IndexError:
        if not cupy.stream.is_capturing():
            raise
        # Nothing has run, so the indices are garbage. Only the result's shape is wanted now.
        result = compute(_zeroed(operands))
    if not cupy.stream.is_capturing():
        cupy.launches += rules.extra_launches(name, operands)

    def wrap(part, pick):
        if not isinstance(part, np.ndarray | np.generic):
            return part
        part = np.asarray(part)
        if inputs and (part is inputs[0]._host or np.may_share_memory(part, inputs[0]._host)):
            return inputs[0]._view(part)
        if cupy.context.allocators[-1] is None:
            host, lease = part, Lease(cupy.heap, part.nbytes)
        else:
            host, lease = cupy.heap.allocate(part.shape, part.dtype, part.strides)
        made = kind(cupy, host, lease)
        is_done = host is part and name not in rules.MAY_BE_VIEWS and not cupy.stream.is_capturing()
        fill = (lambda: None) if is_done else (lambda: np.copyto(host, pick(compute())))
        cupy.execute(name, fill, [*inputs, made])
        return made

    if isinstance(result, list | tuple):
        parts = (wrap(part, lambda whole, i=i: whole[i]) for i, part in enumerate(result))
        return list(parts) if isinstance(result, list) else tuple(parts)
    return wrap(result, lambda whole: whole)


def _arrays(value):
    if isinstance(value, DeviceArray):
        yield value
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _arrays(part)


def _zeroed(value):
    if isinstance(value, list | tuple):
        return type(value)(map(_zeroed, value))
    return np.zeros_like(value) if isinstance(value, np.ndarray) else value
