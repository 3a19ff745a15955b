"""A stand-in for the `cupy` module, on top of NumPy and the emulated kernels."""

import threading
from collections import Counter
from contextlib import nullcontext
from functools import partial
from types import ModuleType, SimpleNamespace

import numpy as np

from tests.emulator import memory, rules
from tests.emulator.array import DeviceArray
from tests.emulator.launch import RawModule

_CARD = {"name": b"Emulated GPU", "major": 0, "minor": 0, "totalGlobalMem": 0}


class StandIn:
    """Any name that NumPy has works, unless CuPy is installed and lacks it.

    ``launches`` counts kernels, array operations that are not views, and queued copies.
    ``synchronisations`` counts the times that the host would wait for the device. ``kernels``
    counts raw kernels by name, and ``names`` holds the names that were let through.
    """

    ndarray = DeviceArray

    def __init__(self, seed=0):
        self.launches = self.synchronisations = 0
        self.kernels, self.names = Counter(), set()
        self.rng = np.random.default_rng(seed)
        self._threads = threading.local()
        self.RawModule = partial(RawModule, self)
        self.cuda = SimpleNamespace(
            Device=nullcontext,
            alloc_pinned_memory=lambda size: self._pinned.allocate(size),
            get_current_stream=lambda: SimpleNamespace(synchronize=self.wait),
            runtime=SimpleNamespace(
                getDeviceCount=lambda: 1, getDevice=lambda: 0, getDeviceProperties=lambda _: _CARD
            ),
        )

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return self._resolve(name)

    def _resolve(self, path):
        member = rules.lookup(np, path)
        self.admit(path)
        if isinstance(member, ModuleType):
            return _Submodule(self._resolve, path)
        if callable(member) and not isinstance(member, type):
            return partial(self.apply, path, member)
        return member

    @property
    def _pinned(self):
        """Each host thread waits for its own copies only, as if it had its own stream."""
        if not hasattr(self._threads, "pinned"):
            self._threads.pinned = memory.Pinned(self.rng)
        return self._threads.pinned

    def admit(self, path):
        if path not in self.names and rules.real_cupy() is not None:
            rules.lookup(rules.real_cupy(), path)
        self.names.add(path)

    def wait(self):
        self.synchronisations += 1
        self._pinned.settle()

    def copy_async(self, device, host, size, *, to_host):
        self.launches += 1
        self._pinned.copy(device, host, size, to_host=to_host)

    def operand(self, value, sequences=True):
        """What NumPy is to be given for an argument."""
        if isinstance(value, DeviceArray):
            return value._host
        if isinstance(value, np.ndarray) or (isinstance(value, list | tuple) and not sequences):
            raise TypeError(f"a host {type(value).__name__} cannot be mixed with device arrays")
        if isinstance(value, list | tuple):
            return type(value)(map(self.operand, value))
        return value

    def apply(self, path, function, /, *args, **options):
        rules.check_call(path, function, args, options)
        name = path.rpartition(".")[2]
        elementwise = isinstance(function, np.ufunc) or name in ("operator", "where", "clip")
        operands = [self.operand(arg, sequences=not elementwise) for arg in args]
        options = {key: self.operand(value) for key, value in options.items()}
        if rules.waits(name, args, lambda arg: isinstance(arg, DeviceArray)):
            self.wait()
        # A device raises no floating-point warnings, and padding would set off many.
        with np.errstate(all="ignore"):
            result = function(*operands, **options)
        first = operands[0] if operands and isinstance(operands[0], np.ndarray) else None
        is_view = first is not None and np.may_share_memory(first, _first_array(result))
        self.launches += elementwise or not is_view
        return args[0] if first is not None and result is first else self._wrap(result)

    def _wrap(self, result):
        if isinstance(result, list | tuple):
            return (list if isinstance(result, list) else tuple)(map(self._wrap, result))
        if isinstance(result, np.ndarray | np.generic):
            return DeviceArray(self, np.asarray(result))
        return result

    def empty(self, shape, dtype=float):
        self.admit("empty")
        return DeviceArray(self, memory.allocate(shape, dtype, self.rng))

    def empty_like(self, prototype, dtype=None):
        return self.empty(self.operand(prototype).shape, dtype or prototype.dtype)

    def full(self, shape, fill_value, dtype=None):
        self.admit("full")
        result = self.empty(shape, dtype or np.asarray(self.operand(fill_value)).dtype)
        result[...] = fill_value
        return result

    def zeros(self, shape, dtype=float):
        self.admit("zeros")
        return self.full(shape, 0, dtype)

    def asarray(self, a, dtype=None, order=None, *, blocking=False):
        self.admit("asarray")
        if isinstance(a, DeviceArray):
            return self.apply("asarray", np.asarray, a, dtype, order)
        return self.array(a, dtype, blocking=blocking)

    def array(self, obj, dtype=None, *, blocking=False):
        self.admit("array")
        host = np.asarray(obj._host if isinstance(obj, DeviceArray) else obj, dtype)
        result = self.empty(host.shape, host.dtype)
        result[...] = DeviceArray(self, host)
        if blocking:
            self.wait()
        return result

    def from_dlpack(self, x):
        self.admit("from_dlpack")
        return DeviceArray(self, self.operand(x))

    def asnumpy(self, a):
        self.admit("asnumpy")
        return a.get() if isinstance(a, DeviceArray) else np.asarray(a)


class _Submodule:
    def __init__(self, resolve, path):
        self._resolve, self._path = resolve, path

    def __getattr__(self, name):
        return self._resolve(f"{self._path}.{name}")


def _first_array(result):
    if isinstance(result, list | tuple) and result:
        result = result[0]
    return result if isinstance(result, np.ndarray) else np.empty(0)
