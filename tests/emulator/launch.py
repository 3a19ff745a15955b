"""`cupy.RawModule`, with each launch checked against the kernel's signature."""

import ctypes
import threading
from functools import partial

import numpy as np

from tests.emulator import compiler, memory
from tests.emulator.array import DeviceArray

# The fibers and shared memory are global.
_ONE_AT_A_TIME = threading.Lock()


class RawModule:
    def __init__(self, cupy, code, options=()):
        self._cupy, self._code = cupy, code

    def compile(self):
        self._library = compiler.load(self._code)

    def get_function(self, name):
        self.compile()
        return RawKernel(self._cupy, self._library, name)


class RawKernel:
    def __init__(self, cupy, library, name):
        self._cupy, self._name = cupy, name
        signature = library[f"signature_of_{name}"]
        signature.restype = ctypes.c_char_p
        self._parameters = signature().decode().split()
        self._launch = library[f"launch_{name}"]
        self._launch.argtypes = ctypes.c_void_p, ctypes.c_uint, ctypes.c_int, ctypes.c_uint64
        self._launch.restype = ctypes.c_bool

    def __call__(self, grid, block, args):
        (blocks,), (threads,) = grid, block
        if not (0 < blocks < 2**31 and 0 < threads <= 1024):
            raise ValueError(f"{self._name}: cannot launch {blocks} blocks of {threads} threads")
        if len(args) != len(self._parameters):
            raise TypeError(f"{self._name} has {len(self._parameters)} parameters, not {len(args)}")
        values = [self._value(index, argument) for index, argument in enumerate(args)]
        arrays = {i: each for i, each in enumerate(args) if isinstance(each, DeviceArray)}
        for code, argument in zip(self._parameters, args, strict=True):
            if code.startswith("*") and isinstance(argument, np.int64):
                self._cupy.pinned.lend(int(argument))
        hosts = [(index, array._host) for index, array in arrays.items()]
        run = partial(self._run, blocks, threads, values, hosts)
        self._cupy.execute(self._name, run, arrays.values())

    def _run(self, blocks, threads, values, hosts):
        addresses = np.array([value.ctypes.data for value in values], np.uintp)
        self._cupy.kernels[self._name] += 1
        with _ONE_AT_A_TIME:
            seed = int(self._cupy.rng.integers(2**63))
            if not self._launch(addresses.ctypes.data, blocks, threads, seed):
                raise RuntimeError(f"{self._name}: some threads never reach a barrier")
        for index, host in hosts:
            if not memory.is_intact(host):
                raise RuntimeError(f"{self._name} wrote outside argument {index}")

    def _value(self, index, argument):
        """The bytes that CuPy would pass, if they are what the kernel expects."""
        code = self._parameters[index]
        if not code.startswith("*"):
            if np.isscalar(argument) and np.asarray(argument).dtype == code:
                return np.array(argument)
        elif argument is None:
            return np.array(0, np.uintp)
        elif isinstance(argument, np.int64) and self._cupy.pinned.is_mapped(int(argument)):
            return np.array(argument)
        elif isinstance(argument, DeviceArray) and _holds(argument._host, np.dtype(code[1:])):
            return np.array(argument.data.ptr, np.uintp)
        raise TypeError(f"argument {index} of {self._name} must be {code}, not {argument!r}")


def _holds(array, item):
    """Whether a pointer to ``item`` suits the array. A struct must be one row of it."""
    if not array.flags.c_contiguous:
        return False
    if item.kind == "V":
        return array.ndim > 1 and array.shape[-1] * array.itemsize == item.itemsize
    return array.dtype == item or (array.dtype == bool and item == np.uint8)
